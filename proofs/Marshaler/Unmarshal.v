(** [unmarshal_request] judges a request as the caller's side did, and presents the real call. *)

From Amphibox.Proofs Require Export Marshaler.Requests.

Lemma presents_framed at_ descriptors f items i word cell cell' :
  (forall size, size <= cell_size -> cell' size = cell size) ->
  presents at_ descriptors f items i word cell -> presents at_ descriptors f items i word cell'.
Proof. intros same. unfold presents. now rewrite !same by numbers. Qed.

Ltac enter_with_addresses := unfold yields; open_body; unfold Unmarshal.addresses; compute_wp;
  loads.

Section Call.

Context {f : form} {items : list Z} (sound : well_formed f).

Lemma translate_input_yields m t i : is_laid_out f items m -> 0 <= i < argument_count ->
  (kind_of (argument_at f i) = kind_records ->
    poll_allowed (region f items (m Request) i) = true) ->
  yields Unmarshal.translate_input [i] m t
         (@rewrites f items (translated (vector (m Descriptors)) (argument_at f i)) i m t).
Proof.
  intros laid range polled. pose proof laid as (_ & whole%holds_whole_words & allowed & _).
  pose proof (records_fit sound whole allowed i range) as fits. unfold rewrites, region in *.
  locate sound laid i. enter. do 2 step.
  2: { steps. now destruct (argument_at f i) as [| | | | | | | |? []]. }
  destruct (argument_at f i) as [| | | | | | | |way [] holds]; try discriminate.
  clear kind operand forced content.
  destruct (fits eq_refl) as (inward & _ & _ & entire). specialize (polled eq_refl).
  rewrite inward in *.
  set (start := place is_input f items i) in *. set (size := entry items i) in *.
  set (bytes := slice (vector (m Request)) start size) in *.
  set (changed k := byte_of (vector (m Descriptors) (polled_handle bytes (k / poll_record_size)))
      (k mod poll_record_size)).
  unfold poll_allowed, translated in *.
  replace (size_of bytes) with size in * by (symmetry; apply size_slice; lia).
  rewrite all_below_true in polled. steps.
  (* The first four bytes of each record before the Rth have changed, and no other. *)
  apply loop_by with (holds := fun r m' t' => t' = t /\ same_but [Request] m m' /\
    forall k, vector (m' Request) (start + k)
              = if (0 <=? k) && (k <? poll_record_size * r) && (k mod poll_record_size <? 4)
                then changed k else vector (m Request) (start + k)).
  - numbers.
  - split; [reflexivity|]. split; [frame|]. intros k. now replace (_ && _) with false by numbers.
  - intros r m' t' r_range (-> & same & so_far).
    destruct (andb_prop _ _ (polled r r_range)) as [small _].
    assert (handle : number_of (slice (vector (m' Request)) (start + poll_record_size * r) 4)
        = polled_handle bytes r).
    { unfold polled_handle, bytes. rewrite number_at_slice by numbers. f_equal. apply slice_ext.
      intros k k_range. rewrite <- Z.add_assoc, so_far. now replace (_ && _) with false by numbers.
      }
    assert (0 <= polled_handle bytes r) by apply number_positive. loads. do 3 step. rewrite handle.
    steps. rewrite (Z.mod_small (polled_handle bytes r)) by numbers.
    split; [reflexivity|]. split; [frame|]. intros k. specialize (so_far k).
    unfold vector, patched in so_far |- *.
    destruct ((_ <=? start + k) && _) eqn:inside.
    + replace (_ && (_ <? 4)) with true by numbers. unfold changed.
      replace (k / poll_record_size) with r by numbers. f_equal. numbers.
    + rewrite so_far. now replace (_ && (k <? poll_record_size * (r + 1)) && _)
        with ((0 <=? k) && (k <? poll_record_size * r) && (k mod poll_record_size <? 4)) by numbers.
  - intros m' t' (-> & same & all). steps. do 3 (split; [trivial|]). split.
    + intros x outside. replace x with (start + (x - start)) by lia. rewrite all.
      now replace (_ && _) with false by numbers.
    + apply slice_ext. intros k k_range. rewrite all. cbn [Z.add]. unfold bytes at 2.
      rewrite entry_slice by lia.
      now replace ((0 <=? k) && _) with true by numbers.
Qed.

Variable at_ : addresses.
Context (room : can_hold_arrays at_).

Definition presented (m : memory) (i : Z) : Prop :=
  presents at_ (vector (m Descriptors)) f items i (m Words i 0)
    (slice (vector (m Cells)) (cell_size * i)).

Lemma buffer_address_computes m i : is_laid_out f items m -> 0 <= i < argument_count ->
  computes Unmarshal.buffer_address [i; request_address at_; reply_address at_] m
    (if is_input (argument_at f i) then request_address at_ + place is_input f items i
     else reply_address at_ + place is_output f items i).
Proof.
  intros laid range t post finally. revert room. unfold can_hold_arrays. rewrite !Forall_cons_iff.
  intros low.
  locate sound laid i. enter. now destruct (is_input _); steps.
Qed.

Lemma present_argument_yields m t i : is_laid_out f items m -> 0 <= i < argument_count ->
  yields Unmarshal.present_argument [i; request_address at_; reply_address at_;
      cells_address at_] m t
    (fun status m' t' =>
       status = marshal_ok /\ t' = t /\ same_but [Words; Cells] m m' /\ presented m' i /\
       same_outside i 1 (m Words) (m' Words) /\
       same_outside (cell_size * i) cell_size (m Cells) (m' Cells)).
Proof.
  intros laid range. pose proof (buffer_address_computes m i laid range) as addressed.
  assert (low : 0 <= cells_address at_ < word_limit - payload_limit)
    by (revert room; unfold can_hold_arrays; rewrite !Forall_cons_iff; tauto).
  assert (one_word : forall cells word, same_outside i 1 cells (update2 cells i 0 word)).
  { intros cells word j other. unfold vector, update2. now replace (j =? i) with false by lia. }
  locate sound laid i. clear input_inside output_inside. enter_with_addresses.
  unfold presented, presents.
  assert (is_word (forced_of (argument_at f i))) by (by_kind sound i; numbers).
  assert (handle : kind_of (argument_at f i) = kind_descriptor -> entry items i < handle_limit).
  { pose proof (allowed_at (proj1 (proj2 (proj2 laid))) i range) as fine.
    by_kind sound i; try discriminate. intros _. now apply Z.ltb_lt. }
  steps; try (apply addressed; cbv beta iota; loads; steps).
  all: do 2 (split; [reflexivity|]); (split; [frame|]); cbn [store overwrite array_beq];
    rewrite update2_same.
  all: split; [|split;
      [apply one_word|intros x outside; rewrite ?patched_outside by numbers; reflexivity]].
  all: destruct (argument_at f i) as [| | | | | | | |[] [] holds]; try discriminate;
    try reflexivity.
  all: split; [reflexivity|]; try apply patched_inside.
  (* An iovec is two numbers. *)
  all: rewrite (slice_app _ _ 8 8), patched_inside by lia; f_equal.
  all: erewrite slice_outside; [apply patched_inside|apply patched_outside|lia].
Qed.

Lemma present_arguments_yields m t : is_laid_out f items m ->
  yields Unmarshal.present_arguments [request_address at_; reply_address at_; cells_address at_] m t
    (fun _ m' t' => t' = t /\ same_but [Words; Cells] m m' /\ forall i, 0 <= i < argument_count ->
      presented m' i).
Proof.
  intros laid. apply (visits_with_addresses _ _ _ _ _ _ (fun n m' t' =>
    t' = t /\ same_but [Words; Cells] m m' /\ forall i, 0 <= i < n -> presented m' i));
      [| |trivial].
  - split; [reflexivity|]. split; [frame|lia].
  - intros i m1 t1 range (-> & same & so_far).
    eapply by_yielding;
      [apply present_argument_yields; [now eapply laid_out_framed; eauto|exact range]|].
    intros status m2 t2 (-> & -> & same' & shown & other_words & other_cells).
    split; [reflexivity|]. split; [frame|]. intros j j_range.
    destruct (Z.eq_dec j i) as [->|]; [exact shown|].
    unfold presented. rewrite (same' Descriptors eq_refl). fold (vector (m2 Words) j).
    rewrite other_words by lia.
    eapply presents_framed; [|apply so_far; lia]. intros size small.
    apply (slice_outside _ _ _ _ _ _ other_cells). numbers.
Qed.

End Call.

Lemma records_are_polled f inputs i :
  well_formed f -> inputs_allowed f inputs = true -> 0 <= i < argument_count ->
  kind_of (argument_at f i) = kind_records -> poll_allowed (inputs i) = true.
Proof.
  intros sound all range records. unfold inputs_allowed in all. rewrite all_below_true in all.
  specialize (all i range). now by_shape sound i.
Qed.

Lemma requests_are_unmarshaled f q capacity at_ m :
  well_formed f -> marshals_replies f (values q) ->
  holds_form f m -> holds_request q m -> can_hold_arrays at_ -> unmarshals f q capacity at_ m.
Proof.
  destruct q as [items bytes]. intros sound replies encoded [valued copied] room.
  cbn [values payload] in *.
  unfold unmarshals, verdict. cbn [values payload].
  match goal with |- exists status m', ends_with ?g ?words _ _ _ _ /\ @?done status m' =>
    enough (ends : yields g words m [] (fun status m' made => made = [] /\ done status m'))
  end.
  { destruct (yields_ends _ _ _ _ ends) as (status & m' & made & ran & -> & done). eauto. }
  enter_with_addresses. steps.
  eapply by_yielding; [apply (accept_values_yields sound m _ encoded valued)|]. cbv beta iota.
  intros status m1 t1 (<- & -> & same1 & laid1).
  pose proof (same1 Values eq_refl) as unchanged.
  destruct (Z.eqb_spec status marshal_ok) as [ok|refused].
  2: { steps. cbn [negb]. replace (status =? marshal_ok) with false by lia. now repeat split. }
  specialize (laid1 ok). pose proof laid1 as (_ & _ & allowed & placed).
  destruct (placed argument_count ltac:(numbers)) as [-> ->].
  fold (request_size f items) (reply_capacity f items).
  cbn [negb]. destruct (Z.eqb_spec (size_of bytes) (request_size f items)) as [long|misfit].
  2: { steps. unfold request_allowed. cbn [values payload].
       now replace (_ && (size_of bytes =? _)) with false by lia. }
  rewrite long in copied. subst bytes. rewrite (request_allowed_regions sound m1) by assumption.
  destruct (capacity =? _); [|steps; now destruct (inputs_allowed _ _)]. steps.
  apply (check_inputs_computes sound m1 laid1). cbv beta iota. rewrite (same1 Request eq_refl).
  destruct (inputs_allowed _ _) eqn:fine; [|now steps]. steps.
  eapply by_yielding; [apply (keep_records_yields sound m1 _ laid1)|].
  intros ? m2 t2 (same2 & -> & kept). steps.
  assert (laid2 : is_laid_out f items m2) by now eapply laid_out_framed; eauto.
  eapply by_yielding.
  { apply (rewrites_inputs sound _ _ (fun i =>
            translated (vector (m Descriptors)) (argument_at f i)) m2 _
                           (visits_plainly _ _ _) laid2).
    intros i m' range same untouched. replace (m Descriptors) with (m' Descriptors) by now reframe.
    apply (translate_input_yields sound); [now eapply laid_out_framed; eauto|exact range|].
    rewrite untouched. reframe. now apply records_are_polled. }
  cbv beta. reframe. intros ? m3 t3 (-> & same3 & regions). steps.
  assert (laid3 : is_laid_out f items m3) by now eapply laid_out_framed; eauto.
  eapply by_yielding; [apply (present_arguments_yields sound at_ room m3 _ laid3)|].
  intros ? m4 t4 (-> & same4 & shown). steps. do 2 (split; [reflexivity|]).
  split; [now reframe|]. intros _. split; [now eapply laid_out_framed; eauto|].
  split; [exact replies|]. intros i range. split; [|split].
  - specialize (shown i range). revert shown. unfold presented. now reframe.
  - intros inward.
    rewrite (input_region sound m1), <- regions, (same4 Request eq_refl) by assumption.
    unfold region, span. now rewrite inward.
  - intros records.
    rewrite (same4 Kept eq_refl), (same3 Kept eq_refl), (proj2 (kept i range) records).
    rewrite (same1 Request eq_refl), (input_region sound m1); trivial.
    now apply (records_fit sound (holds_whole_words _ _ valued) allowed).
Qed.
