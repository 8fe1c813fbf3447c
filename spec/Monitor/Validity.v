(** The calls that must succeed. A monitor that refused everything would isolate perfectly. *)

From Coq Require Import String.
From Amphibox.Spec Require Export Monitor.Interface.

Section Validity.
  Variables (p : platform) (s : state) (c : call).
  Local Notation a0 := (argument0 c).
  Local Notation a1 := (argument1 c).
  Local Notation a2 := (argument2 c).
  Local Notation a3 := (argument3 c).

  Definition is_call (label : string) : Prop :=
    option_map name (find (fun h => call_number c =? number h) hypercalls) = Some label.

  Definition has_phase (d : Z) (phases : list phase) : Prop :=
    d < domain_count /\ In (phase_of (domain_of s d)) phases.

  Definition may_give (d page frame : Z) : Prop :=
    page < page_count /\ frame_at s d page = None /\ frame < frame_count /\ owner_of s frame = Os.

  Definition os_range (address length : Z) : Prop :=
    address / frame_size < frame_count /\ owner_of s (address / frame_size) = Os /\
    within_frame address length = true.

  Definition domain_range (d address length : Z) : Prop :=
    address / frame_size < page_count /\ frame_at s d (address / frame_size) <> None /\
    within_frame address length = true.

  Definition idle_vcpu_of (d v : Z) : Prop := v < vcpus_of (domain_of s d) /\ busy s d v = false.

  Inductive valid_os_call : Prop :=
  | valid_create : is_call "create" -> has_phase a0 [Free] -> a1 <= kind_jail -> a2 <= 1 ->
      valid_os_call
  | valid_load : is_call "load" -> has_phase a0 [Building] -> is_jail s a0 = false ->
      may_give a0 a1 a2 -> valid_os_call
  | valid_launch : is_call "launch" -> has_phase a0 [Building] -> a1 < entry_limit ->
      1 <= a2 <= vcpu_count -> valid_os_call
  | valid_grant : is_call "grant" -> has_phase a0 [Running] -> is_jail s a0 = false ->
      may_give a0 a1 a2 -> valid_os_call
  | valid_lend : is_call "lend" -> has_phase a0 [Building; Ready; Running] -> is_jail s a0 = true ->
      may_give a0 a1 a2 -> valid_os_call
  | valid_run : is_call "run" -> has_phase a0 [Ready; Running] -> idle_vcpu_of a0 a1 ->
      os_range a2 a3 -> valid_os_call
  | valid_reply area : is_call "reply" -> has_phase a0 [Running] -> a1 < slot_count ->
      request_at s a0 a1 = Some area -> a3 <= reply_capacity area -> os_range a2 a3 ->
      frame_at s a0 (reply_address area / frame_size) <> None -> valid_os_call
  | valid_interrupt : is_call "interrupt" -> has_phase a0 [Running] -> is_jail s a0 = true ->
      idle_vcpu_of a0 a1 -> first_interrupt_vector <= a2 < vector_count -> valid_os_call
  | valid_answer : is_call "answer" -> has_phase a0 [Running] -> is_jail s a0 = true ->
      idle_vcpu_of a0 a1 -> valid_os_call
  | valid_stop : is_call "stop" -> has_phase a0 [Building; Ready; Running] ->
      (forall v, busy s a0 v = false) -> valid_os_call
  | valid_reclaim : is_call "reclaim" -> a0 < domain_count -> a1 < page_count ->
      frame_at s a0 a1 <> None -> is_jail s a0 || in_phase s a0 Stopped = true -> valid_os_call
  | valid_destroy : is_call "destroy" -> has_phase a0 [Stopped] ->
      (forall page, frame_at s a0 page = None) -> valid_os_call.

  Variable stay : visit.
  Local Notation d := (visited_domain stay).

  Inductive valid_domain_call : Prop :=
  | valid_request : is_call "request" -> is_jail s d = false -> a0 < slot_count ->
      request_at s d a0 = None -> domain_range d a1 a2 -> domain_range d a1 a3 ->
      a2 <= buffer_size stay -> owner_of s (buffer_address stay / frame_size) = Os ->
      valid_domain_call
  | valid_yield : is_call "yield" -> valid_domain_call
  | valid_release : is_call "release" -> is_jail s d = false -> a0 < page_count ->
      frame_at s d a0 <> None -> valid_domain_call
  | valid_set_timer : is_call "set_timer" -> a0 < vcpus_of (domain_of s d) -> valid_domain_call
  | valid_flush : is_call "flush" -> valid_domain_call
  | valid_exchange : is_call "exchange" -> is_jail s d = false -> channel_served p a0 = true ->
      domain_range d a1 a2 -> domain_range d a1 a3 -> valid_domain_call.
End Validity.

Definition valid_call (p : platform) (s : state) (c : call) : Prop :=
  call_privilege c = 0 /\
  match visit_of s (call_cpu c) with
  | None => valid_os_call s c
  | Some stay => valid_domain_call p s c stay
  end.
