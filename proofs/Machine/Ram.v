(** Reading back what was written to RAM. *)

From Amphibox.Spec Require Export Machine.Ram.
From Amphibox.Proofs Require Export Tactics.

Lemma overwrite_outside ram start length content address :
  ~ start <= address < start + length -> overwrite ram start length content address = ram address.
Proof. intros outside. unfold overwrite. split_if; [lia | reflexivity]. Qed.

Lemma overwrite_inside ram start length content address :
  start <= address < start + length ->
  overwrite ram start length content address = content (address - start).
Proof. intros inside. unfold overwrite. split_if; [reflexivity | lia]. Qed.

Lemma bytes_at_equal ram1 start1 ram2 start2 length :
  bytes_at ram1 start1 length = bytes_at ram2 start2 length <->
  forall offset, 0 <= offset < length -> ram1 (start1 + offset) = ram2 (start2 + offset).
Proof. unfold bytes_at. rewrite map_ext_in_iff. now setoid_rewrite in_below. Qed.

Lemma bytes_at_length ram start length : List.length (bytes_at ram start length) = Z.to_nat length.
Proof. unfold bytes_at. now rewrite map_length, below_length. Qed.

Lemma frame_content_equal ram1 ram2 frame :
  (forall address, frame_of address = frame -> ram1 address = ram2 address) ->
  frame_content ram1 frame = frame_content ram2 frame.
Proof.
  intros same. apply bytes_at_equal. intros offset range. apply same. unfold frame_of. lia.
Qed.

Lemma word_at_equal ram1 ram2 address :
  (forall other, address <= other < address + 8 -> ram1 other = ram2 other) ->
  word_at ram1 address = word_at ram2 address.
Proof.
  intros same. unfold word_at. f_equal. apply bytes_at_equal. intros offset range. apply same. lia.
Qed.

(** The bytes from [start] on make up the word shifted down by [start] bytes. *)
Lemma word_of_digits word count : forall start, 0 <= start ->
  word_of_bytes (map (word_bytes word) (count_from start count))
  = word / 256 ^ start mod 256 ^ Z.of_nat count.
Proof.
  induction count as [| count shorter]; intros start positive.
  - now rewrite Z.mod_1_r.
  - cbn [count_from map].
    change (word_of_bytes (?byte :: ?rest)) with (byte + 256 * word_of_bytes rest).
    rewrite shorter, Nat2Z.inj_succ, Z.pow_succ_r, Z.rem_mul_r, Z.div_div, Z.pow_add_r by lia.
    reflexivity.
Qed.

Lemma word_of_word_bytes word :
  is_word word -> word_of_bytes (bytes_at (word_bytes word) 0 8) = word.
Proof.
  intros range. etransitivity; [apply (word_of_digits word 8 0); lia |].
  rewrite Z.div_1_r. now apply Z.mod_small.
Qed.

Lemma word_at_written ram address word :
  is_word word -> word_at (write_word ram address word) address = word.
Proof.
  intros range. rewrite <- (word_of_word_bytes word range) at 2. unfold word_at. f_equal.
  apply bytes_at_equal. intros offset inside. unfold write_word.
  rewrite overwrite_inside by lia. f_equal. lia.
Qed.
