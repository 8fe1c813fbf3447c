(** A move that the rules allow changes no label. The idea: where no rule lies beneath a folder, all
    that is in it has the folder's route. *)

From Amphibox.Proofs Require Import Marshaler.Bytes.
From Amphibox.Spec Require Import Routing.Rules.

Lemma agree_true count one other :
  agree count one other = true <-> forall k, 0 <= k < count -> entry one k = entry other k.
Proof. unfold agree. rewrite all_below_true. now setoid_rewrite Z.eqb_eq. Qed.

Lemma is_within_true folder path : is_within folder path = true <->
  size_of folder <= size_of path /\ ends_at path (size_of folder) = true /\
  forall k, 0 <= k < size_of folder -> entry path k = entry folder k.
Proof. unfold is_within. rewrite !andb_true_iff, agree_true, Z.leb_le. tauto. Qed.

Section Folder.

Context (rules : list rule) (folder path : list Z).
Context (is_free : is_pinned rules folder = false) (within : is_within folder path = true).

Lemma same_rule_above size : size <= size_of folder ->
  exact_route rules rule_path path size = exact_route rules rule_path folder size.
Proof.
  intros above. apply is_within_true in within as (_ & _ & same). clear is_free. unfold exact_route.
  induction rules as [|r rest others]; [reflexivity|]. cbn [find].
  replace (agree size (rule_name r) path) with (agree size (rule_name r) folder).
  - now destruct (_ && _).
  - apply all_below_ext. intros k range. now rewrite same by lia.
Qed.

Lemma no_rule_beneath size : size_of folder < size <= size_of path ->
  exact_route rules rule_path path size = to_nothing.
Proof.
  intros beneath. apply is_within_true in within as (_ & ends & same). unfold exact_route.
  destruct (find _ rules) as [r|] eqn:found; [exfalso|reflexivity].
  apply find_some in found as [listed [named agreed]%andb_prop]. rewrite agree_true in agreed.
  assert (pins : existsb (is_beneath folder) rules = true);
    [|unfold is_pinned in is_free; now rewrite pins, orb_true_r in is_free].
  apply existsb_exists. exists r. split; [exact listed|]. unfold is_beneath.
  pose proof (size_of_positive folder).
  replace (is_within folder (rule_name r)) with true; [lia|]. symmetry. apply is_within_true.
  split; [lia|]. split.
  - unfold ends_at in *. rewrite agreed; lia.
  - intros k range. rewrite agreed, same; lia.
Qed.

Lemma route_of_folder : matched_route rules rule_path path = matched_route rules rule_path folder.
Proof.
  pose proof (proj1 (is_within_true _ _) within) as (shorter & ends & same).
  assert (above : forall count, Z.of_nat count <= size_of folder ->
                  longest_route rules path count = longest_route rules folder count).
  { induction count as [|fewer rest]; intros range; [reflexivity|]. cbn [longest_route].
    rewrite same_rule_above, rest by lia. set (size := Z.of_nat (S fewer)) in *.
    replace (ends_at path size) with (ends_at folder size); [reflexivity|].
    specialize (same size). unfold ends_at in *.
    destruct (Z.eq_dec size (size_of folder)) as [->|]; lia. }
  assert (all : forall count, size_of folder <= Z.of_nat count <= size_of path ->
                longest_route rules path count = longest_route rules folder (length folder)).
  { induction count as [|fewer rest]; intros range.
    - now replace (length folder) with O by (unfold size_of in *; lia).
    - destruct (Nat.eq_dec (S fewer) (length folder)) as [->|]; [now apply above|].
      cbn [longest_route]. rewrite no_rule_beneath, andb_false_r by (unfold size_of in *; lia).
      apply rest. unfold size_of in *. lia. }
  apply all. unfold size_of in *. lia.
Qed.

End Folder.

Lemma within_after_move from to path : is_within to path = true ->
  is_within from (from ++ skipn (length to) path) = true.
Proof.
  intros (shorter & ends & _)%is_within_true. apply is_within_true.
  rewrite <- (firstn_skipn (length to) path) in ends at 1. revert ends. unfold ends_at, entry, size_of in *.
  rewrite !app_length, !Nat2Z.id, !app_nth2, firstn_length_le, !Nat.sub_diag
    by (rewrite ?firstn_length_le; lia).
  intros ends. split; [lia|]. split; [lia|]. intros k range. apply app_nth1. lia.
Qed.

Lemma moves_keep_targets rules from to path :
  move_verdict rules from to = move_allowed -> is_within to path = true ->
  target_of (matched_route rules rule_path (from ++ skipn (length to) path))
  = target_of (matched_route rules rule_path path).
Proof.
  unfold move_verdict. intros allowed within.
  destruct (_ || _ || _) eqn:across in allowed; [discriminate|].
  destruct (is_pinned rules from) eqn:from_is_free, (is_pinned rules to) eqn:to_is_free; try discriminate.
  rewrite (route_of_folder rules from), (route_of_folder rules to path) by auto using within_after_move.
  unfold route_by in across. assert (target_of to_refusal = to_refusal) by reflexivity.
  destruct (is_acceptable rule_path from), (is_acceptable rule_path to); lia.
Qed.
