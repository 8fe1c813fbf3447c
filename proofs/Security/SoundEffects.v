(** An allowed effect turns a true ledger into a true one: one lemma for each kind of effect. *)

From Amphibox.Proofs Require Export Security.Sound.

Section Effects.
  Variables (p : platform) (s : state) (c : call) (who : actor) (g : ledger) (h : hardware).
  Hypotheses (ok : accepted p) (true_before : sound p g h).

  Lemma transfer_sound rest frame new :
    may_transfer s c who g rest frame new ->
    sound p (note_owner frame new g) (record_owner frame new h).
  Proof.
    unfold may_transfer. intros permitted.
    unchanged_clauses true_before; expose_hardware; expose_ledger.
    - intros other. unfold update. split_if; [reflexivity | apply true_before].
    - intros address inside%(sound_hypervisor _ _ _ true_before). expose_ledger.
      unfold update. split_if; [| exact inside]. unpack. now rewrite inside in permitted.
    - (* Whoever still reaches the frame may use it under its new owner. *)
      intros space other reached. pose proof (sound_reach _ _ _ true_before _ _ reached) as usable.
      unfold update. split_if; [| exact usable]. unpack.
      destruct (owner_in g frame), new; try contradiction; cbn [may_use] in *.
      + destruct permitted as (_ & unseen & _). now apply unseen in reached.
      + auto.
      + destruct permitted as [[_ unseen]%(sound_zeroed _ _ _ true_before) _].
        now apply unseen in reached.
      + destruct permitted as [_ low]. apply low in reached. unfold actor_of_space.
        split_if; [easy | lia].
    - intros d pieces logged.
      destruct (sound_log _ _ _ true_before _ _ logged) as (same & held & idle).
      repeat split; trivial. intros other private%held. unfold update. split_if; [| exact private].
      unpack. rewrite private in permitted. destruct new; intuition congruence.
  Qed.

  Lemma reaches_after_mapping space page target other frame :
    valid_page space page -> reaches (note_mapping space page target g) other frame ->
    reaches g other frame \/ other = space /\ target = Some frame.
  Proof.
    unfold reaches. expose_ledger. unfold update2.
    intros valid [(place & valid' & found) | [cached | [-> found]]]; [split_if; unpack | |]; eauto.
  Qed.

  Lemma map_leaves_guests_ram space page target address :
    valid_page space page -> owner_at g address <> Hypervisor ->
    store_leaf p (ram h) space page target address = ram h address.
  Proof.
    intros valid usable. apply store_leaf_elsewhere; trivial.
    now intros inside%(sound_hypervisor _ _ _ true_before).
  Qed.

  Lemma map_sound space page target : may_map s c who g space page target ->
    sound p (note_mapping space page target g) (set_ram (store_leaf p (ram h) space page target) h).
  Proof.
    intros (valid & usable & _). unchanged_clauses true_before; expose_hardware.
    - apply store_leaf_correct; [exact valid | apply usable | apply true_before].
    - intros other place frame valid'. expose_ledger. unfold update2.
      split_if; [apply usable | now apply (sound_frames _ _ _ true_before)].
    - intros other frame [reached | [-> fresh]]%reaches_after_mapping;
        [| now apply usable | exact valid].
      now apply (sound_reach _ _ _ true_before).
    - (* A translation of the page that was overwritten becomes stale. *)
      intros a entry [(frame & valid' & found & place) | cached]%(sound_tlb _ _ _ true_before);
        unfold current; expose_ledger; [| auto].
      unfold update2. split_if; [right | left; eauto].
      unpack. rewrite place, frame_of_physical. auto.
    - discriminate.
    - intros d pieces logged.
      destruct (sound_log _ _ _ true_before _ _ logged) as (-> & held & idle).
      repeat split; trivial. apply render_equal. intros address private%held.
      symmetry. apply map_leaves_guests_ram; [exact valid | unfold owner_at; congruence].
  Qed.

  Lemma flush_sound space :
    sound p (note_flush space g)
      (set_tlb (fun a entry => negb (tag entry =? space) && tlb h a entry) h).
  Proof.
    assert (fewer : forall other frame, reaches (note_flush space g) other frame ->
      reaches g other frame)
      by (unfold reaches; expose_ledger; tauto).
    unchanged_clauses true_before; expose_hardware.
    - intros other frame reached%fewer. now apply (sound_reach _ _ _ true_before).
    - intros a entry [other [fresh | cached]%(sound_tlb _ _ _ true_before)]%andb_prop; [now left |].
      right. split; [lia | exact cached].
    - intros frame [zero unseen]%(sound_zeroed _ _ _ true_before). split; [exact zero |].
      intros other reached%fewer. exact (unseen _ reached).
  Qed.

  Lemma zero_sound frame : may_zero s c who g frame ->
    sound p (note_zero frame g)
      (set_ram (overwrite (ram h) (frame * frame_size) frame_size (fun _ => 0)) h).
  Proof.
    intros [unseen permitted].
    set (forgetful :=
        Build_ledger (owner_in g) (mapped g) (stale g) None (context_in g) (known g) (log g)).
    assert (written : sound p forgetful
                        (set_ram (overwrite (ram h) (frame * frame_size) frame_size (fun _ =>
                                0)) h)).
    { apply sound_after_write; [exact ok | unchanged_clauses true_before; discriminate |].
      intros address. destruct (Z.eq_dec (frame_of address) frame) as [<- | elsewhere].
      - right. unfold unconstrained, owner_at. cbn.
        destruct (owner_in g (frame_of address)); intuition congruence.
      - left. apply overwrite_outside. unfold frame_of in *. lia. }
    unchanged_clauses written. intros ? [= <-]. split; [| exact unseen].
    intros address inside. expose_hardware. apply overwrite_inside. unfold frame_of in *. lia.
  Qed.

  Lemma overwrite_sound start length content :
    (forall offset, 0 <= offset < length -> unconstrained g (start + offset)) ->
    sound p g (set_ram (overwrite (ram h) start length content) h).
  Proof.
    intros harmless. apply sound_after_write; trivial. intros address. unfold overwrite.
    split_if; [right | now left]. replace address with (start + (address - start)) by lia.
    apply harmless. lia.
  Qed.

  Lemma log_sound d pieces absorbed :
    (forall new, pieces = Some new ->
       absorbed = flat_map (render (ram h)) new /\
       (forall frame, In (Frame frame) new -> owner_in g frame = Private d) /\
       (forall cpu v, context_in g cpu <> Vcpu d v)) ->
    sound p (note_log d pieces g) (set_measured d absorbed h).
  Proof.
    intros described. unchanged_clauses true_before. expose_hardware. expose_ledger. unfold update.
    intros other. split_if; [unpack; exact described | apply (sound_log _ _ _ true_before)].
  Qed.

  Lemma piece_sound d part : (forall frame, part = Frame frame -> owner_in g frame = Private d) ->
    sound p (note_piece d part g) (set_measured d (measured h d ++ render (ram h) part) h).
  Proof.
    intros private. apply log_sound. destruct (log g d) as [old |] eqn:logged; intros ? [= <-].
    destruct (sound_log _ _ _ true_before _ _ logged) as (-> & held & idle). repeat split; trivial.
    - rewrite flat_map_app. cbn [flat_map]. now rewrite app_nil_r.
    - intros frame [listed | [last | []]]%in_app_or; auto.
  Qed.

  Lemma registers_sound d v claim file : (forall claimed, claim = Some claimed -> file = claimed) ->
    sound p (note_registers d v claim g) (set_saved (Vcpu d v) file h).
  Proof.
    intros claimed. unchanged_clauses true_before. expose_hardware. expose_ledger.
    intros d' v'. cbn [same_context]. unfold update2. split_if; [exact claimed | apply true_before].
  Qed.

  Lemma switch_sound cpu next :
    match next with
    | OsOn own => own = cpu
    | Vcpu d _ => 0 <= d < domain_count /\ log g d = None
    end ->
    (forall other, context_in g other <> next) ->
    (forall d v, context_in g cpu = Vcpu d v -> known g d v = None) ->
    sound p (note_context cpu next g) (switch cpu (control_for p next) h).
  Proof.
    intros valid vacant unknown.
    unchanged_clauses true_before; expose_hardware; expose_ledger; unfold update.
    - intros other. split_if; [reflexivity | apply true_before].
    - intros other.
      split_if; [unpack; now destruct next | apply (sound_contexts _ _ _ true_before)].
    - intros one other. split_goal_ifs; intros same; try lia.
      + now destruct (vacant other).
      + now destruct (vacant one).
      + now apply (sound_exclusive _ _ _ true_before).
    - intros d v file claimed. rewrite (context_on_sound p g h true_before).
      destruct (same_context_spec (Vcpu d v) (context_in g cpu)) as [leaving |];
        [| now apply true_before].
      rewrite unknown in claimed; easy.
    - intros d pieces logged.
      destruct (sound_log _ _ _ true_before _ _ logged) as (same & held & idle).
      repeat split; trivial. intros other v. split_if; [| apply idle]. intros ->.
      intuition congruence.
  Qed.

  Lemma os_context_vacant cpu d v :
    context_in g cpu = Vcpu d v -> forall other, context_in g other <> OsOn cpu.
  Proof.
    intros visiting other in_os. pose proof (sound_contexts _ _ _ true_before other) as own.
    rewrite in_os in own. congruence.
  Qed.
End Effects.

Theorem sound_after_effect p s c who g h rest e g' answer :
  accepted p -> sound p g h -> allowed p s c who g rest e g' ->
  sound p g' (perform_effect p (call_cpu c) answer e h).
Proof.
  intros ok true_before rule.
  destruct rule
    as [| | | | d ? ? ? _ unzeroed placed | d ? ? ? _ unzeroed unlogged placed | | | | | |
                   | d v domains in_os vacant | d v ? ? ? ? visiting unknown _ |
                   | d ? ? ? _ unzeroed unlogged _ placed |].
  - eapply transfer_sound; eassumption.
  - eapply map_sound; eassumption.
  - now apply flush_sound.
  - eapply zero_sound; eassumption.
  - apply overwrite_sound; trivial. intros offset [owned _]%placed. repeat split; congruence.
  - apply overwrite_sound; trivial. intros offset [owned _]%placed. repeat split; congruence.
  - apply log_sound; [exact true_before |]. now intros ? [= <-].
  - now apply (piece_sound p g h true_before _ (Word _)).
  - cbn [perform_effect]. rewrite <- render_frame. apply piece_sound; [exact true_before |].
    now intros ? [= <-].
  - apply registers_sound; congruence.
  - apply registers_sound; congruence.
  - apply registers_sound; congruence.
  - (* Enter: forget the log, then switch. *)
    assert (forgotten : sound p (note_log d None g) h).
    { unchanged_clauses true_before. expose_ledger. unfold update. intros other.
      split_if; [discriminate | apply (sound_log _ _ _ true_before)]. }
    apply (switch_sound p _ h forgotten (call_cpu c) (Vcpu d v)); expose_ledger; trivial.
    + now rewrite update_same.
    + congruence.
  - (* Leave *)
    assert (switched : sound p (note_context (call_cpu c) (OsOn (call_cpu c)) g)
                         (switch (call_cpu c) (control_for p (OsOn (call_cpu c))) h)).
    { apply switch_sound; trivial; [eapply os_context_vacant; eassumption | congruence]. }
    unchanged_clauses switched.
  - unchanged_clauses true_before.
  - apply overwrite_sound; trivial. intros offset owned%placed. repeat split; congruence.
  - apply registers_sound; congruence.
Qed.

Lemma sound_when_settled p g h s : accepted p -> invariant p s ->
  sound p g h -> settles p g s -> sound p (ledger_of p s) h.
Proof.
  intros ok holds true_before [owners mappings caches contexts files logs].
  constructor; expose_ledger; try setoid_rewrite <- contexts; try setoid_rewrite <- owners;
    try apply true_before.
  - eapply tables_hold_extensional; [exact mappings | apply true_before].
  - now apply mapping_in_range.
  - intros space frame [(page & _ & found) | []]. rewrite owners.
    exact (mapping_is_usable p s ok holds _ _ _ found).
  - intros a entry [(frame & valid & found & place) | []%caches]%(sound_tlb _ _ _ true_before).
    left. exists frame. cbn. now rewrite <- mappings.
  - discriminate.
  - intros cpu. rewrite <- contexts. apply true_before.
  - intros d v file claimed%files. now apply true_before.
  - intros d pieces logged%logs. now apply (sound_log _ _ _ true_before).
Qed.
