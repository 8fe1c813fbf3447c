(** The measurement binds a domain's start. Its bytes parse in one way only: words and frames
    have fixed lengths, and a word says whether a frame or the end follows. The ledger says that
    the frames still hold what was hashed. *)

From Amphibox.Spec Require Export Security.Measurement.
From Amphibox.Proofs Require Export Security.Healthy.

Lemma equal_prefixes {A} (first1 first2 rest1 rest2 : list A) :
  length first1 = length first2 -> first1 ++ rest1 = first2 ++ rest2 -> first1 = first2 /\
  rest1 = rest2.
Proof.
  revert first2. induction first1 as [| x first1 shorter]; intros [| y first2] [=]; [easy |].
  intros [= -> [-> ->]%shorter]; easy.
Qed.

Definition same_content (ram1 ram2 : bytes) (frame1 frame2 : Z) : Prop :=
  forall address, ram1 (physical frame1 address) = ram2 (physical frame2 address).

Section Parsing.
  Variables ram1 ram2 : bytes.

  Definition same_bytes (one two : list piece) : Prop :=
    flat_map (render ram1) one = flat_map (render ram2) two.

  Lemma parse_word word1 word2 rest1 rest2 :
    same_bytes (Word word1 :: rest1) (Word word2 :: rest2) -> is_word word1 -> is_word word2 ->
    word1 = word2 /\ same_bytes rest1 rest2.
  Proof.
    unfold same_bytes. cbn [flat_map render].
    intros [same rest]%equal_prefixes; [| now rewrite !bytes_at_length].
    intros read1%word_of_word_bytes read2%word_of_word_bytes. split; [congruence | exact rest].
  Qed.

  Lemma parse_frame frame1 frame2 rest1 rest2 :
    same_bytes (Frame frame1 :: rest1) (Frame frame2 :: rest2) ->
    same_content ram1 ram2 frame1 frame2 /\ same_bytes rest1 rest2.
  Proof.
    unfold same_bytes. cbn [flat_map]. rewrite !render_frame. unfold frame_content.
    intros [same rest]%equal_prefixes; [| now rewrite !bytes_at_length].
    split; [| exact rest]. intros address. rewrite bytes_at_equal in same. apply same. lia.
  Qed.

  Definition same_load (one two : Z * Z) : Prop :=
    fst one = fst two /\ same_content ram1 ram2 (snd one) (snd two).

  Definition load_pieces :=
    flat_map (fun '(page, frame) => [Word record_load; Word page; Frame frame]).

  Lemma parse_loads loaded1 rest1 rest2 : forall loaded2,
    Forall (fun load => is_word (fst load)) loaded1 ->
    Forall (fun load => is_word (fst load)) loaded2 ->
    same_bytes (load_pieces loaded1 ++ Word record_launch :: rest1)
               (load_pieces loaded2 ++ Word record_launch :: rest2) ->
    Forall2 same_load loaded1 loaded2 /\ same_bytes rest1 rest2.
  Proof.
    induction loaded1 as [| [page1 frame1] loaded1 shorter];
      intros [| [page2 frame2] loaded2] words1 words2;
      cbn [load_pieces flat_map app]; intros [same_record same]%parse_word;
      try (unfold is_word; lia); [now split |].
    apply Forall_cons_iff in words1 as [word1 words1], words2 as [word2 words2].
    apply parse_word in same as [same_page [same_frame same]%parse_frame]; trivial.
    destruct (shorter loaded2 words1 words2 same). split; [now constructor | assumption].
  Qed.
End Parsing.

Lemma related_member {A B} (related : A -> B -> Prop) one two : Forall2 related one two ->
  (forall x, In x one -> exists y, In y two /\ related x y) /\
  (forall y, In y two -> exists x, In x one /\ related x y).
Proof.
  induction 1 as [| x y one two first _ [forward backward]]; [easy |].
  split; intros item [<- | listed]; cbn; eauto.
  - destruct (forward _ listed) as (? & ? & ?). eauto.
  - destruct (backward _ listed) as (? & ? & ?). eauto.
Qed.

(** What the ledger says of a domain at its start. *)
Section Start.
  Context {tables : Type} {sys : system tables} {stands_for : tables -> state -> Prop}.
  Context (correct : implements sys stands_for) {m : machine tables} {d : Z}.
  Hypotheses (reached : reachable sys m) (starting : at_start m d).
  Local Notation p := (platform_of sys).
  Local Notation record := (domain_of (book m) d).

  Let holds := proj1 (idle_machine sys _ correct m reached (proj1 starting)).
  Let true_now := proj1 (proj2 (idle_machine sys _ correct m reached (proj1 starting))).

  Lemma start_phase : phase_of record = Ready.
  Proof.
    pose proof (proj2 starting) as ready. unfold in_phase in ready. now destruct (phase_of record).
  Qed.

  Lemma start_is_fresh : has_run (book m) d = false.
  Proof. unfold has_run, in_phase. now rewrite start_phase. Qed.

  Lemma start_measured : measured (hw m) d = flat_map (render (ram (hw m))) (launch_log record).
  Proof.
    apply (sound_log _ _ _ true_now). cbn. unfold log_of, in_phase. now rewrite start_phase.
  Qed.

  Lemma start_words :
    is_word (kind_of record) /\ is_word (debug_of record) /\ is_word (entry_of record) /\
    is_word (vcpus_of record) /\ Forall (fun load => is_word (fst load)) (loaded_of record).
  Proof.
    pose proof (domain_bounds _ _ holds d). unfold is_word. repeat (split; [lia |]).
    apply Forall_forall.
    intros [page frame] [_ found]%(loaded_frames _ _ holds _ _ _ start_is_fresh).
    apply (mapped_frames_are_held _ _ holds) in found. cbn [fst]. lia.
  Qed.

  Lemma start_registers_are v file : has_registers (hw m) (Vcpu d v) file <->
    (if (v <? 0) || (vcpus_of record <=? v) then blank else start_registers v (entry_of record))
      = file.
  Proof.
    assert (resting : forall cpu, context_on (hw m) cpu <> Vcpu d v).
    { intros cpu. rewrite (context_on_sound _ _ _ true_now). apply (unvisited p _ holds).
      unfold in_phase. now rewrite start_phase. }
    replace (if _ || _ then _ else _) with (saved (hw m) (Vcpu d v)).
    - split; [intros [(cpu & []%resting & _) | [_ same]]; exact same | now right].
    - apply (sound_known _ _ _ true_now). cbn. unfold known_of, in_phase. rewrite start_phase.
      cbn [phase_code Z.eqb Pos.eqb orb]. now split_if.
  Qed.

  Lemma start_has_no_timer v : deadline (book m) d v = 0.
  Proof. exact (timers_are_sound _ _ holds _ _ start_is_fresh). Qed.

  Lemma start_has_no_request slot : request_at (book m) d slot = None.
  Proof.
    destruct (request_at _ _ _) eqn:waiting; [| reflexivity].
    apply (requests_are_sound _ _ holds) in waiting as [has_run _].
    now rewrite start_is_fresh in has_run.
  Qed.

  Lemma start_memory address byte : is_jail (book m) d = false ->
    byte_seen p m d address = Some byte <->
    exists frame, In (frame_of address, frame) (loaded_of record) /\
    ram (hw m) (physical frame address) = byte.
  Proof.
    intros sandbox.
    setoid_rewrite (fun page frame => loaded_frames _ _ holds d page frame start_is_fresh).
    assert (domains : 0 <= d < domain_count).
    { apply (domain_bounds _ _ holds). unfold in_phase. now rewrite start_phase. }
    unfold byte_seen. rewrite (translate_sound p _ _ (platform_accepted _ _ correct) true_now)
      by spaces.
    unfold target_of. cbn [mapped ledger_of]. rewrite domain_mapping by lia.
    destruct (frame_at (book m) d (frame_of address)) as [frame |] eqn:found.
    - apply (mapped_frames_are_held _ _ holds) in found as (_ & pages & _).
      replace (page_exists _ _) with true by spaces. cbn [option_map].
      split; [intros [= <-]; eauto | now intros (? & [_ [= <-]] & <-)].
    - split; [now split_if | now intros (? & [_ ?] & _)].
  Qed.
End Start.

Lemma same_option {A} (one two : option A) : (forall x, one = Some x <-> two = Some x) -> one = two.
Proof.
  intros same. destruct one, two; trivial; solve [now apply same | symmetry; now apply same].
Qed.

Theorem measurements_are_binding {tables} (sys1 sys2 : system tables) stands_for1 stands_for2 :
  implements sys1 stands_for1 -> implements sys2 stands_for2 -> measurements_bind sys1 sys2.
Proof.
  intros correct1 correct2 digest hash m1 d1 m2 d2 reached1 reached2 start1 start2. cbv zeta.
  intros equal.
  destruct (list_eq_dec Z.eq_dec (measured (hw m1) d1) (measured (hw m2) d2)) as [same | collision];
    [left | now right].
  rewrite (start_measured correct1), (start_measured correct2) in same by assumption.
  destruct (start_words correct1 reached1 start1) as (? & ? & ? & ? & ?).
  destruct (start_words correct2 reached2 start2) as (? & ? & ? & ? & ?).
  apply parse_word in same as [kinds same]; trivial.
  apply parse_word in same as [flags same]; trivial.
  apply parse_loads in same as [[forward backward]%related_member same]; trivial.
  apply parse_word in same as [entries same]; trivial.
  apply parse_word in same as [counts _]; trivial.
  unfold same_start. do 3 (split; [assumption |]). split; [| split; [| split]].
  - intros v file.
    now rewrite (start_registers_are correct1), (start_registers_are correct2), entries, counts.
  - intros v. now rewrite (start_has_no_timer correct1), (start_has_no_timer correct2).
  - intros slot. now rewrite (start_has_no_request correct1), (start_has_no_request correct2).
  - intros sandbox address. apply same_option. intros byte.
    rewrite (start_memory correct1), (start_memory correct2) by (unfold is_jail in *; congruence).
    split.
    + intros (frame & ([page other] & listed & [place content])%forward & <-).
      cbn in place, content.
      subst page. eauto.
    + intros (frame & ([page other] & listed & [place content])%backward & <-).
      cbn in place, content.
      subst page. eauto.
Qed.
