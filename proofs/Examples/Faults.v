(** Each security property can fail. For each, one fault in the specification gives a machine with
    a run, computed here, that breaks the property. So the statements notice real faults, and do
    so whatever the shape of their proofs. *)

From Coq Require Import String.
From Amphibox.Spec Require Export Security.Measurement.
From Amphibox.Proofs Require Export Examples.Scripts.

(** The machine that runs a specification directly. *)
Definition running (behaviour : state -> call -> outcome) : system state :=
  {| platform_of := small; iommu_present := true;
     booted := fun s h => s = first_state small /\ h = first_hardware small;
     respond := fun s c =>
       let o := behaviour s c in Some (status_of o, state_after s o, effects_of o) |}.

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

Definition calls (label : string) (c : call) : bool := Z.eqb (call_number c) (number (row label)).

(** The specification, but for some effects of one hypercall. *)
Definition omitting (faulty : string) (omitted : effect -> bool) (s : state) (c : call) : outcome :=
  match specification small s c with
  | Done next effects =>
      Done next (filter (fun e => negb (calls faulty c && omitted e)) effects)
  | refused => refused
  end.

Definition frame := 20.
Definition place := address_of frame 0.
Definition buffer := address_of 21 0.
Definition sandbox := domain_space 0.

Definition run_sandbox : list action := vmmcall "run" [0; 0; buffer; 8] 1.

(** Domain 0 is created with no frames, launched, run and interrupted. *)
Definition empty_sandbox : list action :=
  vmmcall "create" [0; kind_program; 0] 3 ++ vmmcall "launch" [0; 0; 1] 4 ++
  run_sandbox ++ interrupted.

Definition sandbox_with_frame : list action := empty_sandbox ++ vmmcall "grant" [0; 0; frame] 7.

Definition continue := Continue (fun _ => 0).

Ltac computed := now vm_compute.

(** Closes the side conditions of [script_reaches] and [script_then_step]. *)
Ltac run_script := solve [apply first_reachable | computed].

(** * [grant] forgets to flush: the OS reads the frame through a translation that it cached *)

Definition no_flush :=
  running (omitting "grant" (fun e => match e with Flush _ => true | _ => false end)).

Theorem a_missing_flush_breaks_isolation : ~ isolates_memory no_flush.
Proof.
  intros [isolated _].
  set (script := peek os_space place place ++ empty_sandbox ++ vmmcall "grant" [0; 0; frame] 5).
  set (reading := Read (entry_for os_space place place) scratch).
  set (test (m _ : machine state) :=
         owned (hw m) frame (Private 0) && only TheOs (actor_of (hw m) (Cpu 0))).
  destruct (script_then_step no_flush first script (Move (Cpu 0) reading) test)
    as (m & m' & reached & stepped & [private%owned_is in_os]%andb_prop); [run_script.. |].
  specialize (isolated m _ _ m' reached stepped). cbv beta iota delta [reading] in isolated.
  change (frame_of _) with frame in isolated. rewrite private in isolated.
  now rewrite isolated in in_os.
Qed.

(** * With no IOMMU, even the real monitor loses a frame to a device *)

Theorem isolation_needs_an_iommu : ~ isolates_memory (amphibox small false).
Proof.
  intros [isolated _]. pose proof (amphibox_starts small false small_accepted) as started.
  set (script := sandbox_with_frame ++ [Move (DmaDevice 0) (Fill place false)]).
  set (reading := Read (entry_for dma_space place place) scratch).
  set (test (m _ : machine memory) := owned (hw m) frame (Private 0)).
  apply reachable_start in started.
  destruct (script_then_step _ _ script (Move (DmaDevice 0) reading) test started)
    as (m & m' & reached & stepped & private%owned_is); [computed |].
  specialize (isolated m _ _ m' reached stepped). cbv beta iota delta [reading] in isolated.
  change (frame_of _) with frame in isolated. rewrite private in isolated. discriminate isolated.
Qed.

(** * [release] forgets to zero: the secret goes back to the OS with the frame *)

Definition no_scrub :=
  running (omitting "release" (fun e => match e with Zero _ => true | _ => false end)).

Definition in_sandbox : list action := sandbox_with_frame ++ run_sandbox.

Theorem a_missing_scrub_leaves_a_secret : ~ scrubs_frames no_scrub.
Proof.
  intros scrubbed.
  set (script := in_sandbox ++ poke sandbox 0 place 42 ++ begin_vmmcall "release" [0] 3).
  set (test (m m' : machine state) :=
         owned (hw m) frame (Private 0) && owned (hw m') frame Os && (ram (hw m') place =? 42)).
  destruct (script_then_step no_scrub first script continue test)
    as (m & m' & reached & stepped & found); [run_script.. |].
  apply andb_prop in found as [[private%owned_is returned%owned_is]%andb_prop secret].
  destruct (scrubbed m _ m' frame 0 reached stepped) as [zero _].
  rewrite zero in secret; [discriminate | exact private | congruence | reflexivity].
Qed.

(** The same fault, seen as two runs that make the same calls but store different bytes. *)
Theorem a_missing_scrub_breaks_confidentiality : ~ keeps_sandboxes_secret no_scrub.
Proof.
  intros secret. destruct (secret 0) as (unobservable & _). set (hidden := only (TheDomain 0)) in *.
  set (keeping value := poke sandbox 0 place value ++ vmmcall "release" [0] 8).
  set (shows value (m : machine state) := owned (hw m) frame Os && (ram (hw m) place =? value)).
  set (seen value m := observations no_scrub hidden m (keeping value)).
  set (leaks value m := passes no_scrub m (keeping value) (shows value)).
  assert (both : option_map (fun m => (leaks 1 m, leaks 2 m)) (steps no_scrub first in_sandbox)
                 = Some (true, true)) by computed.
  assert (same : option_map (seen 1) (steps no_scrub first in_sandbox)
                 = option_map (seen 2) (steps no_scrub first in_sandbox)) by computed.
  pose proof (steps_reachable no_scrub in_sandbox first) as reached. clearbody keeping.
  destruct (steps no_scrub first in_sandbox) as [m |]; [| discriminate both].
  specialize (reached m (first_reachable _) eq_refl).
  injection both as passed1 passed2. injection same as same.
  destruct (script_reaches _ _ _ _ reached passed1) as (m1 & run1 & _ & [returned one]%andb_prop).
  destruct (script_reaches _ _ _ _ reached passed2) as (m2 & run2 & _ & [_ two]%andb_prop).
  assert (similar : alike hidden m1 m2).
  { destruct (unobservable m m reached reached) as [two_runs _]; [now constructor |].
    exact (two_runs _ _ _ _ run1 run2 same). }
  rewrite (same_ram _ _ _ similar) in one; [lia |].
  unfold hidden_address. change (frame_of place) with frame. now rewrite (owned_is _ _ _ returned).
Qed.

(** * Copies are eight bytes too long: each side gets bytes that the other did not name *)

Definition long_copy := running (fun s c =>
  match specification small s c with
  | Done next (Copy destination source length :: rest) =>
      Done next (Copy destination source (length + 8) :: rest)
  | other => other
  end).

(** The next effect copies eight bytes for a caller who named none. *)
Definition copies_unnamed (who : actor) (named : call -> Z) (m : machine state) : bool :=
  match lock m, next_effect m with
  | Some k, Some (Copy _ _ length) =>
      only who (caller k) && (named (the_call k) =? 0) && (length =? 8)
  | _, _ => false
  end.

Theorem a_long_copy_breaks_confidentiality : ~ keeps_sandboxes_secret long_copy.
Proof.
  intros secret. destruct (secret 0) as (_ & named & _).
  set (script := in_sandbox ++ begin_vmmcall "request" [0; 0; 0; 0] 1).
  destruct (script_reaches long_copy first script (copies_unnamed (TheDomain 0) argument2))
    as (m & _ & reached & found); [run_script.. |].
  unfold copies_unnamed in found. destruct (lock m) as [k |] eqn:held; [| easy].
  destruct (next_effect m) as [[] |] eqn:next; try easy.
  destruct (caller k) eqn:calling; [easy |]. cbn [only] in found. unpack.
  destruct (named m k _ reached held calling next) as [_ bounded].
  destruct (bounded 0) as (? & _ & inside); lia.
Qed.

Theorem a_long_copy_breaks_os_secrecy : ~ keeps_os_secret long_copy.
Proof.
  intros [_ named].
  set (script := in_sandbox ++ vmmcall "request" [0; 0; 0; 64] 2 ++
                 begin_vmmcall "reply" [0; 0; buffer; 0] 1).
  destruct (script_reaches long_copy first script (copies_unnamed TheOs argument3))
    as (m & _ & reached & found); [run_script.. |].
  unfold copies_unnamed in found. destruct (lock m) as [k |] eqn:held; [| easy].
  destruct (next_effect m) as [[] |] eqn:next; try easy.
  destruct (caller k) eqn:calling; [| easy]. unpack.
  destruct (named m k _ reached held calling next) as [_ bounded]. destruct (bounded 0); lia.
Qed.

(** * [grant] accepts a page in use: the OS replaces a sandbox's page with another frame *)

Definition replacing := running (fun s c =>
  let forgetful := set_frame (argument0 c) (argument1 c) None s in
  specification small (if calls "grant" c then forgetful else s) c).

Definition first_page (m : machine state) : option Z := translate small (hw m) (domain_space 0) 0.

Definition os_moves_the_page (m m' : machine state) : bool :=
  match author m continue, first_page m, first_page m' with
  | Some (TheOs, _), Some old, Some new =>
      in_phase (book m) 0 Running && negb (is_jail (book m) 0) && (old <? new)
  | _, _, _ => false
  end.

Theorem replacing_a_page_breaks_integrity : ~ keeps_sandboxes_intact replacing.
Proof.
  intros intact. set (script := sandbox_with_frame ++ begin_vmmcall "grant" [0; 0; 22] 7).
  destruct (script_then_step replacing first script continue os_moves_the_page)
    as (m & m' & reached & stepped & found); [run_script.. |].
  unfold os_moves_the_page in found.
  destruct (author m continue) as [[[|] chosen] |] eqn:by_os; try easy.
  destruct (first_page m) as [old |] eqn:before, (first_page m') as [new |] eqn:after; try easy.
  destruct (intact m _ m' 0 reached stepped) as (_ & _ & _ & kept & _);
    [expose; lia | congruence |].
  unfold first_page in before, after. cbn [platform_of replacing running] in kept.
  destruct (kept 0) as [same | [unused _]]; [| congruence]. assert (new = old) by congruence. lia.
Qed.

(** * [request] does not check the buffer's size: the sandbox writes past the call buffer *)

Definition overflowing := running (fun s c =>
  match visit_of s (call_cpu c) with
  | Some (Build_visit d v address _) =>
      specification small (set_visit (call_cpu c) (Some (Build_visit d v address frame_size)) s) c
  | None => specification small s c
  end).

Definition domain_writes_past_buffer (victim : Z) (m m' : machine state) : bool :=
  match lock m with
  | Some k =>
      match caller k, visit_of (book m) (call_cpu (the_call k)) with
      | TheDomain _, Some stay =>
          owned (hw m) (frame_of victim) Os && (ram (hw m) victim <? ram (hw m') victim)
          && (buffer_address stay + buffer_size stay <=? victim)
      | _, _ => false
      end
  | None => false
  end.

Theorem a_missing_bound_breaks_os_protection : ~ keeps_os_intact overflowing.
Proof.
  intros intact. set (victim := buffer + 8).
  set (script := in_sandbox ++ poke sandbox 8 (place + 8) 42 ++
                 begin_vmmcall "request" [0; 0; 9; 0] 1).
  destruct (script_then_step overflowing first script continue (domain_writes_past_buffer victim))
    as (m & m' & reached & stepped & found); [run_script.. |].
  clearbody victim. unfold domain_writes_past_buffer in found.
  destruct (lock m) as [k |] eqn:held; [| easy].
  destruct (caller k) as [| d] eqn:calling; [easy |].
  destruct (visit_of _ _) as [stay |] eqn:visiting; [| easy].
  apply andb_prop in found as [[of_os%owned_is changed]%andb_prop outside].
  destruct (intact m _ m' d (negb (forced k)) reached stepped) as (kept & _).
  { cbn. now rewrite held, calling. }
  destruct (kept victim) as (_ & [same | [lent | (k' & held' & stay' & visiting' & inside)]]);
    [now rewrite of_os | lia | congruence |].
  assert (k' = k) as -> by congruence. assert (stay' = stay) as -> by congruence. lia.
Qed.

(** * [create] measures no word: a debug sandbox passes for a production one *)

Definition unmeasured :=
  running (omitting "create" (fun e => match e with HashWord _ _ => true | _ => false end)).

Definition same_hash_other_flag (m : machine state) : bool :=
  if list_eq_dec Z.eq_dec (measured (hw m) 0) (measured (hw m) 1)
  then is_none (lock m) && (in_phase (book m) 0 Ready && in_phase (book m) 1 Ready)
       && (debug_of (domain_of (book m) 0) <? debug_of (domain_of (book m) 1))
  else false.

Theorem an_unmeasured_flag_breaks_the_measurement : ~ measurements_bind unmeasured unmeasured.
Proof.
  intros binding.
  set (launching d debug := vmmcall "create" [d; kind_program; debug] 1 ++
                            vmmcall "launch" [d; 0; 1] 4).
  destruct (script_reaches unmeasured first (launching 0 0 ++ launching 1 1) same_hash_other_flag)
    as (m & _ & reached & found); [run_script.. |].
  unfold same_hash_other_flag in found. destruct (list_eq_dec _ _ _) as [same |]; [| easy].
  apply andb_prop in found as [[unlocked [ready0 ready1]%andb_prop]%andb_prop flags].
  destruct (lock m) eqn:held; [easy |].
  destruct (binding _ (fun bytes => bytes) m 0 m 1 reached reached)
    as [(_ & equal & _) | [different _]]; try easy. lia.
Qed.
