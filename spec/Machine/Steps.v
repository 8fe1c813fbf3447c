(** The whole machine: hardware, a monitor, and an adversary who chooses every step.

    A hypercall takes many steps. The monitor's program runs when the lock is taken, which nobody
    can notice, as it reads only its own arrays. Its effects then happen one at a time, and every
    other CPU and device goes on between them. *)

From Amphibox.Spec Require Export Machine.Effects Machine.Guests Monitor.Boot Monitor.Interface.

(** A platform with a monitor, whose own data has the type [tables]. *)
Record system (tables : Type) := {
  platform_of : platform;
  iommu_present : bool;
  booted : tables -> hardware -> Prop;
  respond : tables -> call -> option (Z * tables * list effect)  (** status, data, effects *)
}.
Arguments platform_of {tables}.
Arguments iommu_present {tables}.
Arguments booted {tables}.
Arguments respond {tables}.

(** A hypercall under way. It is [forced] if the glue made it, for an interrupt or a fault. *)
Record progress := { the_call : call; caller : actor; forced : bool; remaining : list effect }.

Definition with_remaining (k : progress) (effects : list effect) : progress :=
  {| the_call := the_call k; caller := caller k; forced := forced k; remaining := effects |}.

(** [book] is the specification's state after the last finished hypercall. It gives the theorems
    their vocabulary, and no step depends on it. *)
Record machine (tables : Type) := {
  hw : hardware;
  data : tables;
  lock : option progress;
  book : state
}.
Arguments hw {tables}.
Arguments data {tables}.
Arguments lock {tables}.
Arguments book {tables}.

Inductive action :=
| Move (a : agent) (what : move)
| Evict (a : agent) (entry : cached)   (** a TLB may forget anything at any time *)
| Tick (duration : N)                  (** nothing else changes the clock *)
| Trap (cpu : Z) (cause : option Z)    (** VMMCALL (APM 15.18), or a domain's exit for a cause *)
| Continue (answer : bytes)            (** the next effect happens *)
| Split (length : Z)                   (** a copy will happen in two parts *)
| Finish.                              (** the lock is released *)

(** Where the glue makes two calls in one exit, or turns a refusal into an exception, the guest
    could have done as much with a [Compute] of its own. So could a jail for which the glue yields
    with a description of a forbidden access, and later ends that access with the OS's answer. *)
Definition trap_call (h : hardware) (cpu : Z) (cause : option Z) : call :=
  let word register := live h (Cpu cpu) register mod word_limit in
  let now := clock h mod word_limit in
  match cause with
  | None => Build_call cpu (word ring) now (word rax) (word rdi) (word rsi) (word rdx) (word rcx)
  | Some code => Build_call cpu 0 now yield_number (code mod word_limit) 0 0 0
  end.

Definition deliver (cpu : Z) (cause : option Z) (status : Z) (h : hardware) : hardware :=
  match cause with
  | None => set_live (Cpu cpu) (update (live h (Cpu cpu)) rax status) h
  | Some _ => h
  end.

Definition is_cpu (cpu : Z) : bool := (0 <=? cpu) && (cpu <? cpu_count).

(** A CPU that waits for the lock is, to the model, one that has not trapped yet. *)
Definition in_guest_mode (holder : option progress) (a : agent) : bool :=
  match a, holder with
  | DmaDevice _, _ => true
  | Cpu cpu, None => is_cpu cpu
  | Cpu cpu, Some k => is_cpu cpu && negb (cpu =? call_cpu (the_call k))
  end.

Section Steps.
  Context {tables : Type} (sys : system tables).
  Let p := platform_of sys.

  Definition with_hardware (m : machine tables) (h : hardware) : machine tables :=
    {| hw := h; data := data m; lock := lock m; book := book m |}.

  Definition with_lock (m : machine tables) (k : progress) : machine tables :=
    {| hw := hw m; data := data m; lock := Some k; book := book m |}.

  (** [None] if the action cannot happen now. *)
  Definition step (m : machine tables) (act : action) : option (machine tables) :=
    let h := hw m in
    match act, lock m with
    | Move a what, holder =>
        if in_guest_mode holder a
        then option_map (with_hardware m) (make_move p (iommu_present sys) a what h)
        else None
    | Evict a entry, _ => Some (with_hardware m (set_cached a entry false h))
    | Tick duration, _ => Some (with_hardware m (set_clock (clock h + Z.of_N duration) h))
    | Trap cpu cause, None =>
        let c := trap_call h cpu cause in
        match is_cpu cpu, respond sys (data m) c with
        | true, Some (status, data', effects) =>
            Some {| hw := deliver cpu cause status h; data := data'; book := book m;
                    lock := Some {| the_call := c; caller := actor_of h (Cpu cpu);
                                    forced := negb (is_none cause); remaining := effects |} |}
        | _, _ => None
        end
    | Continue answer, Some k =>
        match remaining k with
        | e :: rest =>
            Some (with_lock (with_hardware m (perform_effect p (call_cpu (the_call k)) answer e h))
                            (with_remaining k rest))
        | [] => None
        end
    | Split first, Some k =>
        match remaining k with
        | Copy destination source length :: rest =>
            if (0 <=? first) && (first <=? length)
            then Some (with_lock m (with_remaining k
                   (Copy destination source first ::
                    Copy (destination + first) (source + first) (length - first) :: rest)))
            else None
        | _ => None
        end
    | Finish, Some k =>
        match remaining k with
        | [] => Some {| hw := h; data := data m; lock := None;
                        book := state_after (book m) (specification p (book m) (the_call k)) |}
        | _ => None
        end
    | _, _ => None
    end.

  Fixpoint steps (m : machine tables) (acts : list action) : option (machine tables) :=
    match acts with
    | [] => Some m
    | act :: rest => match step m act with Some next => steps next rest | None => None end
    end.

  (** Just after boot. The rest of RAM, and the OS's and devices' registers, are arbitrary. *)
  Record starts (m : machine tables) : Prop := {
    start_booted : booted sys (data m) (hw m);
    start_unlocked : lock m = None;
    start_book : book m = first_state p;
    start_in_os : forall cpu, control_of (hw m) cpu = os_control p cpu;
    start_uncached : forall a entry, tlb (hw m) a entry = false;
    start_blank : forall d v, saved (hw m) (Vcpu d v) = blank;
    start_unmeasured : forall d, measured (hw m) d = []
  }.

  Inductive reachable : machine tables -> Prop :=
  | reachable_start m : starts m -> reachable m
  | reachable_step m act m' : reachable m -> step m act = Some m' -> reachable m'.
End Steps.
