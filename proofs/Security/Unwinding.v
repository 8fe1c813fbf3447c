(** The single-step facts behind the two-run theorems. A hidden actor's unobserved move changes
    nothing in view; a move in view, or an effect, does the same to two machines that are alike. *)

From Amphibox.Proofs Require Export Security.Alike.

Section Unwinding.
  Variables (p : platform) (hidden : actor -> bool).
  Hypothesis ok : accepted p.

  Lemma hidden_caching_unseen h a entry present : hidden (actor_of_space (tag entry)) = true ->
    alike_hardware hidden h (set_cached a entry present h).
  Proof.
    intros secret. constructor; trivial. intros b other visible. expose_hardware.
    split_if; [| reflexivity]. unpack. replace other with entry in visible; [congruence |].
    symmetry. now apply same_cached_equal.
  Qed.

  Lemma hidden_move_unseen g h a what h' : sound p g h -> hidden (actor_of h a) = true ->
    (forall entry register, what = Write entry register ->
      hidden_address hidden h (host entry) = true) ->
    make_move p true a what h = Some h' -> alike_hardware hidden h h'.
  Proof.
    intros true_before secret private [file | entry tagged _
        | entry register writing _]%(move_cases p g h ok true_before).
    - constructor; trivial. intros b visible. expose_hardware.
      destruct (same_agent_spec b a); congruence.
    - apply hidden_caching_unseen. destruct (actor_of_tag p g h true_before a). congruence.
    - constructor; trivial. intros address visible. expose_hardware. unfold update.
      apply private in writing. split_if; unpack; congruence.
  Qed.

  Section Pair.
    Variables (g1 g2 : ledger) (h1 h2 : hardware).
    Hypotheses (true1 : sound p g1 h1) (true2 : sound p g2 h2).
    Hypothesis similar : alike_hardware hidden h1 h2.

    Lemma visible_address address who :
      may_use (owner_at g1 address) who -> hidden who = false ->
      hidden_address hidden h1 address = false.
    Proof. unfold hidden_address. rewrite (sound_owners _ _ _ true1). apply usable_is_visible. Qed.

    (** The tables are in the hypervisor's frames, which are the same in both. *)
    Lemma alike_targets space address : 0 <= space < space_count ->
      target_of (mapped g2) space address = target_of (mapped g1) space address.
    Proof.
      intros spaces. assert (held : tables_hold p (ram h2) (table_word p (mapped g1))).
      { eapply tables_hold_preserved; [exact ok | | apply true1].
        intros other inside%(sound_hypervisor _ _ _ true1). symmetry. apply similar.
        unfold hidden_address. rewrite (sound_owners _ _ _ true1). unfold owner_at in inside.
        now rewrite inside. }
      pose proof (translate_sound p g2 h2 ok true2 space address spaces) as same.
      unfold translate in same.
      rewrite (walk_correct p _ (mapped g1)) in same by (trivial; apply true1).
      destruct (target_of (mapped g1) _ _), (target_of (mapped g2) _ _); try easy.
      apply (f_equal (option_map frame_of)) in same. cbn [option_map host_address] in same.
      now rewrite !frame_of_physical in same.
    Qed.

    Lemma alike_hits a entry : hidden (actor_of h1 a) = false -> hits h2 a entry = hits h1 a entry.
    Proof.
      intros visible. unfold hits. rewrite (alike_tags _ _ _ a similar).
      destruct (tag entry =? tag_of h1 a) eqn:tagged; [| now rewrite !andb_false_r].
      rewrite (alike_tlb _ _ _ similar); [reflexivity |].
      destruct (actor_of_tag p g1 h1 true1 a). apply Z.eqb_eq in tagged. congruence.
    Qed.

    Lemma visible_move_matches a what h1' : hidden (actor_of h1 a) = false ->
      make_move p true a what h1 = Some h1' ->
      exists h2', make_move p true a what h2 = Some h2' /\ alike_hardware hidden h1' h2'.
    Proof.
      intros visible. destruct what as [| | address dirty | entry register | entry register].
      3: { rewrite (fill_sound p g1), (fill_sound p g2) by assumption. unfold filled.
           rewrite (alike_tags _ _ _ a similar), alike_targets
             by apply (actor_of_tag p g1 h1 true1).
           destruct (target_of _ _ _); intros [= <-]. eexists. split; [reflexivity |].
           now apply alike_set_cached. }
      all: cbn [make_move];
        rewrite <- (alike_live _ _ _ similar a visible), <- ?(alike_clock _ _ _ similar),
             ?alike_hits by exact visible.
      all: try split_if; intros [= <-]; eexists; (split; [reflexivity |]).
      - now apply alike_set_live.
      - now apply alike_set_live.
      - apply alike_set_live; trivial. intros _. f_equal. apply similar. unpack.
        eapply visible_address; [apply (hit_is_usable p g1 h1 true1); eassumption | exact visible].
      - now apply alike_write.
    Qed.

    Variables (s : state) (c : call) (who : actor) (rest : list effect).

    Lemma transfer_matches frame new answer1 answer2 :
      may_transfer s c who g1 rest frame new -> may_transfer s c who g2 rest frame new ->
      crossing hidden h1 who answer1 (SetOwner frame new)
        = crossing hidden h2 who answer2 (SetOwner frame new) ->
      alike_hardware hidden (record_owner frame new h1) (record_owner frame new h2).
    Proof.
      unfold may_transfer. cbn [crossing].
      rewrite <- (sound_owners _ _ _ true1), <- (sound_owners _ _ _ true2),
        <- (alike_owners _ _ _ similar).
      intros permitted1 permitted2 crossed. apply alike_record_owner; [exact similar |].
      intros secret visible address inside.
      destruct (owners h1 frame); try contradiction; cbn [hidden_owner] in secret.
      - (* The OS gives it away, and its content is observed. *)
        rewrite secret, visible in crossed. cbn [andb negb only_if] in crossed.
        unfold frame_content in crossed. rewrite bytes_at_equal in crossed.
        replace address with (frame * frame_size + address mod frame_size)
          by (unfold frame_of in *; lia).
        apply crossed. lia.
      - (* A sandbox gives it back, zeroed in both runs. *)
        destruct new; try contradiction.
        destruct permitted1 as [[zero1 _]%(sound_zeroed _ _ _ true1) _].
        destruct permitted2 as [[zero2 _]%(sound_zeroed _ _ _ true2) _]. now rewrite zero1, zero2.
      - destruct new; try contradiction. cbn in visible. now rewrite visible in secret.
    Qed.

    (** A copy from the caller's frames to frames of one owner. *)
    Lemma copy_matches destination source length receiver answer1 answer2 :
      (forall offset, 0 <= offset < length ->
         owner_at g1 (destination + offset) = receiver /\
         may_use (owner_at g1 (source + offset)) who) ->
      crossing hidden h1 who answer1 (Copy destination source length)
      = crossing hidden h2 who answer2 (Copy destination source length) ->
      alike_hardware hidden
        (perform_effect p (call_cpu c) answer1 (Copy destination source length) h1)
                            (perform_effect p (call_cpu c) answer2
                                (Copy destination source length) h2).
    Proof.
      cbn [crossing]. rewrite (alike_addresses _ _ _ _ similar). intros placed crossed.
      apply alike_overwrite; [exact similar |]. intros offset inside visible.
      destruct (hidden who) eqn:secret.
      - replace (hidden_address hidden h1 destination) with false in crossed.
        + now apply (proj1 (bytes_at_equal _ _ _ _ _) crossed).
        + rewrite <- visible. unfold hidden_address, owner_at in *.
          rewrite !(sound_owners _ _ _ true1).
          destruct (placed offset inside) as [-> _]. destruct (placed 0) as [<- _]; [lia |].
          now rewrite Z.add_0_r.
      - apply similar. eapply visible_address; [now apply placed | exact secret].
    Qed.

    Lemma effect_matches e g1' g2' answer1 answer2 :
      allowed p s c who g1 rest e g1' -> allowed p s c who g2 rest e g2' ->
      crossing hidden h1 who answer1 e = crossing hidden h2 who answer2 e ->
      alike_hardware hidden (perform_effect p (call_cpu c) answer1 e h1)
        (perform_effect p (call_cpu c) answer2 e h2).
    Proof.
      intros rule1 rule2 crossed.
      destruct rule1 as [frame new permitted | | | | d ? ? ? [calling _] _ placed
                        | d ? ? ? [calling _] _ _ placed
                        | | | d frame _ private | | | |
                          | | d channel address length [calling _] placed
                        | d ? ? ? calling _ _ _ placed |].
      - eapply transfer_matches; [exact permitted | now inversion rule2 | exact crossed].
      - now apply alike_overwrite.
      - now apply alike_flush.
      - now apply alike_overwrite.
      - eapply copy_matches; [| exact crossed]. intros offset (-> & _ & -> & _)%placed. now split.
      - eapply copy_matches; [| exact crossed]. intros offset (-> & _ & -> & _)%placed. now split.
      - now apply alike_set_measured.
      - apply alike_set_measured; [exact similar |]. now intros ->%(alike_measured _ _ _ similar).
      - (* A frame that is measured for a domain in view is in view. *)
        apply alike_set_measured; [exact similar |]. intros visible.
        rewrite (alike_measured _ _ _ similar d visible). apply f_equal, frame_content_equal.
        intros address <-. apply similar.
        apply (visible_address _ (TheDomain d)); [| exact visible].
        unfold owner_at. now rewrite private.
      - now apply alike_set_saved.
      - now apply alike_set_saved.
      - apply alike_set_saved; [exact similar |]. now intros ->%(alike_saved _ _ _ similar).
      - now apply alike_switch.
      - apply alike_set_live; [now apply alike_switch |]. unfold actor_of, context_on.
        expose_hardware.
        rewrite update_same. intros visible.
        now rewrite (alike_saved _ _ _ similar (OsOn _) visible).
      - cbn [perform_effect]. rewrite (alike_sent _ _ _ similar).
        replace (bytes_at (ram h2) address length) with (bytes_at (ram h1) address length);
          [now apply alike_set_sent |].
        cbn [crossing] in crossed. destruct (hidden who) eqn:secret; [exact crossed |].
        apply bytes_at_equal. intros offset [private _]%placed. apply similar.
        apply (visible_address _ who); [now rewrite private | exact secret].
      - apply alike_overwrite; [exact similar |]. intros offset inside.
        unfold hidden_address, owner_at in *.
        rewrite (sound_owners _ _ _ true1), placed by exact inside. cbn [hidden_owner].
        rewrite <- calling.
        intros visible. cbn [crossing] in crossed. rewrite visible in crossed.
        now apply (proj1 (bytes_at_equal _ _ _ _ _) crossed).
      - apply alike_set_saved; [exact similar |]. now intros ->%(alike_saved _ _ _ similar).
    Qed.
  End Pair.
End Unwinding.
