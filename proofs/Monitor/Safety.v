(** Every step of the specification keeps the invariant and is disciplined. *)

From Amphibox.Proofs Require Export Monitor.OsCalls Monitor.DomainCalls.

Lemma hypercalls_are_safe : Forall safe hypercalls.
Proof.
  repeat apply Forall_cons; [.. | apply Forall_nil].
  - exact create_safe.
  - exact load_safe.
  - exact launch_safe.
  - exact grant_safe.
  - exact lend_safe.
  - exact run_safe.
  - exact reply_safe.
  - exact interrupt_safe.
  - exact stop_safe.
  - exact reclaim_safe.
  - exact destroy_safe.
  - exact request_safe.
  - exact yield_safe.
  - exact release_safe.
  - exact set_timer_safe.
  - exact flush_safe.
  - exact exchange_safe.
Qed.

Theorem specification_safe p s c : accepted p -> invariant p s -> call_of_words c ->
  let o := specification p s c in
  invariant p (state_after s o) /\
  disciplined p s c (caller_in s c) (state_after s o) (ledger_of p s) (effects_of o).
Proof.
  intros ok holds words. cbv zeta. destruct (specification p s c) as [| next effects] eqn:outcome.
  - split; [exact holds | settle].
  - pose proof outcome as done. unfold specification, dispatch in done.
    split_if; [| discriminate done].
    destruct (find _ hypercalls) as [h |] eqn:listed; [| discriminate done].
    apply find_some in listed as [listed numbered].
    apply (proj1 (Forall_forall _ _) hypercalls_are_safe h listed); trivial; [lia | now rewrite outcome].
Qed.
