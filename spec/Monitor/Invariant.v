(** What holds of the monitor's state between hypercalls. *)

From Amphibox.Spec Require Export Monitor.Boot Monitor.Hypercalls.

Definition holder (s : state) (d : Z) : owner := if is_jail s d then Lent d else Private d.

Definition has_run (s : state) (d : Z) : bool := in_phase s d Running || in_phase s d Stopped.

Record invariant (p : platform) (s : state) : Prop := {
  (** The hypervisor's frames, the sink and device memory never change hands. *)
  fixed_frames : forall frame,
    match owner_of s frame with
    | Os | Private _ | Lent _ => first_owner p frame = Os
    | fixed => first_owner p frame = fixed
    end;

  (** A domain maps exactly the frames that it holds, each at one page. *)
  mapped_frames_are_held : forall d page frame, frame_at s d page = Some frame ->
    0 <= d < domain_count /\ 0 <= page < page_count /\ 0 <= frame < frame_count /\
    in_phase s d Free = false /\ owner_of s frame = holder s d;
  held_frames_are_mapped : forall d frame,
    owner_of s frame = Private d \/ owner_of s frame = Lent d ->
    exists page, frame_at s d page = Some frame;
  no_alias : forall d page other frame,
    frame_at s d page = Some frame -> frame_at s d other = Some frame -> page = other;

  (** Until a sandbox has run, it has just the frames that were measured. *)
  loaded_frames : forall d page frame, has_run s d = false ->
    In (page, frame) (loaded_of (domain_of s d)) <->
    is_jail s d = false /\ frame_at s d page = Some frame;

  domain_bounds : forall d,
    0 <= kind_of (domain_of s d) <= kind_jail /\ 0 <= debug_of (domain_of s d) <= 1 /\
    0 <= entry_of (domain_of s d) < entry_limit /\ 0 <= vcpus_of (domain_of s d) <= vcpu_count /\
    (in_phase s d Free = false -> 0 <= d < domain_count);

  (** A CPU visits a busy vCPU of a running domain, and no other CPU visits that vCPU. *)
  visits_are_sound : forall cpu stay, visit_of s cpu = Some stay ->
    in_phase s (visited_domain stay) Running = true /\
    0 <= visited_vcpu stay < vcpus_of (domain_of s (visited_domain stay)) /\
    busy s (visited_domain stay) (visited_vcpu stay) = true /\
    0 <= buffer_address stay < physical_limit /\ 0 <= buffer_size stay /\
    within_frame (buffer_address stay) (buffer_size stay) = true;
  one_cpu_a_vcpu : forall cpu other stay stay',
    visit_of s cpu = Some stay -> visit_of s other = Some stay' ->
    visited_domain stay = visited_domain stay' -> visited_vcpu stay = visited_vcpu stay' ->
    cpu = other;
  busy_vcpus_are_visited : forall d v, busy s d v = true ->
    exists cpu stay, visit_of s cpu = Some stay /\ visited_domain stay = d /\ visited_vcpu stay = v;

  (** Only a domain that has run has requests or timers. A reply area lies within one page. *)
  requests_are_sound : forall d slot area, request_at s d slot = Some area ->
    has_run s d = true /\ is_jail s d = false /\
    0 <= reply_address area < page_count * frame_size /\ 0 <= reply_capacity area /\
    within_frame (reply_address area) (reply_capacity area) = true;
  timers_are_sound : forall d v, has_run s d = false -> deadline s d v = 0
}.
