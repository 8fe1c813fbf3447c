(** What it means for a ledger to be true of the hardware. It stays true under every move of a
    guest or device: each lands in a frame that the ledger lets its actor reach. *)

From Amphibox.Proofs Require Export Security.Ledger.

Definition control_for (p : platform) (c : context) : control :=
  match c with
  | OsOn cpu => os_control p cpu
  | Vcpu d _ => Build_control c (domain_space d) (root_of p (domain_space d))
  end.

(** Sealed, so that no comparison of terms starts to list a frame's two million bytes. *)
Lemma sealed_content : { content | content = frame_content }.
Proof. now exists frame_content. Qed.

Definition render (ram : bytes) (part : piece) : list Z :=
  match part with
  | Word word => bytes_at (word_bytes word) 0 8
  | Frame frame => proj1_sig sealed_content ram frame
  end.

Lemma render_frame ram frame : render ram (Frame frame) = frame_content ram frame.
Proof. cbn [render]. now rewrite (proj2_sig sealed_content). Qed.

(** The cached translation is what the tables say now. *)
Definition current (g : ledger) (entry : cached) : Prop :=
  exists frame, valid_page (tag entry) (frame_of (guest entry)) /\
                mapped g (tag entry) (frame_of (guest entry)) = Some frame /\
                host entry = physical frame (guest entry).

Record sound (p : platform) (g : ledger) (h : hardware) : Prop := {
  sound_owners : forall frame, owners h frame = owner_in g frame;
  sound_hypervisor : forall address, in_hypervisor p address -> owner_at g address = Hypervisor;
  sound_tables : tables_hold p (ram h) (table_word p (mapped g));
  sound_frames : maps_frames (mapped g);
  sound_reach : forall space frame, reaches g space frame ->
    may_use (owner_in g frame) (actor_of_space space);
  sound_tlb : forall a entry, tlb h a entry = true ->
    current g entry \/ stale g (tag entry) (frame_of (host entry));
  sound_zeroed : forall frame, zeroed g = Some frame -> frame_is_zero (ram h) frame /\
  unreached g frame;
  sound_controls : forall cpu, control_of h cpu = control_for p (context_in g cpu);
  sound_contexts : forall cpu,
    match context_in g cpu with OsOn own => own = cpu | Vcpu d _ => 0 <= d < domain_count end;
  sound_exclusive : forall cpu other, context_in g cpu = context_in g other -> cpu = other;
  sound_known : forall d v file, known g d v = Some file -> saved h (Vcpu d v) = file;
  sound_log : forall d pieces, log g d = Some pieces ->
    measured h d = flat_map (render (ram h)) pieces /\
    (forall frame, In (Frame frame) pieces -> owner_in g frame = Private d) /\
    (forall cpu v, context_in g cpu <> Vcpu d v)
}.

Ltac expose_hardware :=
  cbn [perform_effect switch set_cached set_ram set_live set_saved set_control set_tlb set_clock
       set_measured set_sent record_owner ram live saved control_of tlb clock measured sent owners
       context_of] in *.

(** Proves the clauses of [sound] that read nothing which has changed, and leaves the others. *)
Ltac unchanged_clauses true_before :=
  constructor;
  try first [ exact (sound_owners _ _ _ true_before) | exact (sound_hypervisor _ _ _ true_before)
            | exact (sound_tables _ _ _ true_before) | exact (sound_frames _ _ _ true_before)
            | exact (sound_reach _ _ _ true_before) | exact (sound_tlb _ _ _ true_before)
            | exact (sound_zeroed _ _ _ true_before) | exact (sound_controls _ _ _ true_before)
            | exact (sound_contexts _ _ _ true_before) | exact (sound_exclusive _ _ _ true_before)
            | exact (sound_known _ _ _ true_before) | exact (sound_log _ _ _ true_before) ].

Lemma same_agent_spec a b : reflect (a = b) (same_agent a b).
Proof. apply iff_reflect. destruct a, b; cbn; rewrite ?Z.eqb_eq; intuition congruence. Qed.

Lemma same_context_spec a b : reflect (a = b) (same_context a b).
Proof.
  apply iff_reflect. destruct a, b; cbn; rewrite ?andb_true_iff, ?Z.eqb_eq; intuition congruence.
Qed.

Lemma same_cached_equal a b : same_cached a b = true -> a = b.
Proof.
  destruct a, b. unfold same_cached. cbn. rewrite !andb_true_iff, !Z.eqb_eq, !eqb_true_iff.
  intuition congruence.
Qed.

Lemma frame_of_physical frame address : frame_of (physical frame address) = frame.
Proof. unfold frame_of, physical. lia. Qed.

Lemma render_equal ram1 ram2 pieces :
  (forall address, In (Frame (frame_of address)) pieces -> ram1 address = ram2 address) ->
  flat_map (render ram1) pieces = flat_map (render ram2) pieces.
Proof.
  intros same. rewrite !flat_map_concat_map. f_equal. apply map_ext_in.
  intros [word | frame] listed; [reflexivity |].
  rewrite !render_frame. apply frame_content_equal. intros address <-. auto.
Qed.

(** The ledger says nothing of the byte at this address. *)
Definition unconstrained (g : ledger) (address : Z) : Prop :=
  owner_at g address <> Hypervisor /\ zeroed g <> Some (frame_of address) /\
  forall d, owner_at g address = Private d -> log g d = None.

Section Sound.
  Variables (p : platform) (g : ledger) (h : hardware).
  Hypotheses (ok : accepted p) (true_before : sound p g h).

  Lemma context_on_sound cpu : context_on h cpu = context_in g cpu.
  Proof.
    unfold context_on. rewrite (sound_controls _ _ _ true_before). now destruct (context_in g cpu).
  Qed.

  Lemma actor_of_tag a :
    actor_of_space (tag_of h a) = actor_of h a /\ 0 <= tag_of h a < space_count.
  Proof.
    destruct a as [cpu | number]; cbn [tag_of actor_of]; [| easy].
    rewrite context_on_sound, (sound_controls _ _ _ true_before).
    pose proof (sound_contexts _ _ _ true_before cpu) as valid.
    destruct (context_in g cpu) as [| d v]; [easy |].
    cbn [control_for control_tag actor_of_context].
    unfold actor_of_space, domain_space. split_if; [lia |]. split; [f_equal |]; lia.
  Qed.

  Lemma cached_reaches a entry :
    tlb h a entry = true -> reaches g (tag entry) (frame_of (host entry)).
  Proof.
    intros [(frame & valid & found & ->) | cached]%(sound_tlb _ _ _ true_before);
      [left | now right].
    rewrite frame_of_physical. eauto.
  Qed.

  Lemma hit_is_usable a entry : hits h a entry = true ->
    may_use (owner_at g (host entry)) (actor_of h a).
  Proof.
    intros [cached%cached_reaches tagged%Z.eqb_eq]%andb_prop.
    destruct (actor_of_tag a) as [<- _]. rewrite <- tagged.
    now apply (sound_reach _ _ _ true_before).
  Qed.

  (** The translation that a [Fill] caches. *)
  Definition filled (a : agent) (address frame : Z) : cached :=
    Build_cached (tag_of h a) address (physical frame address) true true.

  Lemma walk_for_sound a dirty address :
    walk_for p true h a dirty address
    = option_map (fun frame => Build_translation (physical frame address) true true [])
                 (target_of (mapped g) (tag_of h a) address).
  Proof.
    destruct (actor_of_tag a) as [_ spaces].
    rewrite <- (walk_correct p (ram h) (mapped g) dirty) by (trivial; apply true_before).
    destruct a as [cpu | number]; [| reflexivity]. cbn [walk_for tag_of].
    rewrite (sound_controls _ _ _ true_before). pose proof (sound_contexts _ _ _ true_before cpu).
    destruct (context_in g cpu); [reflexivity |]. cbn [control_for control_tag control_root].
    unfold format_of, domain_space. split_if; [lia | reflexivity].
  Qed.

  Lemma translate_sound space address : 0 <= space < space_count ->
    translate p h space address
    = option_map (fun frame => physical frame address) (target_of (mapped g) space address).
  Proof.
    intros spaces. unfold translate.
    rewrite (walk_correct p (ram h) (mapped g)) by (trivial; apply true_before).
    now destruct (target_of _ _ _).
  Qed.

  Lemma sound_after_write new :
    (forall address, new address = ram h address \/ unconstrained g address) ->
    sound p g (set_ram new h).
  Proof.
    intros harmless. unchanged_clauses true_before; expose_hardware.
    - eapply tables_hold_preserved; [exact ok | | apply true_before].
      intros address inside%(sound_hypervisor _ _ _ true_before).
      now destruct (harmless address) as [| []].
    - intros frame is_zeroed.
      destruct (sound_zeroed _ _ _ true_before _ is_zeroed) as [zero unseen].
      split; [| exact unseen]. intros address <-.
      destruct (harmless address) as [-> | (_ & ? & _)]; [now apply zero | easy].
    - intros d pieces logged.
      destruct (sound_log _ _ _ true_before _ _ logged) as (-> & held & idle).
      repeat split; trivial. apply render_equal. intros address private%held.
      destruct (harmless address) as [| (_ & _ & unlogged)]; [easy |].
      apply unlogged in private. congruence.
  Qed.

  Lemma hit_is_unconstrained a entry : hits h a entry = true -> unconstrained g (host entry).
  Proof.
    intros hit. pose proof (hit_is_usable a entry hit) as usable. repeat split.
    - intros protected. now rewrite protected in usable.
    - intros [_ unseen]%(sound_zeroed _ _ _ true_before).
      apply andb_prop in hit as [cached%cached_reaches _]. exact (unseen _ cached).
    - (* A domain that is on a CPU has no log. *)
      intros d private. rewrite private in usable. destruct (log g d) eqn:logged; [| reflexivity].
      apply (sound_log _ _ _ true_before) in logged as (_ & _ & idle).
      destruct a as [cpu |]; [| discriminate]. cbn in usable. rewrite context_on_sound in usable.
      specialize (idle cpu). destruct (context_in g cpu); [discriminate |].
      injection usable as ->. now edestruct idle.
  Qed.

  Lemma sound_after_caching a entry present :
    (present = true -> current g entry) -> sound p g (set_cached a entry present h).
  Proof.
    intros fresh. unchanged_clauses true_before. intros b other. expose_hardware.
    split_if; [| apply true_before]. unpack. replace other with entry; [auto |].
    symmetry. now apply same_cached_equal.
  Qed.

  (** The three things that a move can do to sound hardware. *)
  Inductive moved (a : agent) (what : move) : hardware -> Prop :=
  | moved_registers file : moved a what (set_live a file h)
  | moved_tlb entry : tag entry = tag_of h a -> current g entry ->
    moved a what (set_cached a entry true h)
  | moved_ram entry register :
      what = Write entry register -> hits h a entry = true ->
      moved a what (set_ram (update (ram h) (host entry) (live h a register mod 256)) h).

  Lemma fill_sound a address dirty :
    make_move p true a (Fill address dirty) h
    = option_map (fun frame => set_cached a (filled a address frame) true h)
                 (target_of (mapped g) (tag_of h a) address).
  Proof. cbn [make_move]. rewrite walk_for_sound. now destruct (target_of _ _ _). Qed.

  Lemma move_cases a what h' : make_move p true a what h = Some h' -> moved a what h'.
  Proof.
    destruct what as [| | address dirty | |]; try rewrite fill_sound; cbn [make_move].
    3: { destruct (target_of _ _ _) as [frame |] eqn:found; intros [= <-].
         apply moved_tlb; [reflexivity |]. exists frame. cbn [filled tag guest host].
         unfold target_of in found. destruct (actor_of_tag a) as [_ spaces].
         destruct (page_exists _ _) eqn:existing; [| discriminate].
         split; [unfold valid_page, page_exists in *; lia | auto]. }
    all: try split_if; intros [= <-]; unpack; now constructor.
  Qed.
End Sound.

Lemma sound_after_move p g h a what h' :
  accepted p -> sound p g h -> make_move p true a what h = Some h' -> sound p g h'.
Proof.
  intros ok true_before [file | entry _ fresh
      | entry register _ hit]%(move_cases p g h ok true_before).
  - unchanged_clauses true_before.
  - now apply sound_after_caching.
  - apply sound_after_write; trivial. intros address. unfold update. split_if; [right | now left].
    unpack. eapply hit_is_unconstrained; eassumption.
Qed.
