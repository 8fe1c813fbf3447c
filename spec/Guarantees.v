(** What Amphibox guarantees. [proofs/Main.v] proves each statement under the same name. *)

From Amphibox.Spec Require Export Monitor.Representation.
From Amphibox.Extracted Require Export Monitor.Dispatch.

(** * The C code implements the specification *)

(** From any memory map, and whatever the other arrays hold, the set-up either refuses or builds
    the first state and its page tables. That state meets the invariant. *)
Definition boot_establishes_invariant : Prop :=
  forall p m, platform_of_words p -> holds_memory_map p m ->
  exists m' effects,
    ends_with monitor_boot (boot_arguments p) m (status_of (boot p)) m' effects /\
    Forall is_store effects /\
    (status_of (boot p) = status_ok ->
     agree_on (fun _ => true) m' (encode p (first_state p)) /\ invariant p (first_state p)).

(** For all 64-bit arguments, a hypercall's program ends without error in the specified status,
    effects and state, which meets the invariant again. *)
Definition monitor_refines_spec : Prop :=
  forall p s m c, accepted p -> invariant p s -> represents p m s -> call_of_words c ->
  let o := specification p s c in
  exists m',
    ends_with monitor_hypercall (words_of_call c) m (status_of o) m' (effects_of o) /\
    represents p m' (state_after s o) /\ invariant p (state_after s o).
