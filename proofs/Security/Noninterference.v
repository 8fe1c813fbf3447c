(** The theorem about two runs. Unobserved steps are absorbed on either side, and equal
    observations are matched one by one, for any choice of who is hidden. *)

From Amphibox.Proofs Require Export Security.Unwinding Security.Healthy.

Section Noninterference.
  Context {tables : Type} (sys : system tables) (stands_for : tables -> state -> Prop).
  Hypothesis correct : implements sys stands_for.
  Variable hidden : actor -> bool.
  Local Notation p := (platform_of sys).
  Let ok := platform_accepted _ _ correct.

  Lemma alike_sym (m1 m2 : machine tables) : alike hidden m1 m2 -> alike hidden m2 m1.
  Proof. rewrite !alike_split. intuition auto using alike_hardware_sym. Qed.

  Lemma alike_trans (m1 m2 m3 : machine tables) :
    alike hidden m1 m2 -> alike hidden m2 m3 -> alike hidden m1 m3.
  Proof. rewrite !alike_split. intuition (congruence || eauto using alike_hardware_trans). Qed.

  Lemma unobserved_step m act m' :
    reachable sys m -> step sys m act = Some m' -> observe hidden m act = None -> alike hidden m m'.
  Proof.
    intros reached stepped.
    destruct (reachable_transition sys _ correct _ _ _ reached stepped)
      as (g & _ & true_before & how).
    destruct how as [a what h' move | a entry | | | answer k e rest g' held effects | |];
      cbn [observe]; try discriminate.
    - destruct (hidden (actor_of (hw m) a)) eqn:secret; [| discriminate]. intros unseen.
      apply alike_split. repeat (split; [reflexivity |]).
      eapply hidden_move_unseen; try eassumption. intros entry register ->. now split_if.
    - split_if; [| discriminate]. intros _. apply alike_split. repeat (split; [reflexivity |]).
      now apply hidden_caching_unseen.
    - now split_if.
    - unfold next_effect. now rewrite held, effects.
  Qed.

  Lemma observation_cases (m : machine tables) act seen : observe hidden m act = Some seen ->
    match seen with
    | Open same => act = same
    | Called c by_force => exists cpu cause,
        act = Trap cpu cause /\ hidden (actor_of (hw m) (Cpu cpu)) = true /\
        c = trap_call (hw m) cpu cause /\ by_force = negb (is_none cause)
    | Continued crossed => exists answer k e,
        act = Continue answer /\ lock m = Some k /\ hd_error (remaining k) = Some e /\
        crossed = crossing hidden (hw m) (caller k) answer e
    | SharedWrite address byte => exists a entry register,
        act = Move a (Write entry register) /\
        hidden (actor_of (hw m) a) = true /\ hidden_address hidden (hw m) address = false /\
        address = host entry /\ byte = live (hw m) a register mod 256
    end.
  Proof.
    destruct act as [a [] | | | | answer | |]; cbn [observe]; repeat split_if;
      try solve [intros [= <-]; eauto 10].
    unfold next_effect. destruct (lock m) as [k |]; [| discriminate].
    destruct (hd_error _) eqn:first; intros [= <-]. eauto 10.
  Qed.

  Section Pair.
    Variables m1 m2 : machine tables.
    Hypotheses (reached1 : reachable sys m1) (reached2 : reachable sys m2).
    Hypothesis similar : alike hidden m1 m2.

    Let similar_hardware : alike_hardware hidden (hw m1) (hw m2).
    Proof. now apply alike_split. Qed.

    Ltac same_software :=
      apply alike_split; do 3 (split; [cbn; first [reflexivity | apply similar] |]).

    (** Two traps that make the same call, where the status may land in a hidden register. *)
    Lemma trap_matches cpu cause1 cause2 m1' :
      trap_call (hw m1) cpu cause1 = trap_call (hw m2) cpu cause2 ->
      is_none cause1 = is_none cause2 ->
      step sys m1 (Trap cpu cause1) = Some m1' ->
      exists m2', step sys m2 (Trap cpu cause2) = Some m2' /\ alike hidden m1' m2'.
    Proof.
      intros same_call same_cause. cbn [step].
      rewrite <- (same_lock _ _ _ similar), <- (same_data _ _ _ similar), <- same_call,
        <- same_cause, (alike_actors _ _ _ _ similar_hardware).
      destruct (lock m1); [discriminate |].
      destruct (is_cpu cpu); [| discriminate].
      destruct (respond sys (data m1) _) as [[[status data'] effects] |]; intros [= <-].
      eexists. split; [reflexivity |]. same_software.
      destruct cause1, cause2; try discriminate; [exact similar_hardware |].
      apply alike_set_live; [exact similar_hardware |]. now intros ->%(same_live _ _ _ similar).
    Qed.

    Lemma open_step_matches act m1' :
      observe hidden m1 act = Some (Open act) -> step sys m1 act = Some m1' ->
      exists m2', step sys m2 act = Some m2' /\ alike hidden m1' m2'.
    Proof.
      destruct (reachable_healthy sys _ correct m1 reached1) as [g1 [_ true1 _ _]].
      destruct (reachable_healthy sys _ correct m2 reached2) as [g2 [_ true2 _ _]].
      destruct act as [a what | a entry | duration | cpu cause | answer | first |]; cbn [observe].
      4: { destruct (hidden _) eqn:visible; [discriminate |]. intros _.
             apply trap_matches; [| reflexivity].
           unfold trap_call.
           now rewrite (same_live _ _ _ similar _ visible), (same_clock _ _ _ similar). }
      all: cbn [step]; rewrite <- ?(same_lock _ _ _ similar), <- ?(same_book _ _ _ similar),
             <- ?(same_clock _ _ _ similar), ?(has_iommu _ _ correct).
      - destruct (hidden _) eqn:visible; [destruct what; try split_if; discriminate |]. intros _.
        split_if; [| discriminate].
        destruct (make_move _ _ _ _ (hw m1)) as [h1' |] eqn:move; intros [= <-].
        eapply (visible_move_matches p hidden ok g1 g2) in move as (h2' & -> & after);
          try eassumption.
        eexists. split; [reflexivity |]. now same_software.
      - intros _ [= <-]. eexists. split; [reflexivity |]. same_software. now apply alike_set_cached.
      - intros _ [= <-]. eexists. split; [reflexivity |]. same_software. now apply alike_set_clock.
      - now destruct (lock m1), (next_effect m1).
      - intros _. destruct (lock m1) as [k |]; [| discriminate].
        destruct (remaining k) as [| [] rest]; try discriminate. split_if; intros [= <-].
        eexists. split; [reflexivity |]. now same_software.
      - intros _. destruct (lock m1) as [k |]; [| discriminate].
        destruct (remaining k); intros [= <-].
        eexists. split; [reflexivity |]. now same_software.
    Qed.

    Lemma continue_matches answer1 answer2 k e m1' m2' :
      lock m1 = Some k -> hd_error (remaining k) = Some e ->
      crossing hidden (hw m1) (caller k) answer1 e = crossing hidden (hw m2) (caller k) answer2 e ->
      step sys m1 (Continue answer1) = Some m1' -> step sys m2 (Continue answer2) = Some m2' ->
      alike hidden m1' m2'.
    Proof.
      intros held first crossed.
      destruct (reachable_healthy sys _ correct m1 reached1) as [g1 [_ true1 _ locked1]].
      destruct (reachable_healthy sys _ correct m2 reached2) as [g2 [_ true2 _ locked2]].
      cbn [step]. rewrite <- (same_lock _ _ _ similar), <- ?(same_book _ _ _ similar), held in *.
      destruct (remaining k) as [| ? rest]; [discriminate | injection first as ->].
      destruct locked1 as (_ & _ & _ & g1' & rule1 & _), locked2 as (_ & _ & _ & g2' & rule2 & _).
      intros [= <-] [= <-]. same_software. eapply effect_matches; eassumption.
    Qed.

    Lemma observed_steps_match act1 act2 seen m1' m2' :
      observe hidden m1 act1 = Some seen -> observe hidden m2 act2 = Some seen ->
      step sys m1 act1 = Some m1' -> step sys m2 act2 = Some m2' -> alike hidden m1' m2'.
    Proof.
      intros observed how2%observation_cases. pose proof (observation_cases _ _ _ observed) as how1.
      destruct seen as [act | c by_force | crossed | address byte].
      - subst. intros (m' & -> & after)%open_step_matches; congruence.
      - destruct how1 as (cpu & cause1 & -> & _ & -> & ->).
        destruct how2 as (cpu2 & cause2 & -> & _ & same_call & same_cause).
        assert (cpu2 = cpu) as ->
          by (apply (f_equal call_cpu) in same_call; now destruct cause1, cause2).
        intros (m' & -> & after)%(trap_matches cpu cause1 cause2); [congruence | exact same_call |].
        now destruct cause1, cause2.
      - destruct how1 as (answer1 & k & e & -> & held & first & ->).
        destruct how2 as (answer2 & k2 & e2 & -> & held2 & first2 & crossed).
        rewrite <- (same_lock _ _ _ similar) in held2.
        assert (k2 = k) as -> by congruence. assert (e2 = e) as -> by congruence.
        now apply (continue_matches _ _ k e).
      - destruct how1 as (a1 & entry1 & register1 & -> & _ & _ & -> & ->).
        destruct how2 as (a2 & entry2 & register2 & -> & _ & _ & same_address & same_byte).
        cbn [step make_move]. rewrite <- same_address, <- same_byte.
        repeat split_if; intros [= <-] [= <-]. same_software. now apply alike_write.
    Qed.
  End Pair.

  Lemma runs_match acts1 : forall acts2 m1 m2 m1' m2',
    reachable sys m1 -> reachable sys m2 -> alike hidden m1 m2 ->
    steps sys m1 acts1 = Some m1' -> steps sys m2 acts2 = Some m2' ->
    observations sys hidden m1 acts1 = observations sys hidden m2 acts2 -> alike hidden m1' m2'.
  Proof.
    induction acts1 as [| act1 acts1 shorter1]; induction acts2 as [| act2 acts2 shorter2];
      intros m1 m2 m1' m2' reached1 reached2 similar run1 run2 same.
    - cbn in run1, run2. congruence.
    - cbn [steps observations] in run2, same.
      destruct (step sys m2 act2) as [next |] eqn:stepped; [| discriminate].
      destruct (observe hidden m2 act2) eqn:seen; [discriminate |].
      apply (shorter2 m1 next); eauto using reachable_step, alike_trans, unobserved_step.
    - cbn [steps observations] in run1, same.
      destruct (step sys m1 act1) as [next |] eqn:stepped; [| discriminate].
      destruct (observe hidden m1 act1) eqn:seen; [discriminate |].
      apply (shorter1 [] next m2);
        eauto using reachable_step, alike_trans, alike_sym, unobserved_step.
    - pose proof run1 as rest1. pose proof run2 as rest2. cbn [steps] in rest1, rest2.
      destruct (step sys m1 act1) as [next1 |] eqn:stepped1; [| discriminate].
      destruct (step sys m2 act2) as [next2 |] eqn:stepped2; [| discriminate].
      destruct (observe hidden m1 act1) as [seen1 |] eqn:observed1.
      2: { apply (shorter1 (act2 :: acts2) next1 m2);
               eauto using reachable_step, alike_trans, alike_sym, unobserved_step.
           rewrite <- same. cbn [observations]. now rewrite observed1, stepped1. }
      destruct (observe hidden m2 act2) as [seen2 |] eqn:observed2.
      2: { apply (shorter2 m1 next2); eauto using reachable_step, alike_trans, unobserved_step.
           rewrite same. cbn [observations]. now rewrite observed2, stepped2. }
      cbn [observations] in same. rewrite observed1, observed2, stepped1, stepped2 in same.
      injection same as <- same.
      apply (shorter1 acts2 next1 next2 m1' m2' (reachable_step _ _ _ _ reached1 stepped1)
               (reachable_step _ _ _ _ reached2 stepped2)); [| assumption..].
      exact (observed_steps_match m1 m2 reached1 reached2 similar _ _ _ _ _ observed1 observed2
          stepped1 stepped2).
  Qed.

  Theorem noninterference : reveals_only_observations sys hidden.
  Proof.
    intros m1 m2 reached1 reached2 similar. split; [intros *; now apply runs_match |].
    intros act observed possible. destruct (step sys m1 act) as [m1' |] eqn:stepped; [| easy].
    destruct (open_step_matches m1 m2 reached1 reached2 similar act m1' observed stepped)
      as (m2' & -> & _).
    discriminate.
  Qed.
End Noninterference.
