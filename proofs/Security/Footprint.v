(** What one step can change: of ownership, RAM, mappings and registers. The one-run theorems
    are read off these lemmas. *)

From Amphibox.Proofs Require Export Security.Healthy.

(** * Registers *)

Lemma registers_kept h h' ctx file :
  control_of h' = control_of h -> saved h' ctx = saved h ctx ->
  (forall cpu, context_on h cpu = ctx -> live h' (Cpu cpu) = live h (Cpu cpu)) ->
  has_registers h ctx file -> has_registers h' ctx file.
Proof.
  unfold has_registers, context_on. intros -> -> same [(cpu & running & <-) | resting]; eauto.
Qed.

Lemma registers_kept_by_saving h ctx other new file :
  ctx <> other -> has_registers h ctx file -> has_registers (set_saved other new h) ctx file.
Proof.
  intros different. apply registers_kept; trivial. expose_hardware.
  now destruct (same_context_spec ctx other).
Qed.

(** A world switch moves registers between a CPU and the save areas, and loses none. *)
Lemma registers_kept_by_switch h cpu next ctx file :
  (forall other, context_on h other <> context_of next) ->
  (forall other, context_on h other = context_on h cpu -> other = cpu) ->
  has_registers h ctx file -> has_registers (switch cpu next h) ctx file.
Proof.
  intros vacant exclusive.
  assert (after : forall other, context_on (switch cpu next h) other
                                = if other =? cpu then context_of next else context_on h other).
  { intros other. unfold context_on. expose_hardware. unfold update. now split_if. }
  unfold has_registers. setoid_rewrite after. clear after. expose_hardware. cbn [same_agent].
  intros [(other & <- & <-) | [resting <-]].
  - destruct (Z.eq_dec other cpu) as [-> | elsewhere].
    + (* The context that leaves. *)
      right. destruct (same_context_spec (context_on h cpu) (context_on h cpu)); [| easy].
      split; [| reflexivity]. intros other. split_if; [now apply not_eq_sym |].
      intros same%exclusive. lia.
    + left. exists other. split_if; [lia | easy].
  - destruct (same_context_spec (context_of next) ctx) as [<- | elsewhere].
    + (* The context that enters. *)
      left. exists cpu. now rewrite Z.eqb_refl.
    + right. split; [intros other; split_if; auto |].
      destruct (same_context_spec ctx (context_on h cpu));
        [now destruct (resting cpu) | reflexivity].
Qed.

(** * Effects *)

Section Effect.
  Variables (p : platform) (s : state) (c : call) (who : actor) (g g' : ledger) (h : hardware).
  Variables (rest : list effect) (e : effect) (answer : bytes).
  Hypotheses (ok : accepted p) (true_before : sound p g h) (rule : allowed p s c who g rest e g').
  Let h' := perform_effect p (call_cpu c) answer e h.

  Lemma effect_on_owners frame :
    owners h' frame = owners h frame \/
    e = SetOwner frame (owners h' frame) /\ ram h' = ram h /\
    may_transfer s c who g rest frame (owners h' frame).
  Proof.
    subst h'. destruct rule as [moved new permitted | | | | | | | | | | | | | | | |]; auto.
    expose_hardware. unfold update. split_if; unpack; auto.
  Qed.

  Lemma overwrite_cases ram start length content address :
    overwrite ram start length content address = ram address \/
    exists offset, 0 <= offset < length /\ address = start + offset.
  Proof. unfold overwrite. split_if; [right; exists (address - start); lia | now left]. Qed.

  Lemma effect_on_ram address :
    ram h' address = ram h address \/
    match owner_at g address with
    | Hypervisor => True
    | Os => who = TheOs \/ in_call_buffer s c address
    | Private d => ~ bystander s c who d \/ in_reply_area p s c d address
    | _ => False
    end.
  Proof.
    subst h'.
    destruct rule as [| space page target [valid _] | | frame [_ permitted] | d ? ? ? _ _ placed
                     | d ? ? ? _ _ _ placed | | | | | | | | | | d ? ? ? _ _ _ involved placed |];
                       auto.
    { destruct (owner_at g address) eqn:owner; auto; left;
        apply (map_leaves_guests_ram p g h ok true_before); congruence. }
    all: expose_hardware; edestruct overwrite_cases as [same | (offset & inside & place)];
      [left; exact same | right; rewrite place].
    - unfold owner_at. replace (frame_of _) with frame by (unfold frame_of; lia).
      destruct (owner_in g frame); tauto.
    - apply placed in inside as (-> & ? & _). auto.
    - apply placed in inside as (-> & ? & _). auto.
    - rewrite placed; auto.
  Qed.

  Lemma effect_on_measurement d : bystander s c who d -> measured h' d = measured h d.
  Proof. intros uninvolved. subst h'. destruct rule; trivial; apply update_other; congruence. Qed.

  Lemma effect_handles address : handles e address ->
    match owner_at g address with Os | Private _ => True | _ => False end.
  Proof.
    clear - rule.
    assert (inside : forall start length (fact : Z -> Prop), 0 <= address - start < length ->
              (forall offset, 0 <= offset < length -> fact (start + offset)) -> fact address).
    { intros start length fact range all. rewrite <- (Zplus_minus start address). auto. }
    destruct rule as [| | | frame [_ permitted] | d ? ? ? _ _ placed | d ? ? ? _ _ _ placed
                     | | | d frame _ private | | | | | | d ? ? ? _ placed | d ? ? ? _ _ _ _ placed
                     |];
      cbn [handles map_page]; try contradiction.
    - intros <-. unfold owner_at. now destruct (owner_in g _).
    - intros [range | range]; pattern address; apply (inside _ _ _ range);
        intros offset (to & _ & from & _)%placed; now rewrite ?to, ?from.
    - intros [range | range]; pattern address; apply (inside _ _ _ range);
        intros offset (to & _ & from & _)%placed; now rewrite ?to, ?from.
    - intros <-. unfold owner_at. now rewrite private.
    - intros range. pattern address. apply (inside _ _ _ range). now intros offset [-> _]%placed.
    - intros range. pattern address. apply (inside _ _ _ range). now intros offset ->%placed.
  Qed.

  Lemma effect_on_translation d address : bystander s c who d -> 0 <= d < domain_count ->
    translate p h' (domain_space d) address = translate p h (domain_space d) address \/
    translate p h (domain_space d) address = None /\
    exists new, translate p h' (domain_space d) address = Some new /\
                owners h' (frame_of new) = Private d /\ ram h' new = 0.
  Proof.
    intros uninvolved domains.
    pose proof (sound_after_effect p s c who g h rest e g' answer ok true_before rule)
      as true_after.
    rewrite (translate_sound p g h), (translate_sound p g' h') by (trivial; spaces).
    clear true_after. subst h'.
    destruct rule as [| space page target (valid & _ & unused) | | | | | | | | | | | | | | |]; auto.
    unfold target_of. expose_ledger. unfold update2. destruct (page_exists _ _); [| now left].
    split_if; [right | now left]. unpack.
    replace (domain_space d - first_domain_space) with d in unused by (clear unused; spaces).
    destruct unused as (-> & frame & -> & is_zeroed & private); [spaces | exact uninvolved |].
    split; [reflexivity |]. exists (physical frame address). split; [reflexivity |].
    apply (sound_zeroed _ _ _ true_before) in is_zeroed as [zero _]. split.
    - rewrite frame_of_physical, <- private. apply true_before.
    - rewrite <- (zero (physical frame address)) by apply frame_of_physical.
      apply (map_leaves_guests_ram p g h ok true_before); [exact valid |].
      unfold owner_at. rewrite frame_of_physical. congruence.
  Qed.

  Lemma sound_switch_keeps_registers cpu next ctx file :
    (forall other, context_in g other <> context_of next) ->
    has_registers h ctx file -> has_registers (switch cpu next h) ctx file.
  Proof.
    intros vacant. apply registers_kept_by_switch; intros other;
      rewrite !(context_on_sound p g h true_before); [apply vacant | apply true_before].
  Qed.

  Lemma leave_keeps_registers d v ctx file reason first second third :
    context_in g (call_cpu c) = Vcpu d v -> ctx <> OsOn (call_cpu c) -> has_registers h ctx file ->
    has_registers
      (perform_effect p (call_cpu c) answer (Leave reason first second third) h) ctx file.
  Proof.
    intros visiting other held.
    apply registers_kept with (h := switch (call_cpu c) (os_control p (call_cpu c)) h);
      trivial.
    - intros cpu. unfold context_on. expose_hardware. cbn [same_agent]. unfold update.
      split_if; [now intros <- | reflexivity].
    - apply sound_switch_keeps_registers; [| exact held]. eapply os_context_vacant; eassumption.
  Qed.

  Lemma effect_on_vcpu d v file : bystander s c who d -> has_registers h (Vcpu d v) file ->
    has_registers h' (Vcpu d v) file \/
    has_registers h' (Vcpu d v) (update file (pending_interrupt timer_vector) 1) /\
    timer_due s (call_time c) d v = true.
  Proof.
    intros uninvolved held. subst h'.
    destruct rule as [| | | | | | | | | | | d' v' vector timely | | | | |]; auto.
    - left. apply registers_kept_by_saving; congruence.
    - left. apply registers_kept_by_saving; congruence.
    - destruct (same_context_spec (Vcpu d v) (Vcpu d' v')) as [[= <- <-] | other].
      2: { left. now apply registers_kept_by_saving. }
      destruct (timely uninvolved) as [-> due].
      destruct held as [running | [resting <-]]; [now do 2 left |].
      right. split; [right | exact due]. split; [exact resting |]. cbn. now rewrite !Z.eqb_refl.
    - left. now apply sound_switch_keeps_registers.
    - left. now eapply leave_keeps_registers; [eassumption | |].
    - left. apply registers_kept_by_saving; congruence.
  Qed.

  Lemma effect_on_os cpu file : has_registers h (OsOn cpu) file ->
    has_registers h' (OsOn cpu) file \/
    call_cpu c = cpu /\
    exists reason first second third,
      has_registers h' (OsOn cpu) (with_exit reason first second third file).
  Proof.
    intros held. subst h'.
    destruct rule as [| | | | | | | | | | | | | d v reason first second third visiting _ _ | | |];
      auto.
    - left. now apply sound_switch_keeps_registers.
    - destruct (Z.eq_dec (call_cpu c) cpu) as [<- | other].
      2: { left. eapply leave_keeps_registers; [eassumption | congruence | exact held]. }
      right. split; [reflexivity |]. exists reason, first, second, third.
      destruct held as [(other & running & _) | [_ <-]].
      + rewrite (context_on_sound p g h true_before) in running.
        now eapply os_context_vacant in running; [| eassumption..].
      + left. exists (call_cpu c). unfold context_on. expose_hardware. cbn [same_agent].
        now rewrite update_same, Z.eqb_refl.
  Qed.
End Effect.

(** * All other steps *)

(** Only an agent that [acts] changes anything: its own registers, and frames that it may use. *)
Record quiet (p : platform) (g : ledger) (acts : agent -> Prop) (h h' : hardware) : Prop := {
  quiet_sound : sound p g h';
  quiet_owners : owners h' = owners h;
  quiet_measured : measured h' = measured h;
  quiet_saved : saved h' = saved h;
  quiet_controls : control_of h' = control_of h;
  quiet_live : forall a, live h' a = live h a \/ acts a;
  quiet_ram : forall address, ram h' address = ram h address \/
    exists a, acts a /\ may_use (owners h (frame_of address)) (actor_of h a)
}.

Lemma set_live_quiet p g (acts : agent -> Prop) h a file :
  sound p g h -> acts a -> quiet p g acts h (set_live a file h).
Proof.
  intros true_before acting. constructor; auto; [unchanged_clauses true_before |].
  intros b. expose_hardware. destruct (same_agent_spec b a) as [-> |]; auto.
Qed.

Lemma quiet_keeps_registers p g acts h h' ctx file : quiet p g acts h h' ->
  (forall cpu, context_on h cpu = ctx -> ~ acts (Cpu cpu)) ->
  has_registers h ctx file -> has_registers h' ctx file.
Proof.
  intros [_ _ _ same_saved same_controls lives _] passive.
  apply registers_kept; [trivial | congruence |].
  intros cpu running%passive. now destruct (lives (Cpu cpu)).
Qed.

Section Step.
  Context {tables : Type} (sys : system tables) (stands_for : tables -> state -> Prop).
  Hypothesis correct : implements sys stands_for.
  Local Notation p := (platform_of sys).

  Inductive footprint (m : machine tables) (g : ledger) (act : action) (m' : machine tables) :
    Prop :=
  | quiet_step :
      quiet p g (fun a => author m act = Some (actor_of (hw m) a, true)) (hw m) (hw m') ->
      footprint m g act m'
  | effect_step answer k e rest g' :
      lock m = Some k -> author m act = Some (caller k, negb (forced k)) ->
      genuine (book m) k ->
      allowed p (book m) (the_call k) (caller k) g rest e g' ->
      hw m' = perform_effect p (call_cpu (the_call k)) answer e (hw m) ->
      next_effect m' = hd_error rest -> footprint m g act m'.

  Theorem step_footprint m act m' : reachable sys m -> step sys m act = Some m' ->
    exists g, invariant p (book m) /\ sound p g (hw m) /\ footprint m g act m'.
  Proof.
    intros reached stepped. pose proof (platform_accepted _ _ correct) as ok.
    destruct (reachable_transition sys _ correct m act m' reached stepped)
      as (g & holds & true_before & how).
    exists g. do 2 (split; [assumption |]).
    destruct how as [a what h' move | | | cpu [code |] | answer k e rest g' held | |].
    6: { eapply effect_step with (k := k); try eassumption; try reflexivity. cbn. now rewrite held.
           }
    all: apply quiet_step; cbn [hw with_hardware with_lock deliver author];
      try solve [now apply set_live_quiet | constructor; auto; unchanged_clauses true_before].
    - pose proof (sound_after_move p g _ a what h' ok true_before move) as true_after.
      destruct (move_cases p g _ ok true_before a what h' move) as [| | entry register _ hit];
        [now apply set_live_quiet | constructor; auto..].
      intros address. expose_hardware. unfold update. split_if; [right | now left]. unpack.
      exists a. rewrite (sound_owners _ _ _ true_before). split; [reflexivity |].
      now apply (hit_is_usable p g _ true_before).
    - constructor; auto. now apply sound_after_caching.
  Qed.
End Step.
