(** Small tactics that the specification-level proofs share. *)

From Amphibox.Proofs Require Export Lists.

(** Splits on one [if] in the goal or a hypothesis, innermost test first. *)
Ltac split_test test :=
  lazymatch test with
  | context [if ?inner then _ else _] => split_test inner
  | _ => destruct test eqn:?
  end.

Ltac split_if :=
  match goal with
  | |- context [if ?test then _ else _] => split_test test
  | _ : context [if ?test then _ else _] |- _ => split_test test
  end.

Ltac split_goal_ifs :=
  repeat match goal with |- context [if ?test then _ else _] => split_test test end.

(** Splits conjunctions and existentials in hypotheses, and uses equations between constructors. *)
Ltac unpack :=
  repeat match goal with
  | both : _ /\ _ |- _ => destruct both
  | some : exists _, _ |- _ => destruct some
  | absurd : False |- _ => destruct absurd
  | both : _ && _ = true |- _ => apply andb_prop in both
  | equal : (_ =? _) = true |- _ => apply Z.eqb_eq in equal
  | equal : Some _ = Some _ |- _ => injection equal as equal
  | equal : Some _ = None |- _ => discriminate equal
  | equal : None = Some _ |- _ => discriminate equal
  | _ => progress subst
  end.

Lemma update_same {A} (map : Z -> A) key value : update map key value key = value.
Proof. unfold update. now rewrite Z.eqb_refl. Qed.

Lemma update_other {A} (map : Z -> A) key value other :
  other <> key -> update map key value other = map other.
Proof. unfold update. intros different. now replace (other =? key) with false by lia. Qed.

Lemma update2_same {A} (map : Z -> Z -> A) i j value : update2 map i j value i j = value.
Proof. unfold update2. now rewrite !Z.eqb_refl. Qed.
