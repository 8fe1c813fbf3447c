(** What one party can change of another. *)

From Amphibox.Spec Require Export Security.Isolation.

Definition launched_sandbox (s : state) (d : Z) : Prop :=
  (in_phase s d Ready || in_phase s d Running) && negb (is_jail s d) = true.

(** The call [c] ends an outstanding request of [d], and the address is in its reply area. *)
Definition in_reply_area (p : platform) (s : state) (c : call) (d address : Z) : Prop :=
  exists slot area frame,
    request_at s d slot = Some area /\
    request_at (state_after s (specification p s c)) d slot = None /\
    frame_at s d (reply_address area / frame_size) = Some frame /\
    0 <= address - physical frame (reply_address area) < reply_capacity area.

(** The address is in the buffer that the OS named when it ran the caller. *)
Definition in_call_buffer (s : state) (c : call) (address : Z) : Prop :=
  exists stay, visit_of s (call_cpu c) = Some stay /\
               0 <= address - buffer_address stay < buffer_size stay.

(** All that a call by someone else may do to the monitor's record of a launched sandbox: end a
    request, and clear a timer that is due. *)
Definition record_kept (s : state) (c : call) (next : state) (d : Z) : Prop :=
  (exists phase, domain_of next d = with_phase phase (domain_of s d)) /\
  (forall slot, request_at next d slot = request_at s d slot \/ request_at next d slot = None) /\
  (forall v, deadline next d v = deadline s d v \/
             deadline next d v = 0 /\ timer_due s (call_time c) d v = true).

Section Integrity.
  Context {tables : Type} (sys : system tables).
  Let p := platform_of sys.

  (** On whose behalf a step happens, and whether they chose it. A forced exit is not the
      domain's choice. *)
  Definition author (m : machine tables) (act : action) : option (actor * bool) :=
    match act, lock m with
    | Move a _, _ => Some (actor_of (hw m) a, true)
    | Trap cpu cause, _ => Some (actor_of (hw m) (Cpu cpu), is_none cause)
    | Continue _, Some k | Finish, Some k => Some (caller k, negb (forced k))
    | _, _ => None
    end.

  Definition during_call (m : machine tables) (fact : call -> Prop) : Prop :=
    exists k, lock m = Some k /\ fact (the_call k).

  (** Until the OS stops a launched sandbox, a step that the sandbox did not choose leaves it as
      it was, but for a reply, a zeroed frame at an unused page, and its own timer. Answers of the
      micro-TPM and the console come within its own calls. *)
  Definition keeps_sandboxes_intact : Prop :=
    forall m act m' d, reachable sys m -> step sys m act = Some m' ->
    launched_sandbox (book m) d -> author m act <> Some (TheDomain d, true) ->
    let h := hw m in
    let h' := hw m' in
    measured h' d = measured h d /\
    (book m' = book m \/ during_call m (fun c => record_kept (book m) c (book m') d)) /\
    (forall address, owners h (frame_of address) = Private d ->
       owners h' (frame_of address) = Private d /\
       (ram h' address = ram h address \/
        during_call m (fun c => in_reply_area p (book m) c d address))) /\
    (forall address,
       translate p h' (domain_space d) address = translate p h (domain_space d) address \/
       translate p h (domain_space d) address = None /\
       exists new, translate p h' (domain_space d) address = Some new /\
                   owners h' (frame_of new) = Private d /\ ram h' new = 0) /\
    (forall v file, has_registers h (Vcpu d v) file ->
       has_registers h' (Vcpu d v) file \/
       has_registers h' (Vcpu d v) (update file (pending_interrupt timer_vector) 1) /\
       during_call m (fun c => timer_due (book m) (call_time c) d v = true)).

  (** A step for a domain, of any kind and in any ring, leaves the OS as it was, but for the call
      buffer, frames lent to that domain, and the four registers in which [run] returns. *)
  Definition keeps_os_intact : Prop :=
    forall m act m' d chosen, reachable sys m -> step sys m act = Some m' ->
    author m act = Some (TheDomain d, chosen) ->
    let h := hw m in
    let h' := hw m' in
    (forall address, may_use (owners h (frame_of address)) TheOs ->
       owners h' (frame_of address) = owners h (frame_of address) /\
       (ram h' address = ram h address \/ owners h (frame_of address) = Lent d \/
        during_call m (fun c => in_call_buffer (book m) c address))) /\
    (forall cpu file, has_registers h (OsOn cpu) file ->
       has_registers h' (OsOn cpu) file \/
       during_call m (fun c => call_cpu c = cpu) /\
       exists reason first second third,
         has_registers h' (OsOn cpu) (with_exit reason first second third file)) /\
    (forall number, live h' (DmaDevice number) = live h (DmaDevice number)).
End Integrity.
