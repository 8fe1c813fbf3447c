(** What each hypercall owes the security theorems. *)

From Amphibox.Proofs Require Export Rows Monitor.Moves.

Definition caller_in (s : state) (c : call) : actor := actor_of_context (context_by s (call_cpu c)).

(** When the hypercall succeeds, the invariant holds again and its effects are disciplined. *)
Definition safe (h : hypercall) : Prop :=
  forall p s c next effects,
  accepted p -> invariant p s -> call_of_words c -> call_number c = number h ->
  state_after s (specification p s c) = next -> invoke h p s c = Done next effects ->
  invariant p next /\ disciplined p s c (caller_in s c) next (ledger_of p s) effects.

(** Opens [safe (row ...)] for the function [behaviour]. Afterwards [p], [s] and [c] are as above,
    [holds] is the invariant, [visiting] says what the CPU runs, and every check that the hypercall
    made is a hypothesis. *)
Tactic Notation "open_hypercall" reference(behaviour) "as"
    ident(p) ident(s) ident(c) ident(ok) ident(holds) ident(visiting) ident(stay) :=
  let done := fresh in
  let words := fresh in
  let numbered := fresh in
  intros p s c ? ? ok holds words numbered ? done; apply words_are_positive in words;
  cbv [find hypercalls name number behaviour_of invoke String.eqb Ascii.eqb Bool.eqb]
    in done, numbered;
  unfold caller_in, context_by;
  destruct (visit_of s (call_cpu c)) as [stay |] eqn:visiting; try discriminate done;
  cbn [actor_of_context]; unfold behaviour in done; pass_checks done.

(** Proves [is_call] from the call's number. *)
Ltac named_call :=
  match goal with numbered : call_number _ = _ |- _ => unfold is_call; now rewrite numbered end.

(** Closes a side condition by arithmetic on the checks. *)
Ltac checked := solve [assumption | unfold bystander, physical, frame_of in *; expose; lia].
