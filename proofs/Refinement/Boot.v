(** [monitor_boot] refuses the platforms that [boot] refuses, and otherwise leaves every array as
    the first state has it. *)

From Amphibox.Proofs Require Export Refinement.FirstTables.

Record boots (p : platform) (o : outcome) (status : Z) m t : Prop := {
  boot_status : status = status_of o;
  boot_trace : Forall is_store t;
  boot_memory : status_of o = status_ok -> agree_on (fun _ => true) m (encode p (first_state p))
}.

Lemma refusal_boots p e m : boots p (Refused e) (error_code e) m [].
Proof. split; [reflexivity|constructor|now destruct e]. Qed.

Definition map_cells : cells := fun a _ _ =>
  match a with RegionBase | RegionLength | RegionType => True | _ => False end.

Definition cpu_cells (cpus : Z) : cells := fun a i _ =>
  match a with CpuDomain | CpuVcpu | CpuBuffer | CpuBufferSize => i < cpus | _ => False end.

#[local] Hint Unfold map_cells cpu_cells : cells.

(** Goes past one guard, and closes the case in which it refuses. *)
Local Ltac pass_guard :=
  step; follow_branch; try (step; decide_outcome; exact (refusal_boots _ _ _)).

Lemma monitor_boot_correct p m :
  platform_of_words p -> holds_memory_map p m ->
  calls monitor_boot (boot_arguments p) m [] (either (fun _ _ => False) (boots p (boot p))).
Proof.
  intros words map_held. remember (boot p) as o eqn:specified.
  unfold boot, table_address, sink in specified.
  destruct (words) as [ranges _]. rewrite !Forall_cons_iff in ranges. unfold is_word in ranges.
  destruct ranges as (base_range & _ & _ & _ & first_range & end_range & count_range & _).
  unfold boot_arguments. enter. cbv [either].
  (* the checks *)
  pass_guard.
  step. by_lemma ram_exceeds_limit_correct.
  do 7 pass_guard.
  step. by_lemma is_wholly_ram_correct.
  pass_guard.
  assert (limits : within_limits p) by (unfold within_limits, sink; lia).
  assert (map_fits : 0 <= region_count p <= region_limit) by lia.
  rewrite specified. clear - words map_held limits map_fits.
  (* the settings *)
  steps. eapply (set_up_spaces_builds p) with (known := fun _ _ _ => False); try assumption.
  { assert (map_settled : settled (encode p (first_state p)) map_cells m).
    { intros a i j inside of_map. apply map_held; [now destruct a|exact inside]. }
    split; [settle map_settled|only_stores]. }
  (* the tables *)
  clear m map_held.
  intros m t with_spaces. step. eapply set_up_frames_builds; try eassumption.
  clear m t with_spaces.
  intros m t with_frames. step. eapply set_up_domains_builds; try eassumption.
  clear m t with_frames.
  intros m t with_domains. step.
  lazymatch type of with_domains with
  | built p ?known _ _ => apply (loop_builds p known cpu_cells); [lia|build with_domains|..]
  end.
  - intros cpu m' t' range so_far. step. enter. steps. build so_far.
  - intros m' t' [complete stores]. step. split; [reflexivity|exact stores|].
    intros _ a i j _ inside. apply complete; [exact inside|].
    clear - inside. generalize I. revert a i j inside. inclusion.
Qed.

Theorem boot_refines :
  forall p m, platform_of_words p -> holds_memory_map p m ->
  exists m' effects,
    ends_with monitor_boot (boot_arguments p) m (status_of (boot p)) m' effects /\
    Forall is_store effects /\
    (status_of (boot p) = status_ok -> agree_on (fun _ => true) m' (encode p (first_state p))).
Proof.
  intros p m words map_held. destruct (monitor_boot_correct p m words map_held) as [ends].
  unfold ends_with. destruct (apply monitor_boot _ m []) as [[[status|] m' effects]|];
    try contradiction.
  destruct ends as [status_agrees stores complete].
  exists m', effects. now rewrite <- status_agrees at 1.
Qed.
