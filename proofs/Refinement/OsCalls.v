(** The programs of the OS's hypercalls refine their specifications. *)

From Amphibox.Proofs Require Export Refinement.Handler Refinement.DomainRecord.

Lemma create_refines : refines (row "create") hypercall_create.
Proof. start create. follow. Qed.

Lemma load_refines : refines (row "load") hypercall_load.
Proof. start load. follow. Qed.

Lemma launch_refines : refines (row "launch") hypercall_launch.
Proof.
  start launch. follow.
  apply (loop_performs (fun v => StartVcpu (argument0 c) v (argument1 c))); [lia| |follow].
  intros v t again range performed. steps. exact performed.
Qed.

Lemma grant_refines : refines (row "grant") hypercall_grant.
Proof. start grant. follow. Qed.

Lemma lend_refines : refines (row "lend") hypercall_lend.
Proof. start lend. follow. Qed.

Lemma run_refines : refines (row "run") hypercall_run.
Proof. start run. follow. Qed.

Lemma reply_refines : refines (row "reply") hypercall_reply.
Proof. start reply. follow. Qed.

Lemma interrupt_refines : refines (row "interrupt") hypercall_interrupt.
Proof. start interrupt. follow. Qed.

Lemma answer_refines : refines (row "answer") hypercall_answer.
Proof. start answer_jail. follow. Qed.

Lemma has_busy_vcpu_correct p s d :
  0 <= d < domain_count ->
  computes has_busy_vcpu [d] (encode p s) (Z.b2z (existsb (busy s d) (below vcpu_count))).
Proof.
  intros range. enter function with post finally. step.
  search_loop (busy s d) finally ltac:(fun v _ => destruct (busy s d v)).
Qed.

Lemma stop_refines : refines (row "stop") hypercall_stop.
Proof. start stop. follow. by_lemma has_busy_vcpu_correct. follow. Qed.

Lemma reclaim_refines : refines (row "reclaim") hypercall_reclaim.
Proof. start reclaim. follow. Qed.

Lemma has_frames_correct p s d :
  invariant p s -> 0 <= d < domain_count ->
  computes has_frames [d] (encode p s)
    (Z.b2z (existsb (fun page => negb (is_none (frame_at s d page))) (below page_count))).
Proof.
  intros sound range. enter function with post finally. step.
  search_loop (fun page => negb (is_none (frame_at s d page))) finally
    ltac:(fun page _ => rewrite (frame_word sound); destruct (is_none (frame_at s d page))).
Qed.

Lemma destroy_refines : refines (row "destroy") hypercall_destroy.
Proof.
  start destroy. follow. by_lemma has_frames_correct. follow.
  pose (d := argument0 c).
  apply (free_domain_record_correct p (set_domain d free_domain (clear_requests_and_timers d s))
           (fun a i j => readable a = true /\ ~ record_cells d slot_count vcpu_count a i j)).
  - lia.
  - unfold is_blank. cbn. unfold update. now rewrite Z.eqb_refl.
  - (* the other cells need no change *)
    intros a i j inside [may_read elsewhere].
    destruct a; try discriminate may_read; cbn [record_cells] in elsewhere; compare_cell inside.
  - intros m' cleared. follow.
    apply (loop_performs (WipeVcpu d)); [lia| |].
    + intros v t again range performed. steps. exact performed.
    + steps. decide_outcome. split; [reflexivity|compare_effects|].
      intros a i j may_read inside. apply cleared; [exact inside|].
      unfold union. destruct a; cbn [record_cells readable] in *; lia.
Qed.
