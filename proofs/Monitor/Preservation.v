(** The first state meets the invariant, and every hypercall keeps it.

    [preserve] proves each clause of the invariant for the new state by cases on the updated keys,
    from the old invariant at the keys in sight. It leaves the clauses that need an idea. *)

From Amphibox.Proofs Require Export Monitor.Facts.

Theorem first_state_invariant p : accepted p -> invariant p (first_state p).
Proof.
  intros ok. constructor; cbn; try discriminate; trivial.
  - intros frame. pose proof (first_owner_cases p frame ok). now destruct (first_owner p frame).
  - intros d frame held. pose proof (first_owner_cases p frame ok) as first.
    now destruct held as [held | held]; rewrite held in first.
  - intros d page frame _. easy.
  - intros d. repeat split; easy.
Qed.

Ltac expose := expose_state; expose_fields.

Ltac by_cases := repeat (split_if; expose_fields; unpack); unpack; expose_fields.

Ltac conclude := solve [repeat apply conj; first [lia | congruence]].

Ltac preserve_clause holds :=
  intros; expose_state; by_cases; try conclude;
  consult holds; expose_state; by_cases; conclude.

Ltac reuse_clause holds :=
  intros; expose_state; by_cases; try conclude;
  first [ eapply (no_alias _ _ holds); eassumption
        | eapply (one_cpu_a_vcpu _ _ holds); eassumption
        | apply (timers_are_sound _ _ holds); expose; lia
        | rewrite (loaded_frames _ _ holds) by (expose; lia); expose; reflexivity ].

Ltac preserve holds :=
  constructor;
  try first [ exact (fixed_frames _ _ holds) | exact (held_frames_are_mapped _ _ holds)
            | exact (no_alias _ _ holds) | exact (one_cpu_a_vcpu _ _ holds)
            | exact (busy_vcpus_are_visited _ _ holds) | exact (mapped_frames_are_held _ _ holds)
            | exact (loaded_frames _ _ holds) | exact (domain_bounds _ _ holds)
            | exact (visits_are_sound _ _ holds) | exact (requests_are_sound _ _ holds)
            | exact (timers_are_sound _ _ holds)
            | solve [reuse_clause holds] | solve [preserve_clause holds] ].

Section Preservation.
  Variables (p : platform) (s : state).
  Hypothesis holds : invariant p s.

  Lemma set_request_invariant d slot area :
    (forall new, area = Some new ->
       has_run s d = true /\ is_jail s d = false /\
       0 <= reply_address new < page_count * frame_size /\ 0 <= reply_capacity new /\
       within_frame (reply_address new) (reply_capacity new) = true) ->
    invariant p (set_request d slot area s).
  Proof.
    intros sound. preserve holds.
    cbn. unfold update2. intros d' slot' found. split_if; unpack.
    - apply sound.
    - apply (requests_are_sound p s holds).
  Qed.

  Lemma set_deadline_invariant d v time :
    has_run s d = true -> invariant p (set_deadline d v time s).
  Proof. intros has_run. preserve holds. Qed.

  Lemma end_visit_invariant cpu stay :
    visit_of s cpu = Some stay -> invariant p (end_visit cpu stay s).
  Proof.
    intros visiting. preserve holds.
    - (* Another CPU's vCPU is still busy, as it is another vCPU. *)
      intros other stay' visiting'. expose_state.
      destruct (other =? cpu) eqn:same; [discriminate |].
      pose proof (one_cpu_a_vcpu p s holds _ _ _ _ visiting visiting').
      consult holds. expose_state. by_cases; conclude.
    - intros d v. expose_state. split_if; [discriminate |].
      intros (other & stay' & visiting' & <- & <-)%(busy_vcpus_are_visited p s holds).
      exists other, stay'. split_if; [| auto]. unpack. replace stay' with stay in * by congruence.
      lia.
  Qed.

  Lemma begin_visit_invariant cpu stay :
    let d := visited_domain stay in
    visit_of s cpu = None -> in_phase s d Running = true -> busy s d (visited_vcpu stay) = false ->
    0 <= visited_vcpu stay < vcpus_of (domain_of s d) ->
    0 <= buffer_address stay < physical_limit -> 0 <= buffer_size stay ->
    within_frame (buffer_address stay) (buffer_size stay) = true ->
    invariant p (set_visit cpu (Some stay) (set_busy d (visited_vcpu stay) true s)).
  Proof.
    cbv zeta. intros idle running available vcpus address size inside. preserve holds.
    - (* The vCPU was not busy, so no other CPU is in it. *)
      intros one other first second. expose_state. intros. by_cases; try lia;
        try (eapply (one_cpu_a_vcpu p s holds); eassumption); consult holds; unpack; congruence.
    - intros d v. expose_state. split_if.
      + exists cpu, stay. rewrite Z.eqb_refl. intuition lia.
      + intros (other & stay' & visiting & same)%(busy_vcpus_are_visited p s holds).
        exists other, stay'. split_if; [unpack; congruence | auto].
  Qed.

  Lemma set_phase_invariant d phase :
    in_phase s d Free = false -> phase = Running \/ phase = Stopped ->
    (phase = Stopped -> forall v, 0 <= v < vcpu_count -> busy s d v = false) ->
    invariant p (set_domain d (with_phase phase (domain_of s d)) s).
  Proof.
    intros exists_already [-> | ->] idle; preserve holds.
    (* A stopped domain has no busy vCPU, and so no visit. *)
    intros cpu stay visiting. expose_state. specialize (idle eq_refl (visited_vcpu stay)).
    consult holds. expose_state. by_cases; try conclude. rewrite idle in * by lia. discriminate.
  Qed.

  (** A frame of the OS is mapped nowhere, so it may be attached anywhere. The domain's record
      changes with it when the frame is loaded. *)
  Lemma attach_clauses d page frame o :
    owner_of s frame = Os -> frame_at s d page = None -> o = Private d \/ o = Lent d ->
    let next := attach d page frame o s in
    (forall other, match owner_of next other with
                   | Os | Private _ | Lent _ => first_owner p other = Os
                   | fixed => first_owner p other = fixed
                   end) /\
    (forall d' other, owner_of next other = Private d' \/ owner_of next other = Lent d' ->
                      exists place, frame_at next d' place = Some other) /\
    (forall d' one two other, frame_at next d' one = Some other ->
      frame_at next d' two = Some other ->
                              one = two).
  Proof.
    intros owned unused held. cbv zeta. expose_state. repeat apply conj.
    - intros other. pose proof (fixed_frames p s holds other) as fixed. split_if; [| exact fixed].
      unpack. rewrite owned in fixed. now destruct held as [-> | ->].
    - intros d' other. split_if.
      + intros held'. exists page. replace d' with d by intuition congruence.
        rewrite !Z.eqb_refl. now unpack.
      + intros [place mapped]%(held_frames_are_mapped p s holds). exists place.
        split_if; [unpack; congruence | exact mapped].
    - clear held. intros. by_cases; try lia; try (eapply (no_alias p s holds); eassumption);
        consult holds; expose_state; by_cases; congruence.
  Qed.

  Lemma attach_invariant d page frame :
    0 <= page < page_count -> 0 <= frame < frame_count -> in_phase s d Free = false ->
    owner_of s frame = Os -> frame_at s d page = None -> has_run s d || is_jail s d = true ->
    invariant p (attach d page frame (holder s d) s).
  Proof.
    intros pages frames exists_already owned unused unmeasured.
    destruct (attach_clauses d page frame (holder s d) owned unused) as (fixed & held & single).
    { unfold holder. split_if; auto. }
    constructor; try assumption; clear fixed held single; try apply holds.
    - preserve_clause holds.
    - intros d' page' frame' fresh. etransitivity; [exact (loaded_frames p s holds _ _ _ fresh) |].
      expose_state. split_if; [unpack; intuition lia | reflexivity].
  Qed.

  Lemma load_invariant d page frame :
    0 <= page < page_count -> 0 <= frame < frame_count -> in_phase s d Building = true ->
    owner_of s frame = Os -> frame_at s d page = None -> is_jail s d = false ->
    invariant p (set_domain d (with_loaded page frame (domain_of s d))
                   (attach d page frame (Private d) s)).
  Proof.
    intros pages frames building owned unused sandbox.
    destruct (attach_clauses d page frame (Private d) owned unused) as (fixed & held & single);
      [auto |].
    constructor; try assumption; clear fixed held single; try apply holds;
      try solve [reuse_clause holds | preserve_clause holds].
    intros d' page' frame' fresh. pose proof (loaded_frames p s holds d' page' frame') as before.
    expose_state. destruct (d' =? d) eqn:same; cbn [andb]; [| now apply before].
    unpack. expose_fields. rewrite in_app_iff, before by exact fresh. cbn [In].
    split_if; unpack; intuition (try congruence). unpack.
    replace page' with page in * by congruence. lia.
  Qed.

  Lemma detach_invariant d page frame :
    frame_at s d page = Some frame -> has_run s d || is_jail s d = true ->
    invariant p (detach d page frame s).
  Proof.
    intros mapped unmeasured.
    destruct (mapped_frames_are_held p s holds _ _ _ mapped) as (_ & _ & _ & _ & held).
    preserve holds.
    - intros other. pose proof (fixed_frames p s holds other) as fixed. expose_state.
      destruct (other =? frame) eqn:same; [| exact fixed]. unpack. rewrite held in fixed.
      now split_if.
    - (* No other page has the frame. *)
      intros d' page' other. expose_state.
      destruct ((d' =? d) && (page' =? page)) eqn:same; [discriminate |]. intros mapped'.
      destruct (mapped_frames_are_held p s holds _ _ _ mapped') as (? & ? & ? & ? & held').
      destruct (other =? frame) eqn:aliased; [exfalso | now expose_state]. unpack.
      assert (d' = d) as -> by (expose_state; by_cases; congruence).
      pose proof (no_alias p s holds _ _ _ _ mapped mapped'). lia.
    - intros d' other. expose_state. destruct (other =? frame) eqn:same; [now intros [|] |].
      intros [place mapped']%(held_frames_are_mapped p s holds). exists place.
      destruct ((d' =? d) && (place =? page)) eqn:removed; [| exact mapped'].
      unpack. replace other with frame in same by congruence. lia.
    - intros d' page' frame' fresh. etransitivity; [exact (loaded_frames p s holds _ _ _ fresh) |].
      clear held. expose_state. split_if; [unpack; intuition lia | reflexivity].
  Qed.

  Lemma create_invariant d kind debug :
    0 <= d < domain_count -> 0 <= kind <= kind_jail -> 0 <= debug <= 1 ->
    in_phase s d Free = true ->
    invariant p (set_domain d (Build_domain Building kind 0 debug 0 []) s).
  Proof.
    intros domains kinds flags free. preserve holds.
    intros d' page frame. expose_state. split_if; [| apply (loaded_frames p s holds)].
    unpack. intros _. split; [easy |]. intros [_ mapped]. consult holds. expose_state. lia.
  Qed.

  Lemma launch_invariant d entry vcpus :
    0 <= entry < entry_limit -> 0 <= vcpus <= vcpu_count -> in_phase s d Building = true ->
    invariant p (set_domain d (with_launch entry vcpus (domain_of s d)) s).
  Proof. intros entries counts building. preserve holds. Qed.

  Lemma destroy_invariant d : in_phase s d Stopped = true ->
    (forall page, 0 <= page < page_count -> negb (is_none (frame_at s d page)) = false) ->
    invariant p (set_domain d free_domain (clear_requests_and_timers d s)).
  Proof.
    intros stopped scanned.
    assert (empty : forall page frame, frame_at s d page <> Some frame).
    { intros page frame mapped. specialize (scanned page). consult holds.
      rewrite mapped in scanned. now lapply scanned. }
    clear scanned. preserve holds.
    - intros d' page frame mapped. expose_state. split_if.
      + unpack. now apply empty in mapped.
      + now apply (mapped_frames_are_held p s holds).
    - intros d' page frame. expose_state. split_if; [| apply (loaded_frames p s holds)].
      unpack. intros _. split; [easy | now intros [_ mapped%empty]].
  Qed.
End Preservation.
