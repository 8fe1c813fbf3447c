(** Each security property can fail. For each, one fault in the specification gives a machine with
    a run, computed here, that breaks the property. So the statements notice real faults, and do
    so whatever the shape of their proofs. *)

From Amphibox.Spec Require Export Security.Measurement.
From Amphibox.Proofs Require Export Examples.Scripts.

(** The machine that runs a specification directly. *)
Definition running (behaviour : state -> call -> outcome) : system state :=
  {| platform_of := small; iommu_present := true;
     booted := fun s h => s = first_state small /\ h = first_hardware small;
     respond := fun s c => let o :=
       behaviour s c in Some (status_of o, state_after s o, effects_of o) |}.

Definition first : machine state := first_machine small (first_state small).

Lemma first_reachable behaviour : reachable (running behaviour) first.
Proof. now apply reachable_start, (first_machine_starts (running behaviour)). Qed.

(** The control: with no fault, this machine has all the properties, as [Security] proves them of
    any that implements the specification. *)
Theorem without_a_fault : implements (running (specification small)) eq.
Proof.
  constructor; [exact small_accepted | reflexivity | |].
  - intros s h [-> ->]. split; [reflexivity |].
    split; [exact (first_ram_holds_tables small small_accepted) | reflexivity].
  - intros s ? c <- _ _. eexists. split; reflexivity.
Qed.

(** The specification, but for some effects of one hypercall. *)
Definition omitting (faulty : Z) (omitted : effect -> bool) (s : state) (c : call) : outcome :=
  match specification small s c with
  | Done next effects =>
      Done next (filter (fun e => negb ((call_number c =? faulty) && omitted e)) effects)
  | refused => refused
  end.

Definition frame := 20.
Definition place := address_of frame 0.
Definition buffer := address_of 21 0.
Definition sandbox := domain_space 0.

Definition run_sandbox : list action := vmmcall 6 [0; 0; buffer; 8] 1.

(** Domain 0 is created with no frames, launched, run and interrupted. *)
Definition empty_sandbox : list action :=
  vmmcall 1 [0; kind_program; 0] 3 ++ vmmcall 3 [0; 0; 1] 4 ++ run_sandbox ++ interrupted.

Definition sandbox_with_frame : list action := empty_sandbox ++ vmmcall 4 [0; 0; frame] 7.

Definition continue := Continue (fun _ => 0).

Ltac computed := now vm_compute.

(** * [grant] forgets to flush: the OS reads the frame through a translation that it cached *)

Definition no_flush :=
  running (omitting 4 (fun e => match e with Flush _ => true | _ => false end)).

Theorem a_missing_flush_breaks_isolation : ~ isolates_memory no_flush.
Proof.
  intros [isolated _]. set (reading := Read (entry_for os_space place place) scratch).
  destruct (script_then_step no_flush first
              (peek os_space place place ++ empty_sandbox ++ vmmcall 4 [0; 0; frame] 5)
                (Move (Cpu 0) reading)
              (fun m _ => owned (hw m) frame (Private 0) && only TheOs (actor_of (hw m) (Cpu 0))))
    as (m & m' & reached & stepped & [private%owned_is in_os]%andb_prop);
      [apply first_reachable | computed |].
  specialize (isolated m _ _ m' reached stepped). cbv beta iota delta [reading] in isolated.
  change (frame_of _) with frame in isolated. rewrite private in isolated.
  now rewrite isolated in in_os.
Qed.

(** * With no IOMMU, even the real monitor loses a frame to a device *)

Theorem isolation_needs_an_iommu : ~ isolates_memory (amphibox small false).
Proof.
  intros [isolated _]. set (reading := Read (entry_for dma_space place place) scratch).
  destruct (script_then_step (amphibox small false)
      (first_machine small (encode small (first_state small)))
              (sandbox_with_frame ++ [Move (DmaDevice 0) (Fill place false)])
                (Move (DmaDevice 0) reading)
              (fun m _ => owned (hw m) frame (Private 0)))
    as (m & m' & reached & stepped & private%owned_is);
    [apply reachable_start, amphibox_starts, small_accepted | computed |].
  specialize (isolated m _ _ m' reached stepped). cbv beta iota delta [reading] in isolated.
  change (frame_of _) with frame in isolated. now rewrite private in isolated.
Qed.

(** * [release] forgets to zero: the secret goes back to the OS with the frame *)

Definition no_scrub :=
  running (omitting 14 (fun e => match e with Zero _ => true | _ => false end)).

Theorem a_missing_scrub_leaves_a_secret : ~ scrubs_frames no_scrub.
Proof.
  intros scrubbed.
  destruct (script_then_step no_scrub first
              (sandbox_with_frame ++ run_sandbox ++ poke sandbox 0 place 42
                  ++ begin_vmmcall 14 [0] 3) continue
              (fun m m' => owned (hw m) frame (Private 0) && owned (hw m') frame Os
                  && (ram (hw m') place =? 42)))
    as (m & m' & reached & stepped &
        [[private%owned_is returned%owned_is]%andb_prop secret]%andb_prop);
    [apply first_reachable | computed |].
  destruct (scrubbed m _ m' frame 0 reached stepped) as [zero _].
  rewrite zero in secret; [discriminate | exact private | congruence | reflexivity].
Qed.

(** * [request] copies eight bytes too many: the OS gets bytes that the sandbox did not name

    The fault keeps the frames scrubbed and isolated, so only confidentiality notices it. *)

Definition long_copy := running (fun s c =>
  match specification small s c with
  | Done next (Copy destination source length :: rest) =>
      Done next (Copy destination source (length + 8) :: rest)
  | other => other
  end).

Theorem a_long_copy_breaks_confidentiality : ~ keeps_sandboxes_secret long_copy.
Proof.
  intros secret. destruct (secret 0) as (_ & named & _).
  destruct (script_reaches long_copy first (sandbox_with_frame ++ run_sandbox
        ++ begin_vmmcall 12 [0; 0; 0; 0] 1)
              (fun m => match lock m, next_effect m with
                        | Some k, Some (Copy _ _ length) =>
                            only (TheDomain 0) (caller k) && (argument2 (the_call k) =? 0)
                              && (length =? 8)
                        | _, _ => false
                        end)) as (m & _ & reached & found); [apply first_reachable | computed |].
  destruct (lock m) as [k |] eqn:held; [| easy].
  destruct (next_effect m) as [[| | | | destination source length | | | | | | | | | |] |] eqn:next;
    try easy.
  destruct (caller k) as [| d] eqn:calling; [easy |]. cbn [only] in found. unpack.
  destruct (named m k _ reached held calling next) as [_ bounded].
  destruct (bounded 0) as (? & _ & inside); lia.
Qed.

(** The same fault in [reply] shows a domain bytes that the OS did not name. *)
Theorem a_long_copy_breaks_os_secrecy : ~ keeps_os_secret long_copy.
Proof.
  intros [_ named].
  destruct (script_reaches long_copy first
              (sandbox_with_frame ++ run_sandbox ++ vmmcall 12 [0; 0; 0; 64] 2 ++
               begin_vmmcall 7 [0; 0; buffer; 0] 1)
              (fun m => match lock m, next_effect m with
                        | Some k, Some (Copy _ _ length) =>
                            only TheOs (caller k) && (argument3 (the_call k) =? 0) && (length =? 8)
                        | _, _ => false
                        end)) as (m & _ & reached & found); [apply first_reachable | computed |].
  destruct (lock m) as [k |] eqn:held; [| easy].
  destruct (next_effect m) as [[] |] eqn:next; try easy.
  destruct (caller k) eqn:calling; [| easy]. unpack.
  destruct (named m k _ reached held calling next) as [_ bounded]. destruct (bounded 0); lia.
Qed.

(** And the scrub again, seen as two runs that make the same calls but store different bytes. *)
Theorem a_missing_scrub_breaks_confidentiality : ~ keeps_sandboxes_secret no_scrub.
Proof.
  intros secret. destruct (secret 0) as (unobservable & _). set (hidden := only (TheDomain 0)) in *.
  set (keeping value := poke sandbox 0 place value ++ vmmcall 14 [0] 8).
  destruct (steps no_scrub first (sandbox_with_frame ++ run_sandbox)) as [m |] eqn:prepared.
  2: { apply (f_equal is_none) in prepared. revert prepared. computed. }
  assert (reached : reachable no_scrub m) by eauto using steps_reachable, first_reachable.
  assert (of_m : forall A (fact : machine state -> A),
            Some (fact m)
              = option_map fact (steps no_scrub first (sandbox_with_frame ++ run_sandbox)))
    by (intros; now rewrite prepared).
  assert (ends : forall value, value = 1 \/ value = 2 ->
            passes no_scrub m (keeping value) (fun m' =>
                  owned (hw m') frame Os && (ram (hw m') place =? value)) = true).
  { intros value choice. enough (Some (passes no_scrub m (keeping value) _) = Some true) as [= ->]
        by reflexivity.
    rewrite (of_m _ (fun m => passes no_scrub m _ _)). destruct choice as [-> | ->]; computed. }
  destruct (script_reaches _ _ _ _ reached (ends 1 ltac:(auto)))
    as (m1 & run1 & _ & [returned%owned_is one]%andb_prop).
  destruct (script_reaches _ _ _ _ reached (ends 2 ltac:(auto)))
    as (m2 & run2 & _ & [_ two]%andb_prop).
  assert (similar : alike hidden m1 m2).
  { apply (proj1 (unobservable m m reached reached ltac:(now constructor)) _ _ _ _ run1 run2).
    enough (Some (observations no_scrub hidden m (keeping 1))
        = Some (observations no_scrub hidden m (keeping 2)))
      by congruence.
    rewrite (of_m _ (fun m => observations _ _ m (keeping 1))),
      (of_m _ (fun m => observations _ _ m (keeping 2))).
    computed. }
  rewrite (same_ram _ _ _ similar) in one; [lia |].
  unfold hidden_address. change (frame_of place) with frame. now rewrite returned.
Qed.

(** * [grant] accepts a page in use: the OS replaces a sandbox's page with another frame *)

Definition replacing := running (fun s c =>
  specification small
    (if call_number c =? 4 then set_frame (argument0 c) (argument1 c) None s else s) c).

Theorem replacing_a_page_breaks_integrity : ~ keeps_sandboxes_intact replacing.
Proof.
  intros intact. set (seen (m : machine state) := translate small (hw m) (domain_space 0) 0).
  destruct (script_then_step replacing first (sandbox_with_frame ++ begin_vmmcall 4 [0; 0;
        22] 7) continue
              (fun m m' => match author m continue, seen m, seen m' with
                           | Some (TheOs, _), Some old, Some new =>
                               in_phase (book m) 0 Running && negb (is_jail (book m) 0)
                                 && (old <? new)
                           | _, _, _ => false
                           end)) as (m & m' & reached & stepped & found);
                             [apply first_reachable | computed |].
  destruct (author m continue) as [[[|] chosen] |] eqn:by_os; try easy.
  destruct (seen m) as [old |] eqn:before, (seen m') as [new |] eqn:after; try easy.
  destruct (intact m _ m' 0 reached stepped) as (_ & _ & _ & kept & _);
    [expose; lia | congruence |].
  subst seen. cbv beta in before, after. cbn [platform_of replacing running] in kept.
  destruct (kept 0) as [same | [unused _]]; [| congruence]. assert (new = old) by congruence. lia.
Qed.

(** * [request] does not check the buffer's size: the sandbox writes past the call buffer *)

Definition overflowing := running (fun s c =>
  match visit_of s (call_cpu c) with
  | Some (Build_visit d v address _) =>
      specification small (set_visit (call_cpu c) (Some (Build_visit d v address frame_size)) s) c
  | None => specification small s c
  end).

Theorem a_missing_bound_breaks_os_protection : ~ keeps_os_intact overflowing.
Proof.
  intros intact. set (victim := buffer + 8).
  destruct (script_then_step overflowing first
              (sandbox_with_frame ++ run_sandbox ++ poke sandbox 8 (place + 8) 42
                  ++ begin_vmmcall 12 [0; 0; 9; 0] 1)
              continue
              (fun m m' => match lock m with
                           | Some k =>
                               match caller k, visit_of (book m) (call_cpu (the_call k)) with
                               | TheDomain _, Some stay =>
                                   owned (hw m) (frame_of victim) Os
                                     && (ram (hw m) victim <? ram (hw m') victim)
                                   && (buffer_address stay + buffer_size stay <=? victim)
                               | _, _ => false
                               end
                           | None => false
                           end)) as (m & m' & reached & stepped & found);
                             [apply first_reachable | computed |].
  clearbody victim. destruct (lock m) as [k |] eqn:held; [| easy].
  destruct (caller k) as [| d] eqn:calling; [easy |].
  destruct (visit_of _ _) as [stay |] eqn:visiting; [| easy].
  apply andb_prop in found as [[of_os%owned_is changed]%andb_prop outside].
  destruct (intact m _ m' d (negb (forced k)) reached stepped) as (kept & _);
    [cbn; now rewrite held, calling |].
  destruct (kept victim) as (_ & [same | [lent | (k' & held' & stay' & visiting' & inside)]]);
    [now rewrite of_os | lia | congruence |].
  assert (k' = k) as -> by congruence. assert (stay' = stay) as -> by congruence. lia.
Qed.

(** * [create] measures no word: a debug sandbox passes for a production one *)

Definition unmeasured :=
  running (omitting 1 (fun e => match e with HashWord _ _ => true | _ => false end)).

Theorem an_unmeasured_flag_breaks_the_measurement : ~ measurements_bind unmeasured unmeasured.
Proof.
  intros binding.
  destruct (script_reaches unmeasured first
              (vmmcall 1 [0; kind_program; 0] 1 ++ vmmcall 3 [0; 0; 1] 4 ++
               vmmcall 1 [1; kind_program; 1] 1 ++ vmmcall 3 [1; 0; 1] 4)
              (fun m => if list_eq_dec Z.eq_dec (measured (hw m) 0) (measured (hw m) 1)
                        then is_none (lock m)
                          && (in_phase (book m) 0 Ready && in_phase (book m) 1 Ready)
                             && (debug_of (domain_of (book m) 0) <? debug_of (domain_of (book m) 1))
                        else false)) as (m & _ & reached & found);
                          [apply first_reachable | computed |].
  destruct (list_eq_dec _ _ _) as [same |]; [| easy].
  apply andb_prop in found as [[unlocked [ready0 ready1]%andb_prop]%andb_prop flags].
  destruct (lock m) eqn:held; [easy |].
  destruct (binding _ (fun bytes => bytes) m 0 m 1 reached reached)
    as [(_ & equal & _) | [different _]];
    try easy. lia.
Qed.
