(** The statements of [Spec.Guarantees], proved. [make proofs] checks that each theorem here rests
    on no axiom. *)

From Amphibox.Spec Require Import Guarantees.
From Amphibox.Proofs Require Import Machine.Amphibox Monitor.Success.
From Amphibox.Proofs Require Import Security.Integrity Security.Secrecy Security.Measurement.
From Amphibox.Proofs Require Marshaler.Accept Marshaler.Soundness Routes.Flows.
From Amphibox.Proofs Require MicroTpm.Access MicroTpm.Refinement Monitor.Channels.

Theorem boot_establishes_invariant : Guarantees.boot_establishes_invariant.
Proof.
  intros p m words mapped.
  destruct (Refinement.Boot.boot_refines p m words mapped) as (m' & effects & ran & stores & built).
  exists m', effects. split; [exact ran |]. split; [exact stores |]. intros ok.
  split; [exact (built ok) | exact (first_state_invariant p (conj words ok))].
Qed.

Theorem monitor_refines_spec : Guarantees.monitor_refines_spec.
Proof.
  intros p s m c ok holds related words.
  destruct (Refinement.Dispatch.hypercall_refines p s m c ok holds related words)
    as (m' & ran & related').
  exists m'. exact (conj ran (conj related' (proj1 (specification_safe p s c ok holds words)))).
Qed.

Theorem memory_isolation : Guarantees.memory_isolation.
Proof. intros p iommu ok ->. exact (memory_is_isolated _ _ (amphibox_implements p ok)). Qed.

Theorem registers_guarded : Guarantees.registers_guarded.
Proof. intros p iommu ok ->. exact (registers_are_guarded _ _ (amphibox_implements p ok)). Qed.

Theorem frames_scrubbed : Guarantees.frames_scrubbed.
Proof. intros p iommu ok ->. exact (frames_are_scrubbed _ _ (amphibox_implements p ok)). Qed.

Theorem sandbox_confidentiality : Guarantees.sandbox_confidentiality.
Proof. intros p iommu ok ->. exact (sandboxes_are_secret _ _ (amphibox_implements p ok)). Qed.

Theorem sandbox_integrity : Guarantees.sandbox_integrity.
Proof. intros p iommu ok ->. exact (sandboxes_are_intact _ _ (amphibox_implements p ok)). Qed.

Theorem os_protection : Guarantees.os_protection.
Proof.
  intros p iommu correct%amphibox_implements ->.
  exact (conj (os_is_intact _ _ correct) (os_is_secret _ _ correct)).
Qed.

Theorem measurement_binds_initial_state : Guarantees.measurement_binds_initial_state.
Proof.
  intros p1 iommu1 correct1%amphibox_implements -> p2 iommu2 correct2%amphibox_implements ->.
  exact (measurements_are_binding _ _ _ _ correct1 correct2).
Qed.

Theorem marshaling_sound : Guarantees.marshaling_sound.
Proof. exact Soundness.forms_are_marshaled. Qed.

Theorem replies_validated : Guarantees.replies_validated.
Proof. exact Proofs.Marshaler.Accept.replies_are_checked. Qed.

Theorem routes_stable : Guarantees.routes_stable.
Proof. exact Proofs.Routes.Table.table_is_correct. Qed.

Theorem matcher_refines_spec : Guarantees.matcher_refines_spec.
Proof. exact Proofs.Routes.Matcher.matcher_is_correct. Qed.

Theorem private_data_stays_inside : Guarantees.private_data_stays_inside.
Proof. exact Proofs.Routes.Flows.private_data_is_kept. Qed.

Theorem channels_know_their_caller : Guarantees.channels_know_their_caller.
Proof.
  intros p s c ok holds words.
  destruct (specification_safe p s c ok holds words) as [_ named%Channels.disciplined_names_caller].
  unfold caller_in, context_by in named. now destruct (visit_of s (call_cpu c)).
Qed.

Theorem micro_tpm_refines_spec : Guarantees.micro_tpm_refines_spec.
Proof. exact Proofs.MicroTpm.Refinement.programs_refine. Qed.

Theorem micro_tpm_access_rules : Guarantees.micro_tpm_access_rules.
Proof. exact Access.rules_are_kept. Qed.

Theorem machine_follows_spec : Guarantees.machine_follows_spec.
Proof.
  intros p iommu ok -> m reached unlocked. pose proof (amphibox_implements p ok) as correct.
  destruct (idle_machine _ _ correct m reached unlocked) as (holds & true_now & related).
  cbv zeta. do 2 (split; [assumption |]). split; [apply true_now |]. split; [| split].
  - intros space address place spaces. rewrite (translate_sound _ _ _ ok true_now) by exact spaces.
    unfold target_of, page_exists. cbn [mapped ledger_of]. split.
    + split_if; [| discriminate]. destruct (mapping_of _ _ _ _) as [frame |]; intros [= <-].
      exists frame. split; [lia | auto].
    + intros (frame & pages & -> & ->). split_if; [reflexivity | lia].
  - intros a entry [(frame & [_ pages] & found & place) | []]%(sound_tlb _ _ _ true_now). eauto.
  - intros cpu cause cpus. cbn [step]. rewrite unlocked, cpus.
    destruct (responds_correctly _ _ correct _ _ _ related holds
        (trap_call_of_words (hw m) cpu cause cpus))
      as (data' & -> & _).
    discriminate.
Qed.

Theorem machine_starts : Guarantees.machine_starts.
Proof. intros p iommu ok _. eexists. now apply amphibox_starts. Qed.

Theorem valid_hypercalls_succeed : Guarantees.valid_hypercalls_succeed.
Proof.
  intros p s m c ok holds related words <-%valid_calls_are_done.
  destruct (monitor_refines_spec p s m c ok holds related words) as (m' & ran & _).
  exists m'. eexists. exact ran.
Qed.
