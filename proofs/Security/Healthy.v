(** Every reachable machine has a true ledger, from which the effects still to come are
    disciplined. This holds for any monitor that implements the specification. *)

From Amphibox.Proofs Require Export Security.SoundEffects Monitor.Safety.

(** [stands_for] relates the monitor's own data to the specification's state. *)
Record implements {tables} (sys : system tables) (stands_for : tables -> state -> Prop) : Prop := {
  platform_accepted : accepted (platform_of sys);
  has_iommu : iommu_present sys = true;
  boots_correctly : forall t h, booted sys t h ->
    let p := platform_of sys in
    stands_for t (first_state p) /\
    tables_hold p (ram h) (table_word p (mapping_of p (first_state p))) /\
    forall frame, owners h frame = first_owner p frame;
  responds_correctly : forall t s c,
    stands_for t s -> invariant (platform_of sys) s -> call_of_words c ->
    let o := specification (platform_of sys) s c in
    exists t', respond sys t c = Some (status_of o, t', effects_of o) /\
    stands_for t' (state_after s o)
}.

Definition lends_to_jails (s : state) (g : ledger) : Prop :=
  forall frame d, owner_in g frame = Lent d -> is_jail s d = true.

(** The caller is the one whom the monitor takes it for, and a forced call is a [yield]. *)
Definition genuine (s : state) (k : progress) : Prop :=
  caller k = caller_in s (the_call k) /\
  (forced k = true -> call_number (the_call k) = yield_number).

Lemma trap_call_of_words h cpu cause : is_cpu cpu = true -> call_of_words (trap_call h cpu cause).
Proof.
  unfold is_cpu. intros cpus. destruct cause; (split; [cbn [trap_call call_cpu]; lia |]);
    repeat apply Forall_cons; try apply Forall_nil;
    cbn [trap_call call_cpu call_privilege call_time call_number argument0 argument1 argument2
        argument3];
    try (apply Z.mod_pos_bound; reflexivity); unfold is_word; lia.
Qed.

Lemma split_disciplined p s c who next g destination source length first rest :
  0 <= first <= length -> disciplined p s c who next g (Copy destination source length :: rest) ->
  disciplined p s c who next g
    (Copy destination source first ::
     Copy (destination + first) (source + first) (length - first) :: rest).
Proof.
  intros range (g' & rule & continues). remember (Copy destination source length) as e eqn:copy.
  destruct rule as [| | | | d ? ? ? caller unzeroed placed | d ? ? ? caller unzeroed unlogged placed
                   | | | | | | | | | | |]; try discriminate copy; injection copy as -> -> ->.
  all: exists g; split; [| exists g; split; [| exact continues]].
  1-2: apply allow_request with d. 7-8: apply allow_reply with d.
  all: trivial; intros offset inside; rewrite <- ?Z.add_assoc; apply placed; lia.
Qed.

Section Healthy.
  Context {tables : Type} (sys : system tables) (stands_for : tables -> state -> Prop).
  Hypothesis correct : implements sys stands_for.
  Local Notation p := (platform_of sys).

  Definition next_book (m : machine tables) (k : progress) : state :=
    state_after (book m) (specification p (book m) (the_call k)).

  Record healthy (m : machine tables) (g : ledger) : Prop := {
    healthy_book : invariant p (book m);
    healthy_sound : sound p g (hw m);
    healthy_loans : lends_to_jails (book m) g;
    healthy_lock :
      match lock m with
      | None => g = ledger_of p (book m) /\ stands_for (data m) (book m)
      | Some k =>
          invariant p (next_book m k) /\ stands_for (data m) (next_book m k) /\
          genuine (book m) k /\
          disciplined p (book m) (the_call k) (caller k) (next_book m k) g (remaining k)
      end
  }.

  Let ok := platform_accepted _ _ correct.

  Lemma start_healthy m : starts sys m -> healthy m (ledger_of p (first_state p)).
  Proof.
    intros [(related & held & owned)%(boots_correctly _ _ correct) unlocked first in_os uncached
            wiped unmeasured].
    pose proof (first_state_invariant p ok) as holds.
    constructor; rewrite ?first, ?unlocked; auto; [| exact (lent_to_jail p _ holds)].
    constructor; expose_ledger; trivial; try discriminate.
    - intros address. apply (hypervisor_frames p _ ok holds).
    - now apply mapping_in_range.
    - intros space frame [(page & _ & found) | []].
      exact (mapping_is_usable p _ ok holds _ _ _ found).
    - intros a entry. now rewrite uncached.
    - reflexivity.
    - now intros cpu other [=].
    - now intros d v file [= <-].
    - intros d pieces [= <-]. now rewrite unmeasured.
  Qed.

  (** What a step can be, with all that the ledger says about it. *)
  Inductive transition (m : machine tables) (g : ledger) : action -> machine tables -> Prop :=
  | by_move a what h' :
      make_move p true a what (hw m) = Some h' -> transition m g (Move a what) (with_hardware m h')
  | by_evict a entry :
    transition m g (Evict a entry) (with_hardware m (set_cached a entry false (hw m)))
  | by_tick duration :
      transition m g (Tick duration)
        (with_hardware m (set_clock (clock (hw m) + Z.of_N duration) (hw m)))
  | by_trap cpu cause status data' k :
      lock m = None ->
      transition m g (Trap cpu cause)
        (Build_machine _ (deliver cpu cause status (hw m)) data' (Some k) (book m))
  | by_effect answer k e rest g' :
      lock m = Some k -> remaining k = e :: rest ->
      genuine (book m) k ->
      allowed p (book m) (the_call k) (caller k) g rest e g' ->
      transition m g (Continue answer)
        (with_lock (with_hardware m (perform_effect p (call_cpu (the_call k)) answer e (hw m)))
                   (with_remaining k rest))
  | by_split first k : transition m g (Split first) (with_lock m k)
  | by_finish next : transition m g Finish (Build_machine _ (hw m) (data m) None next).

  Lemma with_hardware_healthy m g h : healthy m g -> sound p g h -> healthy (with_hardware m h) g.
  Proof. intros [] true_after. now constructor. Qed.

  Lemma trap_healthy m g cpu cause m' : healthy m g -> step sys m (Trap cpu cause) = Some m' ->
    transition m g (Trap cpu cause) m' /\ healthy m' g.
  Proof.
    intros [holds true_before loans locked]. cbn [step].
    destruct (lock m) eqn:unlocked; [discriminate |]. destruct locked as [-> related].
    destruct (is_cpu cpu) eqn:cpus; [| discriminate].
    apply (trap_call_of_words (hw m) cpu cause) in cpus as words.
    destruct (responds_correctly _ _ correct _ _ _ related holds words) as (data' & -> & related').
    destruct (specification_safe p _ _ ok holds words) as [holds' orderly].
    intros [= <-]. split; [now constructor |]. constructor; trivial.
    - destruct cause; [exact true_before | unchanged_clauses true_before].
    - cbn [lock book data the_call caller forced remaining actor_of]. unfold next_book.
      split; [exact holds' |]. split; [exact related' |].
      rewrite (context_on_sound _ _ _ true_before). now destruct cause.
  Qed.

  Lemma loans_after_effect s c who g rest e g' :
    allowed p s c who g rest e g' -> lends_to_jails s g -> lends_to_jails s g'.
  Proof.
    intros [frame new permitted | | | | | | | | | | | | | | | |] loans; try exact loans.
    intros other d. expose_ledger. unfold update. split_if; [| apply loans].
    intros ->. unfold may_transfer in permitted. now destruct (owner_in g frame).
  Qed.

  Theorem step_healthy m g act m' : healthy m g -> step sys m act = Some m' ->
    transition m g act m' /\ exists g', healthy m' g'.
  Proof.
    intros before. pose proof before as [holds true_before loans locked].
    destruct act as [a what | a entry | duration | cpu cause | answer | first |].
    4: { intros []%(trap_healthy m g); eauto. }
    all: cbn [step]; rewrite ?(has_iommu _ _ correct).
    - split_if; [| discriminate]. destruct (make_move _ _ _ _ _) as [h' |] eqn:move; intros [= <-].
      split; [now constructor |]. eauto using with_hardware_healthy, sound_after_move.
    - intros [= <-]. split; [constructor |]. exists g.
      apply with_hardware_healthy; [exact before |].
      now apply sound_after_caching.
    - intros [= <-]. split; [constructor |]. exists g.
      apply with_hardware_healthy; [exact before |].
      unchanged_clauses true_before.
    - destruct (lock m) as [k |] eqn:held; [| discriminate].
      destruct locked as (holds' & related & forcing & orderly).
      destruct (remaining k) as [| e rest] eqn:effects; intros [= <-].
      destruct orderly as (g' & rule & orderly). split; [econstructor; eassumption |].
      exists g'. constructor; [exact holds | | | now cbn].
      + eapply sound_after_effect; eassumption.
      + eapply loans_after_effect; eassumption.
    - destruct (lock m) as [k |]; [| discriminate].
      destruct locked as (holds' & related & forcing & orderly).
      destruct (remaining k) as [| [] rest]; try discriminate. split_if; intros [= <-].
      split; [constructor |]. exists g. constructor; trivial.
      repeat (split; [assumption |]). apply split_disciplined; [lia | exact orderly].
    - destruct (lock m) as [k |]; [| discriminate].
      destruct locked as (holds' & related & _ & settled).
      destruct (remaining k); intros [= <-]. split; [constructor |].
      exists (ledger_of p (next_book m k)). constructor; [exact holds' | | | now cbn].
      + eapply sound_when_settled; eassumption.
      + exact (lent_to_jail p _ holds').
  Qed.

  Theorem reachable_healthy m : reachable sys m -> exists g, healthy m g.
  Proof.
    induction 1 as [m started | m act m' _ [g before] stepped]; [eauto using start_healthy |].
    now apply (step_healthy m g) in stepped.
  Qed.

  Corollary next_effect_allowed m e : reachable sys m -> next_effect m = Some e ->
    exists k g rest g', lock m = Some k /\ sound p g (hw m) /\
                        allowed p (book m) (the_call k) (caller k) g rest e g'.
  Proof.
    intros [g [_ true_now _ locked]]%reachable_healthy. unfold next_effect.
    destruct (lock m) as [k |]; [| discriminate]. destruct locked as (_ & _ & _ & orderly).
    destruct (remaining k) as [| ? rest]; intros [= ->]. destruct orderly as (g' & rule & _).
    eauto 8.
  Qed.

  Corollary book_after_step m act m' : reachable sys m -> step sys m act = Some m' ->
    book m' = book m \/
    exists k, act = Finish /\ lock m = Some k /\ genuine (book m) k /\ book m' = next_book m k.
  Proof.
    intros [g before]%reachable_healthy stepped.
    destruct (proj1 (step_healthy m g act m' before stepped)); auto.
    cbn [step] in stepped. destruct before as [_ _ _ locked].
    destruct (lock m) as [k |]; [| discriminate].
    destruct (remaining k); [| discriminate]. injection stepped as <-. right. exists k. tauto.
  Qed.

  (** The form in which the one-run theorems use all this. *)
  Corollary reachable_transition m act m' : reachable sys m -> step sys m act = Some m' ->
    exists g, invariant p (book m) /\ sound p g (hw m) /\ transition m g act m'.
  Proof.
    intros [g before]%reachable_healthy [stepped _]%(step_healthy m g); [| exact before].
    exists g. now destruct before.
  Qed.

  Corollary idle_machine m : reachable sys m -> lock m = None ->
    invariant p (book m) /\ sound p (ledger_of p (book m)) (hw m) /\ stands_for (data m) (book m).
  Proof.
    intros [g [holds true_now _ locked]]%reachable_healthy unlocked. rewrite unlocked in locked.
    now destruct locked as [-> related].
  Qed.
End Healthy.
