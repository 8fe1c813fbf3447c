(** Secrecy for sandboxes and for the OS: noninterference, and what the ledger's rules say of the
    words and bytes that cross. *)

From Amphibox.Proofs Require Export Security.Noninterference.

Section Parties.
  Context {tables : Type} (sys : system tables) (stands_for : tables -> state -> Prop).
  Hypothesis correct : implements sys stands_for.
  Local Notation p := (platform_of sys).

  Lemma only_domain d who : only (TheDomain d) who = true -> who = TheDomain d.
  Proof. destruct who; cbn; [discriminate | now intros ->%Z.eqb_eq]. Qed.

  Lemma domains_let_out_what_they_name d :
    every_effect_for sys (TheDomain d) (fun m c => domain_lets_out (book m) c d).
  Proof.
    intros m k e reached held calling next.
    destruct (next_effect_allowed sys _ correct m e reached next)
      as (k' & g & rest & g' & held' & _ & rule).
    replace k' with k in rule by congruence. rewrite calling in rule.
    destruct rule as [| | | | ? ? ? ? [[= <-] named] _ placed | ? ? ? ? [[=] _] | | | | | | | |
                     | ? ? ? ? [[= <-] named] placed | |]; cbn [domain_lets_out map_page]; trivial;
      (split; [exact named | now intros offset inside%placed]).
  Qed.

  Lemma os_lets_out_what_it_names : every_effect_for sys TheOs (fun m => os_lets_out (hw m)).
  Proof.
    intros m k e reached held calling next.
    destruct (next_effect_allowed sys _ correct m e reached next)
      as (k' & g & rest & g' & held' & true_now & rule).
    replace k' with k in rule by congruence. rewrite calling in rule.
    destruct rule as [| | | | ? ? ? ? [[=] _] | ? ? ? ? (_ & named & ->) _ _ placed | | | | | | | |
                     | ? ? ? ? [[=] _] | |]; cbn [os_lets_out map_page]; trivial.
    split; [exact named |]. intros offset inside%placed. now rewrite (sound_owners _ _ _ true_now).
  Qed.

  Lemma sandboxes_share_no_frame m act d address byte : reachable sys m -> step sys m act <> None ->
    is_jail (book m) d = false ->
    observe (only (TheDomain d)) m act <> Some (SharedWrite address byte).
  Proof.
    intros [g [_ true_now loans _]]%(reachable_healthy sys _ correct) possible sandbox
      (a & entry & register & -> & acting%only_domain & visible & -> & _)%observation_cases.
    cbn [step make_move] in possible. destruct (hits (hw m) a entry) eqn:hit; [| now split_if].
    apply (hit_is_usable p g _ true_now) in hit. rewrite acting in hit.
    unfold hidden_address, owner_at in *. rewrite (sound_owners _ _ _ true_now) in visible.
    destruct (owner_in g _) as [| | | | | other | other] eqn:owner; try easy; cbn in hit, visible.
    - injection hit as ->. lia.
    - apply loans in owner. intuition congruence.
  Qed.

  (** A free domain has no frame, no CPU, no cached translation, and blank registers. *)
  Lemma nothing_left m d : reachable sys m -> lock m = None -> in_phase (book m) d Free = true ->
    (forall frame, owners (hw m) frame <> Private d) /\
    (forall a, actor_of (hw m) a <> TheDomain d) /\
    (forall a entry, actor_of_space (tag entry) = TheDomain d -> tlb (hw m) a entry = false) /\
    (forall v, saved (hw m) (Vcpu d v) = blank) /\ measured (hw m) d = [].
  Proof.
    intros reached unlocked free.
    destruct (idle_machine sys _ correct m reached unlocked) as (holds & true_now & _).
    assert (frameless : forall frame, owner_of (book m) frame <> Private d /\
      owner_of (book m) frame <> Lent d).
    { split; intros held; destruct (held_frame_kind p _ holds frame d); auto; congruence. }
    repeat split.
    - intros frame. rewrite (sound_owners _ _ _ true_now). apply frameless.
    - intros [cpu |]; [| discriminate]. cbn [actor_of]. rewrite (context_on_sound _ _ _ true_now).
      pose proof (unvisited p _ holds d ltac:(expose; lia) cpu) as vacant.
      cbn [context_in ledger_of].
      destruct (context_by _ _) as [| other v]; [discriminate |]. intros [= ->].
      now apply (vacant v).
    - intros a entry tagged. apply not_true_iff_false.
      intros usable%(cached_reaches p _ _ true_now)%(sound_reach _ _ _ true_now).
      rewrite tagged in usable. cbn [owner_in ledger_of] in usable.
      specialize (frameless (frame_of (host entry))).
      destruct (owner_of _ _); cbn in usable; intuition congruence.
    - intros v. apply (sound_known _ _ _ true_now). cbn. unfold known_of. now rewrite free.
    - apply (sound_log _ _ _ true_now d []). cbn. unfold log_of. now rewrite free.
  Qed.

  Lemma destruction_forgets m1 m2 d : reachable sys m1 -> reachable sys m2 ->
    alike (only (TheDomain d)) m1 m2 -> lock m1 = None -> in_phase (book m1) d Free = true ->
    alike nobody m1 m2.
  Proof.
    intros reached1 reached2 similar unlocked free.
    destruct (nothing_left m1 d) as (frameless & idle & uncached1 & blank1 & unmeasured1); trivial.
    destruct (nothing_left m2 d) as (_ & _ & uncached2 & blank2 & unmeasured2);
      [exact reached2 | now rewrite <- (same_lock _ _ _ similar)
          | now rewrite <- (same_book _ _ _ similar) |].
    constructor; try solve [destruct similar; assumption].
    - intros address _. apply similar. unfold hidden_address.
      specialize (frameless (frame_of address)).
      destruct (owners (hw m1) _); trivial. apply Z.eqb_neq. congruence.
    - intros a _. apply similar, not_true_iff_false. intros acting%only_domain.
      exact (idle a acting).
    - intros c _. destruct (only (TheDomain d) (actor_of_context c)) eqn:secret;
        [| now apply similar].
      apply only_domain in secret. destruct c; [discriminate |]. injection secret as ->. congruence.
    - intros a entry _.
      destruct (only (TheDomain d) (actor_of_space (tag entry))) eqn:secret; [| now apply similar].
      apply only_domain in secret. now rewrite uncached1, uncached2.
    - intros other _.
      destruct (only (TheDomain d) (TheDomain other)) eqn:secret; [| now apply similar].
      apply only_domain in secret. congruence.
  Qed.

  Theorem sandboxes_are_secret : keeps_sandboxes_secret sys.
  Proof.
    intros d. split; [| split; [| split]].
    - exact (noninterference sys _ correct _).
    - apply domains_let_out_what_they_name.
    - intros *. apply sandboxes_share_no_frame.
    - intros *. apply destruction_forgets.
  Qed.

  Theorem os_is_secret : keeps_os_secret sys.
  Proof.
    split; [intros d; exact (noninterference sys _ correct _) | exact os_lets_out_what_it_names].
  Qed.
End Parties.
