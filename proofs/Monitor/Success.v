(** A valid call passes every check of its hypercall. *)

From Coq Require Import String.
From Amphibox.Spec Require Export Monitor.Validity.
From Amphibox.Proofs Require Export Monitor.Platform.

Lemma dispatch_by_name p s c label : call_privilege c = 0 -> is_call c label ->
  exists h, find (fun h => String.eqb (name h) label) hypercalls = Some h /\
            specification p s c = invoke h p s c.
Proof.
  unfold is_call, specification, dispatch. intros ->.
  destruct (find _ hypercalls) as [h |] eqn:listed; intros [= <-]. exists h. split; [| reflexivity].
  apply find_some in listed as [listed _].
  repeat (destruct listed as [<- | listed]; [reflexivity |]).
  destruct listed.
Qed.

Lemma has_phase_code s d phases : has_phase s d phases ->
  d < domain_count /\ In (phase_code (phase_of (domain_of s d))) (map phase_code phases).
Proof. intros [? ?]. auto using in_map. Qed.

(** Finds the row, and unfolds its behaviour down to the first check. *)
Ltac open_row p s ring visiting :=
  match goal with named : is_call _ _ |- _ =>
    destruct (dispatch_by_name p s _ _ ring named) as (? & [= <-] & ->); clear named
  end;
  unfold invoke; cbn [behaviour_of]; rewrite visiting;
  lazymatch goal with |- status_of ?call = _ =>
    let checks := eval red in call in change call with checks
  end;
  cbv zeta.

Ltac use_validity :=
  unfold may_give, os_range, domain_range, idle_vcpu_of, owned_by_os, in_phase in *; unpack;
  repeat match goal with
  | phases : has_phase _ _ _ |- _ => apply has_phase_code in phases
  | given : ?term = _ |- context [?term] => rewrite given
  | _ : ?value <> None |- context [?value] => destruct value; [| easy]
  end;
  cbn [map In phase_code is_none] in *.

Ltac scanned :=
  intros; match goal with everywhere : forall _, _ = _ |- _ => now rewrite everywhere end.

Theorem valid_calls_are_done p s c :
  valid_call p s c -> status_of (specification p s c) = status_ok.
Proof.
  intros [ring valid]. revert valid. destruct (visit_of s (call_cpu c)) eqn:visiting; intros [];
    open_row p s ring visiting; use_validity.
  all: try (rewrite (proj2 (none_below _ _)) by scanned).
  all: repeat (split_if; [| try (exfalso; lia)]); try reflexivity; try (exfalso; lia).
Qed.
