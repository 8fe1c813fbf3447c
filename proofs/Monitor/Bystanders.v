(** No hypercall changes the monitor's record of a sandbox that did not choose to call, but as
    [record_kept] allows. One tactic proves this of every row, by cases on the updated keys. *)

From Amphibox.Proofs Require Export Monitor.Obligation.

Definition spares_bystanders (h : hypercall) : Prop :=
  forall p s c next effects d, call_number c = number h -> invoke h p s c = Done next effects ->
  bystander s c (caller_in s c) d -> record_kept s c next d.

Lemma same_phase record : record = with_phase (phase_of record) record.
Proof. now destruct record. Qed.

Ltac spare_bystanders :=
  intros p s c next effects d numbered done [launched uninvolved];
  cbv [number behaviour_of invoke] in numbered, done; unfold caller_in, context_by in uninvolved;
  destruct (visit_of s (call_cpu c)); try discriminate done; cbn [actor_of_context] in uninvolved;
  match type of done with ?call = _ =>
    let checks := eval red in call in change call with checks in done
  end;
  pass_checks done; (split; [| split]); intros; expose; repeat split_if; unpack;
  solve [ eauto using same_phase | exfalso; lia
        | exfalso; destruct uninvolved; [congruence | lia] ].

Lemma hypercalls_spare_bystanders : Forall spares_bystanders hypercalls.
Proof. repeat apply Forall_cons; [spare_bystanders.. | apply Forall_nil]. Qed.
