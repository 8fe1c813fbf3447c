(** Hardware reads the monitor's entries as they were meant, in all four formats. An address
    occupies bits 12 to 51 and the flags the rest, so each bit can be computed from the flags. *)

From Amphibox.Spec Require Export Machine.Hardware.
From Amphibox.Proofs Require Export Machine.Ram Monitor.Platform.

Lemma flag_field address flags low width :
  0 <= address < physical_limit -> address mod 4096 = 0 ->
  0 <= flags < 4096 \/ 0 <= flags - 6 * 2 ^ 60 < 4096 \/ 0 <= flags - 7 * 2 ^ 60 < 4096 ->
  In (low, width) [(0, 1); (1, 1); (2, 1); (5, 1); (6, 1); (7, 1); (8, 1); (9, 1); (9, 3);
                   (61, 1); (62, 1)] ->
  field (address + flags) low width = field flags low width.
Proof.
  intros range aligned apart listed. unfold field.
  repeat (destruct listed as [[= <- <-] | listed]; [lia |]). destruct listed.
Qed.

Ltac compute_flags address :=
  cbn [npt_entry ept_entry amd_vi_entry vt_d_entry shape_of allows_read allows_write accessed_bits
       dirty_bits app];
  unfold mark, shape_by_size_bit, bit; cbn [filter];
  rewrite ?(flag_field address) by (solve [lia | cbn [In]; tauto]).

Lemma zero_is_absent format level : shape_of (decode format level 0) = Absent.
Proof. unfold decode. now split_goal_ifs. Qed.

Lemma link_is_read format level address :
  level = 4 \/ level = 3 -> 0 <= address < physical_limit -> address mod 4096 = 0 ->
  let word := address + link_flags format (level - 1) in
  let e := decode format level word in
  shape_of e = Link /\ allows_read e = true /\ allows_write e = true /\
  (forall place, mark place word (accessed_bits e) = []) /\ address_in word 12 = address.
Proof.
  intros levels range aligned. cbv zeta. unfold decode, link_flags.
  destruct levels as [-> | ->]; split_goal_ifs; compute_flags address;
    (repeat split; unfold address_in, field; lia).
Qed.

Lemma leaf_is_read format frame (dirty : bool) : 0 <= frame < frame_count ->
  let word := frame * frame_size + leaf_flags format in
  let e := decode format 2 word in
  shape_of e = Leaf /\ allows_read e = true /\ allows_write e = true /\
  (forall place, mark place word (accessed_bits e ++ if dirty then dirty_bits e else []) = []) /\
  address_in word 21 = frame * frame_size.
Proof.
  intros range. cbv zeta. unfold decode, leaf_flags.
  destruct dirty; split_goal_ifs; compute_flags (frame * frame_size);
    (repeat split; unfold address_in, field; lia).
Qed.
