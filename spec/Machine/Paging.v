(** How hardware translates a guest-physical address: a walk of four levels over words in RAM,
    in each vendor's format. Nothing here knows how the monitor lays its tables out.

    APM is the AMD64 Architecture Programmer's Manual, volume 2. SDM is the Intel 64 and IA-32
    Software Developer's Manual, volume 3C. AMD-Vi is AMD's I/O Virtualization Technology (IOMMU)
    Specification, and VT-d is Intel's Virtualization Technology for Directed I/O.

    Reserved and no-execute bits are ignored: they can only make hardware refuse an access that
    the model allows. Memory types are ignored too, as the model has no data caches. *)

From Amphibox.Spec Require Export Machine.Ram Monitor.Platform.

Definition field (word low width : Z) : Z := word / 2 ^ low mod 2 ^ width.

Definition bit (word position : Z) : bool := field word position 1 =? 1.

Inductive shape := Absent | Link | Leaf.

Record entry := {
  shape_of : shape;
  allows_read : bool;   (** an instruction fetch counts as a read *)
  allows_write : bool;
  accessed_bits : list Z;  (** the bits that hardware sets when it uses the entry *)
  dirty_bits : list Z      (** and those that it sets in a leaf before a write *)
}.

(** In three formats, bit 7 ends the walk at 1 GiB (level 3) or 2 MiB (level 2). *)
Definition shape_by_size_bit (present : bool) (level word : Z) : shape :=
  if negb present then Absent
  else if (level =? 1) || (level <=? 3) && bit word 7 then Leaf
  else Link.

(** APM 5.3 and 5.4.1 give the fields, and 5.4.2 the accessed and dirty bits. By 15.25.5, every
    access through a nested table is a user access. *)
Definition npt_entry (level word : Z) : entry :=
  {| shape_of := shape_by_size_bit (bit word 0 && bit word 2) level word;
     allows_read := true; allows_write := bit word 1; accessed_bits := [5]; dirty_bits := [6] |}.

(** SDM, "EPT Translation Mechanism": an entry is present if it allows a read, a write or a fetch.
    "Accessed and Dirty Flags for EPT" gives bits 8 and 9. *)
Definition ept_entry (level word : Z) : entry :=
  {| shape_of := shape_by_size_bit (bit word 0 || bit word 1 || bit word 2) level word;
     allows_read := bit word 0 || bit word 2; allows_write := bit word 1;
     accessed_bits := [8]; dirty_bits := [9] |}.

(** AMD-Vi 2.2.3: bits 11:9 name the next level, and 0 marks a leaf. The model has no skipped
    levels and no other page sizes (next level 7), which the monitor never writes. *)
Definition amd_vi_entry (level word : Z) : entry :=
  {| shape_of := if negb (bit word 0) then Absent
                 else if field word 9 3 =? 0 then Leaf
                 else if field word 9 3 =? level - 1 then Link
                 else Absent;
     allows_read := bit word 61; allows_write := bit word 62;
     accessed_bits := [5]; dirty_bits := [6] |}.

(** VT-d 3.7, second-stage (formerly second-level) translation, in legacy mode. The model gives
    it no accessed or dirty bits. *)
Definition vt_d_entry (level word : Z) : entry :=
  {| shape_of := shape_by_size_bit (bit word 0 || bit word 1) level word;
     allows_read := bit word 0; allows_write := bit word 1;
     accessed_bits := []; dirty_bits := [] |}.

Definition decode (format : Z) : Z -> Z -> entry :=
  if format =? format_npt then npt_entry
  else if format =? format_ept then ept_entry
  else if format =? format_amd_vi then amd_vi_entry
  else vt_d_entry.

(** How many low bits of an address lie below a level's index. *)
Definition level_shift (level : Z) : Z := 12 + 9 * (level - 1).

(** In every format, an entry holds an aligned address in the bits below 52. *)
Definition address_in (word shift : Z) : Z := field word shift (52 - shift) * 2 ^ shift.

Record translation := {
  host_address : Z;
  may_read : bool;
  may_write : bool;
  marks : list (Z * Z)  (** the entries that the walk rewrites: (address, word) *)
}.

(** Hardware writes an entry only if a bit that it wants set is clear. *)
Definition mark (address word : Z) (positions : list Z) : list (Z * Z) :=
  match filter (fun position => negb (bit word position)) positions with
  | [] => []
  | clear => [(address, fold_right (fun position sum => 2 ^ position + sum) word clear)]
  end.

(** An access needs the permission of every level. *)
Fixpoint walk_levels (format : Z) (ram : bytes) (dirty : bool) (levels : list Z) (table address : Z)
    : option translation :=
  match levels with
  | [] => None
  | level :: lower =>
      let shift := level_shift level in
      let place := table + 8 * field address shift 9 in
      let word := word_at ram place in
      let e := decode format level word in
      match shape_of e with
      | Absent => None
      | Leaf =>
          Some {| host_address := address_in word shift + address mod 2 ^ shift;
                  may_read := allows_read e; may_write := allows_write e;
                  marks := mark place word
                                (accessed_bits e ++ if dirty then dirty_bits e else []) |}
      | Link =>
          option_map
            (fun rest => {| host_address := host_address rest;
                            may_read := allows_read e && may_read rest;
                            may_write := allows_write e && may_write rest;
                            marks := mark place word (accessed_bits e) ++ marks rest |})
            (walk_levels format ram dirty lower (address_in word 12) address)
      end
  end.

(** [dirty] says whether the walk is for a write. It is one step: the monitor changes only leaves,
    each by one aligned store, so a slower walk, or a cache of upper levels, finds the same. *)
Definition walk (format : Z) (ram : bytes) (dirty : bool) (root address : Z) : option translation :=
  if (0 <=? address) && (address <? 2 ^ 48)
  then walk_levels format ram dirty [4; 3; 2; 1] root address
  else None.
