(** Every step of the specification keeps the invariant, is disciplined, and spares bystanders. *)

From Amphibox.Proofs Require Export Monitor.OsCalls Monitor.DomainCalls Monitor.Bystanders.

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
  - exact answer_safe.
Qed.

Lemma row_of_call p s c next effects : specification p s c = Done next effects ->
  exists h, In h hypercalls /\ call_number c = number h /\ invoke h p s c = Done next effects.
Proof.
  unfold specification, dispatch. split_if; [| discriminate].
  destruct (find _ hypercalls) as [h |] eqn:listed; [| discriminate].
  apply find_some in listed as [listed numbered%Z.eqb_eq]. eauto.
Qed.

Theorem specification_safe p s c : accepted p -> invariant p s -> call_of_words c ->
  let o := specification p s c in
  invariant p (state_after s o) /\
  disciplined p s c (caller_in s c) (state_after s o) (ledger_of p s) (effects_of o).
Proof.
  intros ok holds words. cbv zeta. destruct (specification p s c) as [| next effects] eqn:outcome.
  - split; [exact holds | settle].
  - destruct (row_of_call _ _ _ _ _ outcome) as (h & listed & numbered & done).
    apply (proj1 (Forall_forall _ _) hypercalls_are_safe h listed); trivial. now rewrite outcome.
Qed.

Theorem specification_spares_bystanders p s c d :
  bystander s c (caller_in s c) d -> record_kept s c (state_after s (specification p s c)) d.
Proof.
  destruct (specification p s c) as [| next effects] eqn:outcome.
  - intros _. repeat split; eauto using same_phase.
  - destruct (row_of_call _ _ _ _ _ outcome) as (h & listed & numbered & done).
    exact (proj1
        (Forall_forall _ _) hypercalls_spare_bystanders h listed _ _ _ _ _ d numbered done).
Qed.
