(** Facts about [below]. *)

From Amphibox.Proofs Require Export Arithmetic.

Lemma below_as_seq bound : below bound = map Z.of_nat (seq 0 (Z.to_nat bound)).
Proof.
  unfold below. change 0 with (Z.of_nat 0). generalize 0%nat.
  induction (Z.to_nat bound) as [| count shorter]; intros start; [reflexivity |].
  cbn [count_from seq map]. rewrite <- shorter. do 2 f_equal. lia.
Qed.

Lemma in_below i bound : In i (below bound) <-> 0 <= i < bound.
Proof.
  rewrite below_as_seq, in_map_iff. split.
  - intros (n & <- & listed). apply in_seq in listed. lia.
  - intros range. exists (Z.to_nat i). rewrite in_seq. lia.
Qed.

Lemma below_zero : below 0 = [].
Proof. reflexivity. Qed.

Lemma below_succ bound : 0 <= bound -> below (bound + 1) = below bound ++ [bound].
Proof.
  intros positive. rewrite !below_as_seq.
  replace (Z.to_nat (bound + 1)) with (S (Z.to_nat bound)) by lia.
  rewrite seq_S, map_app. cbn. do 2 f_equal. lia.
Qed.

Lemma below_length bound : length (below bound) = Z.to_nat bound.
Proof. now rewrite below_as_seq, map_length, seq_length. Qed.

Lemma exists_below test bound :
  existsb test (below bound) = true <-> exists i, 0 <= i < bound /\ test i = true.
Proof. rewrite existsb_exists. now setoid_rewrite in_below. Qed.

Lemma none_below test bound :
  existsb test (below bound) = false <-> forall i, 0 <= i < bound -> test i = false.
Proof.
  rewrite <- not_true_iff_false, exists_below. split.
  - intros none i range. apply not_true_iff_false. eauto.
  - intros all (i & range & found). rewrite all in found by exact range. discriminate.
Qed.

(** [below page_count] must never be computed. *)
#[global] Opaque below.
