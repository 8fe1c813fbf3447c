(** Private data stays inside. The invariant ties each label to what the programs can see: a name's
    to the rules, a handle's to its route, and a descriptor's to its handle's. *)

From Amphibox.Proofs Require Import Routes.Matcher Routes.Moves.
From Amphibox.Proofs Require Marshaler.Soundness.
From Amphibox.Spec Require Import Routing.Flows.

Definition route_for (l : data_label) : Z :=
  match l with Private => route_inside | Public => route_forwarded | Encrypted => route_backing end.

Lemma invoke_ends f words m result m' :
  ends_with f words m result m' [] -> invoke f words m = Some (result, m').
Proof. unfold invoke. now intros ->. Qed.

(** * What the marshaler lets through *)

Lemma marshaler_checks_rights f frame : is_a_call f frame ->
  exists status m made, Marshaler.ends_with Marshal.marshal_request [] frame status m made /\
    (status = Encoding.marshal_ok ->
     forall i, 0 <= i < argument_count -> is_descriptor (argument_at f i) = true ->
     let handle := m Frame.Values i 0 in
     handle = frame Frame.Words i 0 /\ 0 <= handle < handle_limit /\ frame Frame.Rights handle 0 <> 0).
Proof.
  intros (formed & held & words).
  destruct (proj1 (Soundness.forms_are_marshaled f formed)
                  (slice (Frame.vector (frame Frame.Words)) 0 argument_count) frame)
    as (status & m & made & ran & _ & outcome).
  { split; [exact held|]. intros i range. cbn [Calls.words]. rewrite entry_slice by exact range.
    split; [reflexivity|now apply words]. }
  exists status, m, made. split; [exact ran|]. intros ok i range descriptor.
  destruct outcome as [[fault _]|(s & _ & judged & _ & sent)]; [now rewrite ok in fault|].
  destruct (sent ok) as ([values _] & _). destruct (values i range) as [-> [positive _]].
  split.
  { cbn [Calls.request_of Messages.values]. rewrite entry_slice by exact range.
    unfold Calls.value_of, Calls.scalar. cbn [Calls.form_of Calls.words]. rewrite Z.add_0_l.
    destruct (argument_at f i); try discriminate. now rewrite entry_slice. }
  rewrite ok in judged. revert judged positive. cbn [Calls.form_of]. set (q := Calls.request_of _ s).
  unfold Calls.verdict, Calls.header_verdict.
  destruct (Messages.values_allowed f _) eqn:allowed; [|discriminate].
  destruct (Messages.rights_held _ f _) eqn:rights; [|discriminate]. intros _ positive.
  apply (proj1 (all_below_true _ _)) with (i := i) in allowed, rights; [|exact range..].
  destruct (argument_at f i); try discriminate. cbn [Messages.value_allowed] in allowed.
  split; [lia|]. intros none. unfold Frame.vector in rights. now rewrite none in rights.
Qed.

Section Worlds.

(** The number of processes is a variable, so that nothing tries to compute a sum over them. *)
Context (rules : list rule) (processes : Z) (that_many : processes = process_limit).

Definition handle_in (table : Z -> Z -> Z) : Z -> Z := handle_of (fun _ => table).
Definition count_in (table : Z -> Z -> Z) : Z -> Z := named_here (fun _ => table).

Record sound (w : world) : Prop :=
  { has_rules : holds_rules rules (shared w);
    names_fit : forall kind name, of_name w kind name = label_by (matched_route rules kind name);
    handles_fit : forall handle, shared w Routes handle 0 = route_for (of_handle w handle);
    descriptors_fit : forall process descriptor,
      0 <= process < processes -> 0 <= descriptor < descriptor_limit ->
      let handle := handle_in (tables w process) descriptor in
      0 <= handle <= no_handle /\
      (handle <> no_handle ->
       of_descriptor w process descriptor = of_handle w handle /\ of_handle w handle <> Encrypted);
    all_counted : forall handle, 0 <= handle < handle_limit ->
      shared w Namings handle 0 = sum_below processes (fun p => count_in (tables w p) handle) }.

Lemma sum_bounds term most one n : (forall i, 0 <= term i <= most) -> 0 <= n ->
  0 <= sum_below n term <= n * most /\ (0 <= one < n -> term one <= sum_below n term).
Proof.
  intros bounded. revert n. refine (upwards _ _ _); [rewrite sum_zero; lia|].
  intros n positive shorter. rewrite sum_succ by lia. specialize (bounded n).
  destruct (Z.eq_dec one n) as [->|]; lia.
Qed.

Lemma counts_bounds w handle process : 0 <= process < processes ->
  0 <= count_in (tables w process) handle
  <= sum_below processes (fun p => count_in (tables w p) handle) /\
  sum_below processes (fun p => count_in (tables w p) handle) < 2 ^ 63.
Proof.
  intros range. pose proof (fun p => proj1 (named_here_counts (fun _ => tables w p) handle)) as each.
  destruct (sum_bounds (fun p => count_in (tables w p) handle) descriptor_limit process processes each);
    [lia|].
  specialize (each process). fold (count_in (tables w process)) in each.
  unfold process_limit in that_many. numbers.
Qed.

Definition others (w : world) (process handle : Z) : Z :=
  shared w Namings handle 0 - count_in (tables w process) handle.

Lemma process_is_consistent w process :
  sound w -> 0 <= process < processes -> consistent (others w process) (seen_by w process).
Proof.
  intros fine range. split.
  - intros descriptor open. exact (proj1 (descriptors_fit w fine process descriptor range open)).
  - intros handle handles. pose proof (counts_bounds w handle process range).
    change (named_here _ handle) with (count_in (tables w process) handle).
    unfold others. cbn [seen_by]. rewrite (all_counted w fine handle handles). lia.
Qed.

Lemma first_world_is_sound m : holds_rules rules m -> sound (first_world rules m).
Proof.
  intros table. destruct table_is_correct as [[_ none] _]. split; try easy.
  - intros process descriptor _ range. unfold handle_in, handle_of. cbn [tables first_world].
    split_goal_ifs; numbers.
  - intros handle range. cbn [shared tables first_world].
    destruct (sum_bounds (fun _ => count_in (fun _ _ => 0) handle) 0 0 processes).
    + intros _. specialize (none handle range). unfold count_in. lia.
    + now rewrite that_many.
    + lia.
Qed.

(** * Opening *)

Lemma rules_are_kept m m' :
  (forall a, a <> Entries -> a <> Routes -> a <> Namings -> a <> Names -> m' a = m a) ->
  holds_rules rules m -> holds_rules rules m'.
Proof. intros same. unfold holds_rules, holds_rule. now rewrite !same by easy. Qed.

Definition goes_well (outcome : option (world * list flow)) : Prop :=
  exists w flows, outcome = Some (w, flows) /\ sound w /\ Forall is_harmless flows.

Lemma is_quiet w : sound w -> goes_well (Some (w, [])).
Proof. now exists w, []. Qed.

(** What a call that ends in [route_assign] leaves. *)
Definition reassigns (w : world) (handle : Z) (l : data_label) (done : Z) (m' : memory) : Prop :=
  (forall a, a <> Routes -> a <> Names -> m' a = shared w a) /\
  (done = 0 /\ m' Routes = shared w Routes \/
   done = 1 /\ handle < handle_limit /\ shared w Namings handle 0 = 0 /\
   m' Routes = update2 (shared w Routes) handle 0 (route_for l)).

Lemma assigning w m handle l t (post : option Z -> assertion) :
  is_word handle -> (forall a, a <> Names -> m a = shared w a) ->
  (forall done m' t', reassigns w handle l done m' -> post (Some done) m' t') ->
  calls Programs.route_assign [handle; route_for l] m t post.
Proof.
  intros word same finally. enter. rewrite same by easy. steps; apply finally.
  - split; [auto|]. left. now rewrite same.
  - split; [intros [] ? ?; now try apply same|]. right. cbn [store array_beq].
    rewrite same by easy. repeat split; lia.
Qed.

Lemma reopens w handle l f words m : sound w -> is_word handle ->
  yields f words m [] (fun done m' _ => reassigns w handle l done m') ->
  goes_well (reopened w handle l (invoke f words m)).
Proof.
  intros fine word (done & m' & ran%invoke_ends & same & outcome)%calls_end. rewrite ran.
  apply is_quiet. destruct outcome as [[-> routes]|(-> & range & unnamed & routes)];
    split; cbn [shared tables of_name of_handle of_descriptor Z.eqb];
    rewrite ?routes, ?(same Namings) by easy; try apply fine.
  1, 2: apply rules_are_kept with (m := shared w); [auto|apply fine].
  - intros other. unfold update2, update. destruct (other =? handle); [reflexivity|apply fine].
  - (* No descriptor names the handle, so none has a label that would now be wrong. *)
    intros process descriptor processes_range open. rewrite update_other; [now apply fine|].
    intros named. rewrite (all_counted w fine) in unnamed by numbers.
    pose proof (counts_bounds w handle process processes_range).
    assert (0 < count_in (tables w process) handle); [|lia].
    apply named_here_counts. now exists descriptor.
Qed.

Lemma asking_holds w first second : sound w ->
  holds_rules rules (asking w first second) /\
  holds_name 0 first (asking w first second) /\ holds_name 1 second (asking w first second).
Proof. intros fine. split; [exact (has_rules w fine)|easy]. Qed.

Lemma meant_by_rules w kind name : sound w -> meant w kind name = label_by (route_by rules kind name).
Proof. intros fine. unfold meant, route_by. destruct (is_acceptable kind name); [apply fine|easy]. Qed.

Lemma opening_goes_well w handle kind name : sound w -> is_word handle -> is_word kind ->
  goes_well (act real_programs w (Opens handle kind name)).
Proof.
  intros fine word kinds. apply reopens; [assumption..|]. cbn [opening real_programs].
  destruct (asking_holds w name [] fine) as (table & held & _).
  rewrite meant_by_rules by assumption. unfold label_by, target_of.
  enter. unfold either. steps. use rules_match_computes.
  split; [safety|]. split; intros ->; [steps; apply (assigning w _ handle Public)|].
  4: split; [safety|]; split; intros ->; steps;
     [apply (assigning w _ handle Encrypted)|apply (assigning w _ handle Private)].
  all: first [assumption|now intros []|now intros].
Qed.

Lemma accepting_goes_well w handle listener : sound w -> is_word handle -> is_word listener ->
  goes_well (act real_programs w (Accepts handle listener)).
Proof.
  intros fine word listeners. apply reopens; [assumption..|]. enter. unfold either. steps.
  - split; auto.
  - rewrite (handles_fit w fine). now apply (assigning w).
Qed.

Lemma releasing_goes_well w handle :
  sound w -> is_word handle -> goes_well (act real_programs w (Releases handle)).
Proof.
  intros fine word. apply reopens; [assumption..|]. enter. unfold either. steps.
  now apply (assigning w _ handle Private).
Qed.

(** * Binding and moving *)

Lemma binding_goes_well w process descriptor handle flag :
  sound w -> is_well_typed (Binds process descriptor handle flag) ->
  goes_well (act real_programs w (Binds process descriptor handle flag)).
Proof.
  intros fine (range & descriptors & handles & flags). rewrite <- that_many in range.
  destruct (table_binds _ _ (process_is_consistent w process fine range) descriptor handle flag)
    as (old & m & ran%invoke_ends & [bounded counted] & same & outcome); [assumption..|].
  cbn [act binding real_programs]. rewrite ran. apply is_quiet.
  (* A descriptor is as it was, or it is the one that was bound, and not to a backing handle. *)
  assert (changes : forall other,
    handle_of m other = handle_in (tables w process) other \/
    other = descriptor /\ handle_of m other = handle /\
    (handle <> no_handle -> of_handle w handle <> Encrypted)).
  { intros other. destruct (_ && _) eqn:valid in outcome; [|left; now destruct outcome as [_ ->]].
    apply proj2 in outcome. specialize (outcome other).
    destruct (Z.eqb_spec other descriptor); injection outcome as bound _; [right|now left].
    do 2 (split; [assumption|]). intros open backing. unfold route_of in valid. cbn [seen_by] in valid.
    rewrite (handles_fit w fine), backing in valid. cbn [route_for] in valid. lia. }
  clear outcome. split; cbn [snd rebound shared tables of_name of_handle of_descriptor].
  - apply rules_are_kept with (m := seen_by w process); [auto|exact (has_rules w fine)].
  - apply fine.
  - rewrite same by easy. apply fine.
  - intros p d processes_range open.
    pose proof (descriptors_fit w fine p d processes_range open) as before. cbv zeta in *.
    unfold update. destruct (Z.eqb_spec p process) as [->|elsewhere].
    2: { split_goal_ifs; [unfold update2; now replace (p =? process) with false by lia|exact before]. }
    change (handle_in (m Entries) d) with (handle_of m d). split; [now apply bounded|].
    apply proj2 in before. destruct (changes d) as [kept|(-> & -> & plain)].
    + rewrite <- kept in before. destruct (Z.eqb_spec (handle_of m descriptor) handle) as [<-|]; [|exact before].
      unfold update2. destruct (Z.eqb_spec d descriptor) as [->|]; rewrite Z.eqb_refl; cbn [andb]; tauto.
    + rewrite Z.eqb_refl, update2_same. auto.
  - intros other inside. rewrite (proj2 (counted other inside)). unfold others.
    rewrite (all_counted w fine) by assumption.
    rewrite (sum_changes_once (fun p => count_in (tables w p) other)
               (fun p => count_in (update (tables w) process (m Entries) p) other) process).
    + rewrite update_same. change (named_here m other) with (count_in (m Entries) other).
      split_goal_ifs; lia.
    + lia.
    + intros p different. now rewrite update_other.
Qed.

Lemma moving_goes_well w from to : sound w -> goes_well (act real_programs w (Moves from to)).
Proof.
  intros fine. destruct (asking_holds w from to fine) as (table & held & other_held).
  destruct (rules_are_matched _ _ table from held) as (_ & _ & _ & judged).
  cbn [act moving real_programs]. rewrite (invoke_ends _ _ _ _ _ (judged to other_held)).
  apply is_quiet. cbn [fst]. destruct (Z.eqb_spec (move_verdict rules from to) move_allowed); [|exact fine].
  split; try apply fine. intros kind path. cbn [moved of_name]. rewrite (names_fit w fine).
  destruct (Z.eqb_spec kind rule_path) as [->|]; [|reflexivity].
  destruct (is_within to path) eqn:within; [|reflexivity].
  unfold label_by. cbn [andb]. now rewrite moves_keep_targets.
Qed.

(** * Requests *)

Definition is_routed_in (w : world) (f : form) (frame : Marshaler.memory) (handle : Z) : Prop :=
  (exists i, is_descriptor (argument_at f i) = true /\ handle = frame Frame.Words i 0) /\
  0 <= handle < handle_limit /\ of_handle w handle <> Private.

Lemma only_what_is_routed_crosses w f frame : sound w -> is_a_call f frame ->
  exists sent, crossing real_programs w f frame = Some sent /\
    (forall handle, In handle (fst sent) -> is_routed_in w f frame handle) /\
    Forall is_harmless (shown w sent).
Proof.
  intros fine call. unfold crossing. cbv zeta. set (framed := fun a : Frame.array => _).
  destruct (marshaler_checks_rights f framed call) as (status & m & made & -> & checked).
  cbn [Marshaler.returned Marshaler.final_memory]. eexists. split; [reflexivity|].
  destruct (_ && _) eqn:leaves; [|split; [easy|constructor]].
  apply andb_prop in leaves as [ok%Z.eqb_eq admitted]. rewrite forallb_forall in admitted.
  unfold shown. cbn [fst snd]. set (handles := map (Frame.vector _) _).
  assert (routed : forall handle, In handle handles -> is_routed_in w f frame handle).
  { intros handle (i & <- & [range%in_below descriptor]%filter_In)%in_map_iff.
    destruct (checked ok i range descriptor) as (given & inside & rights).
    split; [now exists i|]. split; [exact inside|].
    intros private. apply rights. cbn [framed]. rewrite (handles_fit w fine).
    unfold Frame.vector in private. now rewrite private. }
  split; [exact routed|]. apply Forall_map, Forall_app. split; apply Forall_map, Forall_forall.
  - intros handle listed. now apply routed.
  - intros path passes%admitted. destruct (asking_holds w path [] fine) as (table & held & _).
    destruct (rules_are_matched _ _ table path held) as (_ & judged%invoke_ends & _).
    cbn [admitting real_programs] in passes. rewrite judged in passes.
    unfold found_by_linux. rewrite !meant_by_rules by assumption. unfold may_forward, label_by in *.
    cbn [is_harmless]. clear - passes.
    destruct (Z.eqb_spec (target_of (route_by rules rule_backing path)) to_backing) as [->|]; [easy|].
    destruct (target_of (route_by rules rule_path path) =? to_linux); [now split_goal_ifs|discriminate].
Qed.

Lemma addressed_is_a_call f handle frame :
  is_word handle -> is_a_call f frame -> is_a_call f (addressed f handle frame).
Proof.
  intros word (formed & held & words). split; [exact formed|]. split; [exact held|].
  intros i range. cbn [addressed]. destruct (is_descriptor _); auto.
Qed.

Lemma writing_goes_well w process descriptor f frame :
  sound w -> is_well_typed (Writes process descriptor f frame) ->
  goes_well (act real_programs w (Writes process descriptor f frame)).
Proof.
  intros fine (range & word & call). rewrite <- that_many in range. cbn [act].
  destruct (table_is_looked_up _ _ (process_is_consistent w process fine range) descriptor 0 word)
    as [->%invoke_ends _].
  cbn [fst]. change (handle_of _ descriptor) with (handle_in (tables w process) descriptor).
  apply (addressed_is_a_call _ (handle_in (tables w process) descriptor)) in call.
  2: { destruct (Z.ltb_spec descriptor descriptor_limit) as [open|closed].
       - destruct (descriptors_fit w fine process descriptor range) as [bounded _]; numbers.
       - unfold handle_in, handle_of. split_goal_ifs; numbers. }
  destruct (only_what_is_routed_crosses w f _ fine call) as (sent & -> & routed & harmless).
  do 2 eexists. split; [reflexivity|]. split; [exact fine|]. apply Forall_app. split; [|exact harmless].
  apply Forall_map, Forall_forall. intros handle ((i & named & given) & inside & public)%routed.
  cbn [addressed] in given. rewrite named in given. subst handle.
  assert (open : 0 <= descriptor < descriptor_limit)
    by (unfold handle_in, handle_of in inside; destruct (descriptor <? _) eqn:? in inside; numbers).
  destruct (descriptors_fit w fine process descriptor range open) as [_ [same plain]]; [numbers|].
  cbn [is_harmless]. rewrite same. now destruct (of_handle w _).
Qed.

Lemma actions_go_well w a : sound w -> is_well_typed a -> goes_well (act real_programs w a).
Proof.
  intros fine typed. destruct a as [| | | | |f frame|].
  - now apply opening_goes_well; try apply typed.
  - now apply accepting_goes_well; try apply typed.
  - now apply releasing_goes_well.
  - now apply binding_goes_well.
  - now apply moving_goes_well.
  - destruct (only_what_is_routed_crosses w f frame fine typed) as (sent & crossed & _ & harmless).
    cbn [act]. rewrite crossed. now exists w, (shown w sent).
  - now apply writing_goes_well.
Qed.

End Worlds.

Lemma private_data_is_kept : keeps_private_data real_programs.
Proof.
  intros rules m actions table typed.
  generalize (first_world_is_sound rules _ eq_refl m table). generalize (first_world rules m).
  induction typed as [|a later well_typed _ rest]; intros w fine; [now exists []|]. cbn [flows_of].
  destruct (actions_go_well rules _ eq_refl w a fine well_typed) as (w' & flows & -> & fine' & harmless).
  cbn [fst snd]. destruct (rest w' fine') as (more & -> & more_harmless).
  eexists. split; [reflexivity|]. now apply Forall_app.
Qed.
