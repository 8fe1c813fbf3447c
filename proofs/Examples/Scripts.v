(** A small machine, and a way to run scripts on it inside Coq. *)

From Coq Require Import String.
From Amphibox.Proofs Require Export Rows Machine.Amphibox.

(** 1 GiB of RAM, with the hypervisor in frames 1 to 8. *)
Definition small : platform :=
  {| table_base := frame_size; nested_format := format_npt; dma_format := format_amd_vi; channels :=
      0;
     hypervisor_first := 1; hypervisor_end := 9; region_count := 1;
     region_at := fun _ => Build_region 0 (2 ^ 30) usable_ram |}.

Lemma small_accepted : accepted small.
Proof. split; [split; [repeat constructor; easy | easy] | reflexivity]. Qed.

Definition address_of (frame offset : Z) : Z := frame * frame_size + offset.

(** * Scripts, all on CPU 0 *)

Definition scratch := 8.  (* a register *)

Definition set_register (register value : Z) : action :=
  Move (Cpu 0) (Compute (fun file => update file register value)).

Definition continue_times (count : nat) : list action := repeat (Continue (fun _ => 0)) count.

(** A whole hypercall that has this many effects. With another count the script cannot run. *)
Definition vmmcall (label : string) (arguments : list Z) (effects : nat) : list action :=
  set_register rax (number (row label)) ::
  map (fun '(register, value) =>
        set_register register value) (combine [rdi; rsi; rdx; rcx] arguments)
  ++ Trap 0 None :: continue_times effects ++ [Finish].

(** The same, stopped with the last of these effects still to come. *)
Definition begin_vmmcall (label : string) (arguments : list Z) (effects : nat) : list action :=
  removelast (removelast (vmmcall label arguments effects)).

Definition entry_for (space guest host : Z) : cached := Build_cached space guest host true true.

Definition poke (space guest host value : Z) : list action :=
  [set_register scratch value; Move (Cpu 0) (Fill guest true);
   Move (Cpu 0) (Write (entry_for space guest host) scratch)].

Definition peek (space guest host : Z) : list action :=
  [Move (Cpu 0) (Fill guest false); Move (Cpu 0) (Read (entry_for space guest host) scratch)].

Definition interrupted : list action := Trap 0 (Some 1) :: continue_times 1 ++ [Finish].

(** * From a computation to a reachable machine

    A machine holds functions, which must not be normalised, so only a test of it is computed. *)

Section Running.
  Context {tables : Type} (sys : system tables).

  Definition passes (m : machine tables) (script : list action) (test : machine tables -> bool) :
    bool :=
    match steps sys m script with Some final => test final | None => false end.

  Lemma steps_reachable script :
    forall m m', reachable sys m -> steps sys m script = Some m' -> reachable sys m'.
  Proof.
    induction script as [| act rest shorter]; cbn [steps]; intros m m' reached; [congruence |].
    destruct (step sys m act) eqn:stepped; [| discriminate]. eauto using reachable_step.
  Qed.

  Lemma script_reaches m script test : reachable sys m -> passes m script test = true ->
    exists final, steps sys m script = Some final /\ reachable sys final /\ test final = true.
  Proof.
    unfold passes. intros reached. destruct (steps sys m script) eqn:ran; [| discriminate].
    eauto using steps_reachable.
  Qed.

  (** A script, and then one step whose two ends pass a test. *)
  Lemma script_then_step m script act (test : machine tables -> machine tables -> bool) :
    reachable sys m ->
    passes m script (fun before => passes before [act] (test before)) = true ->
    exists before after, reachable sys before /\ step sys before act = Some after /\
    test before after = true.
  Proof.
    intros reached (before & _ & reached' & passed)%script_reaches; [| exact reached].
    unfold passes in passed. cbn [steps] in passed.
    destruct (step sys before act) eqn:stepped; [eauto | easy].
  Qed.
End Running.

Definition owned (h : hardware) (frame : Z) (o : owner) : bool :=
  owner_code (owners h frame) =? owner_code o.

Lemma owned_is h frame o : owned h frame o = true -> owners h frame = o.
Proof. intros same%Z.eqb_eq. now apply owner_code_injective. Qed.
