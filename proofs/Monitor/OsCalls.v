(** Each hypercall of the OS is [safe]. *)

From Coq Require Import String.
From Amphibox.Proofs Require Export Monitor.Obligation.

Lemma create_safe : safe (row "create").
Proof.
  open_hypercall create as p s c ok holds visiting stay.
  split; [apply create_invariant; checked |].
  allow allow_hash_start; [checked | apply (unvisited p s holds); checked |].
  do 2 (allow allow_hash_word; [checked |]). settle.
Qed.

Lemma load_safe : safe (row "load").
Proof.
  open_hypercall load as p s c ok holds visiting stay.
  split; [apply load_invariant; checked |].
  pose proof (sink_in_range p ok). apply point_os_disciplined; try checked.
  { cbn. now rewrite (proj2 (sink_frame p s ok holds _) eq_refl). }
  do 2 (allow allow_hash_word; [checked |]).
  allow allow_transfer.
  { unfold may_transfer. cbn. replace (owner_of s _) with Os.
    repeat split; [now apply hidden_frame_unreached | now right]. }
  allow allow_hash_frame; [checked | apply update_same |].
  allow allow_map; [apply domain_page_mappable; try checked; cbn; now rewrite update_same |].
  unfold after_pointing. settle.
  - intros space page [spaces _]. settle_clause.
  - intros space frame. apply (giving_leaves_nothing_stale p s); checked.
  - intros d pieces. expose_all. rewrite !Z.eqb_refl.
    destruct (d =? argument0 c) eqn:same; [expose_fields | trivial]. split_goal_ifs; try lia.
    intros <-. unfold building_log. expose_fields. cbn [option_map].
    now rewrite flat_map_app, <- !app_assoc.
Qed.

Lemma launch_safe : safe (row "launch").
Proof.
  open_hypercall launch as p s c ok holds visiting stay.
  split; [apply launch_invariant; checked |].
  do 3 (allow allow_hash_word; [checked |]). rewrite <- (app_nil_r (map _ _)).
  eapply registers_disciplined; [intros; apply allow_start; checked |].
  intros files described. settle.
  - intros d v file. expose_ledger. rewrite described, among_below. clear described. settle_clause.
  - intros d pieces. clear described. expose_all. rewrite !Z.eqb_refl.
    destruct (d =? argument0 c) eqn:same; [expose_fields | trivial]. split_goal_ifs; try lia.
    intros <-. cbn [option_map]. now rewrite <- !app_assoc.
Qed.

Lemma grant_safe : safe (row "grant").
Proof.
  open_hypercall grant as p s c ok holds visiting stay. split.
  { replace (Private _) with (holder s (argument0 c)) by (unfold holder; now split_if).
    apply attach_invariant; checked. }
  pose proof (sink_in_range p ok). apply point_os_disciplined; try checked.
  { cbn. now rewrite (proj2 (sink_frame p s ok holds _) eq_refl). }
  pose proof (hidden_frame_unreached p s ok holds (argument2 c) ltac:(assumption)) as hidden.
  allow allow_zero; [split; [exact hidden | cbn; now replace (owner_of s _) with Os] |].
  allow allow_transfer.
  { unfold may_transfer. cbn. replace (owner_of s _) with Os.
      repeat split; [exact hidden | now left]. }
  clear hidden. allow allow_map.
  { apply domain_page_mappable; try checked; expose_ledger; rewrite update_same; [reflexivity |].
    now rewrite pointing_spares_domains by checked. }
  unfold after_pointing. settle.
  - intros space page [spaces _]. settle_clause.
  - intros space frame. apply (giving_leaves_nothing_stale p s); checked.
Qed.

Lemma lend_safe : safe (row "lend").
Proof.
  open_hypercall lend as p s c ok holds visiting stay. split.
  { replace (Lent _) with (holder s (argument0 c)) by (unfold holder; now split_if).
    apply attach_invariant; checked. }
  allow allow_transfer; [unfold may_transfer; cbn; now replace (owner_of s _) with Os |].
  allow allow_map.
  { apply domain_page_mappable; try checked. cbn. rewrite update_same. now right. }
  settle.
  - intros space page [spaces _]. expose_all. unfold domain_space.
    repeat (split_if; try lia); unpack; trivial. now replace (owner_of s _) with Os.
  - intros space frame [[] | [-> was_mapped]]. revert was_mapped. expose_ledger.
    rewrite domain_mapping by checked. congruence.
Qed.

Lemma run_safe : safe (row "run").
Proof.
  open_hypercall run as p s c ok holds visiting stay.
  all: set (started := set_visit _ _ _).
  all: assert (running : invariant p started)
    by (apply (begin_visit_invariant p _) with (stay := Build_visit _ _ _ _);
        [apply set_phase_invariant; [checked | checked | now left | discriminate] | ..];
        try assumption; expose; rewrite ?Z.eqb_refl; expose_fields; lia).
  all: assert (vacant : forall cpu, context_by s cpu <> Vcpu (argument0 c) (argument1 c))
      by (apply (idle_vcpu p s holds); checked).
  all: assert (in_os : context_by s (call_cpu c) = OsOn (call_cpu c))
      by (unfold context_by; now rewrite visiting).
  - (* The timer is due. *)
    split.
    { apply set_deadline_invariant; [exact running |]. subst started. expose.
        now rewrite Z.eqb_refl. }
    allow allow_inject; [auto |]. allow allow_enter; try checked.
    clear running vacant in_os. subst started. settle.
  - split; [exact running |]. allow allow_enter; try checked.
    clear running vacant in_os. subst started. settle.
Qed.

Lemma reply_safe : safe (row "reply").
Proof.
  open_hypercall reply as p s c ok holds visiting stay.
  split; [now apply set_request_invariant |].
  destruct (requests_are_sound p s holds _ _ _ waiting) as (has_run & sandbox & _ & _ & inside).
  allow allow_reply; [repeat split; named_call | reflexivity | now apply unlogged | | settle].
  intros offset range. repeat split; try lia.
  - eapply (private_buffer p); eauto; checked.
  - exists (argument1 c), area, frame. repeat split; trivial; try lia.
    replace (state_after s _) with (set_request (argument0 c) (argument1 c) None s).
    apply update2_same.
  - eapply os_buffer; eauto; checked.
Qed.

Lemma interrupt_safe : safe (row "interrupt").
Proof.
  open_hypercall interrupt as p s c ok holds visiting stay.
  split; [exact holds |]. allow allow_inject; [checked | settle].
Qed.

Lemma answer_safe : safe (row "answer").
Proof.
  open_hypercall answer_jail as p s c ok holds visiting stay.
  split; [exact holds |]. allow allow_answer; [checked | settle].
Qed.

Lemma stop_safe : safe (row "stop").
Proof.
  open_hypercall stop as p s c ok holds visiting stay.
  split; [apply set_phase_invariant; auto; checked |].
  pose proof (phase_range (phase_of (domain_of s (argument0 c)))). settle.
Qed.

Lemma reclaim_safe : safe (row "reclaim").
Proof.
  open_hypercall reclaim as p s c ok holds visiting stay.
  all: split; [apply detach_invariant; checked |].
  - (* From a jail. *)
    destruct (mapped_frames_are_held p s holds _ _ _ found) as (_ & _ & _ & _ & lent).
    unfold holder in lent. split_if; [| discriminate].
    eapply unmap_disciplined; [exact holds | exact found | checked |].
    allow allow_transfer.
    { unfold may_transfer. cbn [after_unmapping note_flush note_mapping ledger_of owner_in].
      rewrite lent. split; [reflexivity |].
      now intros space [low _]%(unmapped_frame_reach p s ok holds _ _ _ _ found). }
    unfold after_unmapping. settle.
    intros space page [spaces _]. expose_all. unfold domain_space.
    repeat (split_if; try lia); unpack; trivial. now rewrite lent.
  - (* From a stopped sandbox. *)
    rewrite <- (app_nil_r (scrub_and_return _ _ _ _)).
    apply return_disciplined; try checked. now apply return_settles.
Qed.

Lemma destroy_safe : safe (row "destroy").
Proof.
  open_hypercall destroy as p s c ok holds visiting stay.
  split; [now apply destroy_invariant |].
  eapply registers_disciplined with (file := fun _ => blank); [intros; apply allow_wipe; checked |].
  intros files described.
  allow allow_hash_start; [checked | apply (unvisited p s holds); checked |].
  allow allow_flush. settle.
  intros d v file. expose_ledger. rewrite described, among_below. clear described.
  pose proof (domain_bounds p s holds d). settle_clause.
Qed.
