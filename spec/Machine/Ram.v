(** Physical memory: one byte at each address, the same for every CPU and device. Device registers
    count as memory, and writing one does nothing more. *)

From Amphibox.Spec Require Export Monitor.Constants.

Definition bytes := Z -> Z.

Definition frame_of (address : Z) : Z := address / frame_size.

Definition overwrite (ram : bytes) (start length : Z) (content : bytes) : bytes :=
  fun address =>
    if (start <=? address) && (address <? start + length) then content (address - start)
    else ram address.

Definition bytes_at (ram : bytes) (start length : Z) : list Z :=
  map (fun offset => ram (start + offset)) (below length).

Definition frame_content (ram : bytes) (frame : Z) : list Z :=
  bytes_at ram (frame * frame_size) frame_size.

Definition frame_is_zero (ram : bytes) (frame : Z) : Prop :=
  forall address, frame_of address = frame -> ram address = 0.

(** Words are little-endian. *)

Definition word_bytes (word : Z) : bytes := fun offset => word / 256 ^ offset mod 256.

Definition word_of_bytes : list Z -> Z := fold_right (fun byte rest => byte + 256 * rest) 0.

Definition word_at (ram : bytes) (address : Z) : Z := word_of_bytes (bytes_at ram address 8).

Definition write_word (ram : bytes) (address word : Z) : bytes :=
  overwrite ram address 8 (word_bytes word).
