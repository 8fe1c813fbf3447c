(** The sequences of effects that several hypercalls share are disciplined, and the tactics that
    walk through a list of effects. *)

From Amphibox.Proofs Require Export Security.Ledger Monitor.Preservation.

(** Steps over the first effect by the given rule, leaving the rule's conditions first. *)
Ltac allow rule := eexists; split; [eapply rule; expose_ledger |].

Ltac list_effects := cbn [point_os_at unmap scrub_and_return app].

(** Arithmetic on spaces, after the ledger and the state have been exposed. *)
Ltac spaces := unfold domain_space, actor_of_space in *; layout.

Ltac expose_all := expose_ledger; unfold mapping_of, log_of, known_of, context_by in *; expose.

(** Proves a clause of [settles] by cases on the updated keys. *)
Ltac settle_clause :=
  intros; expose_all; unfold domain_space in *; repeat (split_if; expose_fields; try lia); unpack;
  solve [trivial | congruence | exfalso; lia | f_equal; lia].

Ltac settle :=
  constructor; try solve [ intros; reflexivity | intros; assumption | expose_ledger; tauto
                         | settle_clause ].

Section Moves.
  Variables (p : platform) (s : state) (c : call) (who : actor).
  Hypotheses (ok : accepted p) (holds : invariant p s).

  Lemma domain_mapping d page : 0 <= d -> mapping_of p s (domain_space d) page = frame_at s d page.
  Proof. intros positive. unfold mapping_of, domain_space. split_if; [lia | f_equal; lia]. Qed.

  Lemma domain_page_mappable g d page frame :
    0 <= d < domain_count -> 0 <= page < page_count -> 0 <= frame < frame_count ->
    may_use (owner_in g frame) (TheDomain d) ->
    (launched_sandbox s d -> mapped g (domain_space d) page = None /\ zeroed g = Some frame /\
                             owner_in g frame = Private d) ->
    may_map s c who g (domain_space d) page (Some frame).
  Proof.
    intros domains pages frames usable unused. unfold may_map, actor_of_space.
    replace (domain_space d - first_domain_space) with d by spaces.
    replace (domain_space d <? first_domain_space) with false by spaces.
    split; [spaces |]. split; [now intros ? [= <-] |].
    intros _ [(? & ? & ?)%unused _]. eauto.
  Qed.

  Definition after_pointing (frame target : Z) (g : ledger) : ledger :=
    note_flush dma_space (note_flush os_space
      (note_mapping dma_space frame (Some target) (note_mapping os_space frame (Some target) g))).

  Lemma point_os_disciplined next g frame target rest :
    0 <= frame < frame_count -> 0 <= target < frame_count -> may_use (owner_in g target) TheOs ->
    disciplined p s c who next (after_pointing frame target g) rest ->
    disciplined p s c who next g (point_os_at p frame target ++ rest).
  Proof.
    intros frames targets usable continues.
    assert (mappable : forall space g', owner_in g' = owner_in g -> space = os_space \/
      space = dma_space ->
                                        may_map s c who g' space frame (Some target)).
    { intros space g' same low. repeat apply conj; try lia; [layout |].
      intros ? [= <-]. rewrite same. now destruct low as [-> | ->]. }
    list_effects. do 2 (allow allow_map; [auto |]). do 2 allow allow_flush. exact continues.
  Qed.

  (** Once the OS is pointed at the sink, nobody reaches a frame that was its own. *)
  Lemma hidden_frame_unreached frame :
    owner_of s frame = Os -> unreached (after_pointing frame (sink p) (ledger_of p s)) frame.
  Proof.
    intros owned space. unfold reaches, after_pointing. expose_ledger. unfold update2.
    assert (frame <> sink p) by (intros is_sink%(sink_frame p s ok holds); congruence).
    intros [(page & [spaces _] & found) | cached]; [| intuition lia].
    repeat split_if; try congruence.
    apply (mapping_cases p s) in found as [? | [? | [_ found]]]; try lia.
    consult holds. unfold holder in *. unpack. split_if; congruence.
  Qed.

  Lemma pointing_spares_domains frame target d page : 0 <= d ->
    mapped (after_pointing frame target (ledger_of p s)) (domain_space d) page = frame_at s d page.
  Proof.
    intros positive. rewrite <- domain_mapping by exact positive. unfold after_pointing.
    expose_ledger. unfold update2. split_goal_ifs; trivial; spaces.
  Qed.

  (** Mapping an unused page after that leaves nothing stale. *)
  Lemma giving_leaves_nothing_stale frame d page space other :
    0 <= d -> frame_at s d page = None ->
    ~ stale (note_mapping (domain_space d) page (Some frame)
               (after_pointing frame (sink p) (ledger_of p s))) space other.
  Proof.
    intros positive unused [cached | [_ found]]; [cbn in cached; tauto |].
    rewrite pointing_spares_domains in found by exact positive. congruence.
  Qed.

  Definition after_unmapping (d page : Z) (g : ledger) : ledger :=
    note_flush (domain_space d) (note_mapping (domain_space d) page None g).

  Lemma unmap_disciplined next g d page frame rest :
    frame_at s d page = Some frame -> ~ bystander s c who d ->
    disciplined p s c who next (after_unmapping d page g) rest ->
    disciplined p s c who next g (unmap p d page ++ rest).
  Proof.
    intros found involved continues. consult holds. list_effects.
    allow allow_map; [| allow allow_flush; exact continues].
    split; [spaces |]. split; [discriminate |].
    replace (domain_space d - first_domain_space) with d by spaces. tauto.
  Qed.

  (** Once a domain's page is unmapped, only the OS reaches its frame, and only if it was lent. *)
  Lemma unmapped_frame_reach d page frame space : frame_at s d page = Some frame ->
    reaches (after_unmapping d page (ledger_of p s)) space frame ->
    space < first_domain_space /\ is_jail s d = true.
  Proof.
    intros found. unfold reaches, after_unmapping. expose_ledger. unfold update2.
    destruct (mapped_frames_are_held p s holds _ _ _ found) as (_ & _ & _ & _ & held).
    intros [(other & _ & found') | cached]; [| tauto].
    split_if; [discriminate |]. unfold holder in held.
    apply (mapping_cases p s) in found' as [[low is_sink] | [(low & _ & usable) | [_ found']]].
    - apply (sink_frame p s ok holds) in is_sink. split_if; congruence.
    - rewrite held in usable. now split_if.
    - destruct (mapped_frames_are_held p s holds _ _ _ found') as (_ & _ & _ & _ & held').
      assert (same : space - first_domain_space = d) by (unfold holder in *; by_cases; congruence).
      rewrite same in found'. pose proof (no_alias p s holds _ _ _ _ found found'). spaces.
  Qed.

  Lemma unlogged d : has_run s d = true -> log_of s d = None.
  Proof. settle_clause. Qed.

  Definition after_return (d page frame : Z) : ledger :=
    after_pointing frame frame
      (note_owner frame Os (note_zero frame (after_unmapping d page (ledger_of p s)))).

  Lemma return_disciplined next d page frame rest :
    frame_at s d page = Some frame -> is_jail s d = false -> has_run s d = true ->
    ~ bystander s c who d -> disciplined p s c who next (after_return d page frame) rest ->
    disciplined p s c who next (ledger_of p s) (scrub_and_return p d page frame ++ rest).
  Proof.
    intros found sandbox has_run involved continues.
    destruct (mapped_frames_are_held p s holds _ _ _ found) as (_ & _ & frames & _ & held).
    unfold holder in held. rewrite sandbox in held.
    apply unlogged in has_run.
    unfold scrub_and_return. rewrite <- !app_assoc. eapply unmap_disciplined; [eassumption.. |].
    allow allow_zero.
    { split; [| cbn; now rewrite held].
      intros space [_ jail]%(unmapped_frame_reach d page frame space found). congruence. }
    allow allow_transfer; [unfold may_transfer; cbn; now rewrite held |].
    apply point_os_disciplined; trivial. cbn. now rewrite update_same.
  Qed.

  Lemma return_settles d page frame :
    frame_at s d page = Some frame -> settles p (after_return d page frame) (detach d page frame s).
  Proof.
    intros found. destruct (mapped_frames_are_held p s holds _ _ _ found) as (domains & _).
    unfold after_return, after_pointing, after_unmapping. settle.
    intros space other [spaces _]. clear found. settle_clause.
  Qed.

  (** A run of effects that each set one vCPU's save area. *)
  Lemma registers_disciplined next d (effect_for : Z -> effect) (file : Z -> registers) rest vcpus :
    (forall g later v, allowed p s c who g later (effect_for v)
        (note_registers d v (Some (file v)) g)) ->
    forall g,
    (forall files,
       (forall d' v, files d' v = if (d' =? d) && existsb (Z.eqb v) vcpus then Some (file v)
                                  else known g d' v) ->
       disciplined p s c who next (note_known files g) rest) ->
    disciplined p s c who next g (map effect_for vcpus ++ rest).
  Proof.
    intros each. induction vcpus as [| first others shorter]; intros g continues.
    - destruct g. apply continues. intros. now rewrite andb_false_r.
    - eexists. split; [apply each |]. apply shorter. intros files described. apply continues.
      intros d' v. rewrite described. cbn. unfold update2.
      destruct (d' =? d), (existsb _ others), (v =? first) eqn:same; unpack; reflexivity.
  Qed.

  Lemma among_below v count : existsb (Z.eqb v) (below count) = (0 <=? v) && (v <? count).
  Proof.
    apply eq_true_iff_eq. rewrite exists_below. split; [intros (? & ? & ?) | exists v]; lia.
  Qed.

  Lemma unvisited d : in_phase s d Running = false -> forall cpu v, context_by s cpu <> Vcpu d v.
  Proof.
    intros resting cpu v. unfold context_by.
    destruct (visit_of s cpu) eqn:visiting; [| discriminate].
    intros [= <- <-]. consult holds. unpack. congruence.
  Qed.

  Lemma idle_vcpu d v : busy s d v = false -> forall cpu, context_by s cpu <> Vcpu d v.
  Proof.
    intros idle cpu. unfold context_by. destruct (visit_of s cpu) eqn:visiting; [| discriminate].
    intros [= <- <-]. consult holds. unpack. congruence.
  Qed.

  (** A buffer that is within a frame has that frame's owner throughout. *)
  Lemma os_buffer address length offset :
    owner_of s (address / frame_size) = Os -> within_frame address length = true ->
    0 <= offset < length -> owner_of s (frame_of (address + offset)) = Os.
  Proof. intros <- inside range. f_equal. unfold within_frame, frame_of in *. lia. Qed.

  Lemma private_buffer d address frame length offset :
    frame_at s d (address / frame_size) = Some frame -> is_jail s d = false ->
    within_frame address length = true -> 0 <= offset < length ->
    owner_of s (frame_of (physical frame address + offset)) = Private d.
  Proof.
    intros (_ & _ & _ & _ & held)%(mapped_frames_are_held p s holds) sandbox inside range.
    unfold holder in held. rewrite sandbox in held. rewrite <- held. f_equal.
    unfold within_frame, frame_of, physical in *. lia.
  Qed.
End Moves.

(** A ledger that settles a state still does when the caller's visit ends in both. *)
Lemma leave_disciplined p s c who next g stay reason first second third :
  invariant p s -> visit_of s (call_cpu c) = Some stay ->
  context_in g = context_by s -> known g = known_of s -> settles p g next ->
  reported s c [reason; first; second; third] ->
  disciplined p s c who (end_visit (call_cpu c) stay next) g [Leave reason first second third].
Proof.
  intros holds visiting contexts files settled listed. allow allow_leave.
  - rewrite contexts. unfold context_by. now rewrite visiting.
  - rewrite files. consult holds. clear settled listed. settle_clause.
  - exact listed.
  - constructor; try apply settled. intros cpu. expose_ledger. unfold update.
    rewrite (settled_contexts _ _ _ settled). unfold context_by. expose_state. split_if; now unpack.
Qed.
