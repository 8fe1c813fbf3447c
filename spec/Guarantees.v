(** What Amphibox guarantees. [proofs/Main.v] proves each statement under the same name, with no
    axiom. docs/guarantees.md says each in plain words, and lists what is trusted. *)

From Amphibox.Spec Require Export Machine.Amphibox Monitor.Validity.
From Amphibox.Spec Require Export Security.Secrecy Security.Measurement.
From Amphibox.Spec Require MicroTpm.Rules Routing.Flows Syscalls.Marshaling Syscalls.Routes.
From Amphibox.Extracted Require Monitor.Dispatch.

(** * The programs implement the specification *)

(** From any memory map, and whatever the other arrays hold, the set-up either refuses or builds
    the first state and its page tables. That state meets the invariant. *)
Definition boot_establishes_invariant : Prop :=
  forall p m, platform_of_words p -> holds_memory_map p m ->
  exists m' effects,
    ends_with Setup.monitor_boot (boot_arguments p) m (status_of (boot p)) m' effects /\
    Forall is_store effects /\
    (status_of (boot p) = status_ok ->
     agree_on (fun _ => true) m' (encode p (first_state p)) /\ invariant p (first_state p)).

(** For all 64-bit arguments, a hypercall's program ends without error in the specified status,
    effects and state, which meets the invariant again. *)
Definition monitor_refines_spec : Prop :=
  forall p s m c, accepted p -> invariant p s -> represents p m s -> call_of_words c ->
  let o := specification p s c in
  exists m',
    ends_with Dispatch.monitor_hypercall (words_of_call c) m (status_of o) m' (effects_of o) /\
    represents p m' (state_after s o) /\ invariant p (state_after s o).

(** * The machine that runs them is secure

    Each statement is about every reachable state, on every platform that the set-up accepts, and
    assumes an IOMMU. A machine that was told to boot without one does not meet that hypothesis.

    The model assumes more by what it leaves out: nobody reprograms the IOMMU or the chipset,
    memory is coherent, and no CPU is reset or put to sleep. The glue is trusted to see to these.
    For the first it names regions of registers, which [registers_guarded] keeps from all others. *)

Definition with_iommu (property : system memory -> Prop) : Prop :=
  forall p iommu, accepted p -> forall an_iommu_is_present : iommu = true,
  property (amphibox p iommu).

(** In [Security.Isolation]. *)
Definition memory_isolation : Prop := with_iommu isolates_memory.
Definition registers_guarded : Prop := with_iommu guards_registers.
Definition frames_scrubbed : Prop := with_iommu scrubs_frames.

(** In [Security.Secrecy] and [Security.Integrity]. *)
Definition sandbox_confidentiality : Prop := with_iommu keeps_sandboxes_secret.
Definition sandbox_integrity : Prop := with_iommu keeps_sandboxes_intact.
Definition os_protection : Prop :=
  with_iommu (fun sys => keeps_os_intact sys /\ keeps_os_secret sys).

(** In [Security.Measurement]. *)
Definition measurement_binds_initial_state : Prop :=
  with_iommu (fun one => with_iommu (measurements_bind one)).

(** * System calls cross the boundary as their rows say

    These hold of any well-formed form, so a new row needs no proof. *)

(** In [Syscalls.Marshaling]. *)
Definition marshaling_sound : Prop :=
  forall f, WellFormed.well_formed f -> Marshaling.marshaling_is_sound f.
Definition replies_validated : Prop :=
  forall f, WellFormed.well_formed f -> Marshaling.replies_are_validated f.

(** In [Syscalls.Routes]. *)
Definition routes_stable : Prop := Routes.routes_are_stable.

(** * Each resource goes where its rule says *)

(** In [Routing.Matching]. What the rules mean is in [Routing.Rules]. *)
Definition matcher_refines_spec : Prop := Matching.programs_match_rules.

(** In [Routing.Flows]. *)
Definition private_data_stays_inside : Prop := Flows.keeps_private_data Flows.real_programs.

(** * The micro-TPM serves each domain its own

    The monitor names the caller, and the glue passes that number on with the message. *)

Definition sent_by (who : actor) (e : effect) : Prop :=
  match e with Send d _ _ _ | Receive d _ _ _ => who = TheDomain d | _ => True end.

Definition channels_know_their_caller : Prop :=
  forall p s c, accepted p -> invariant p s -> call_of_words c ->
  let caller := match visit_of s (call_cpu c) with
                | Some stay => TheDomain (visited_domain stay)
                | None => TheOs
                end in
  Forall (sent_by caller) (effects_of (specification p s c)).

(** In [MicroTpm.Rules]. *)
Definition micro_tpm_refines_spec : Prop := Rules.programs_implement_commands.
Definition micro_tpm_access_rules : Prop := Rules.commands_keep_the_rules.

(** * None of this is empty *)

(** Between hypercalls, the names that the statements above use stand for the real thing: [book]
    is what the C arrays hold, and owners, walks and cached translations agree with it. A CPU
    can always make the next call. *)
Definition machine_follows_spec : Prop := with_iommu (fun sys =>
  forall m, reachable sys m -> lock m = None ->
  let p := platform_of sys in
  let leads_to space address place :=
    exists frame, 0 <= frame_of address < directory_count space * table_entries /\
                  mapping_of p (book m) space (frame_of address) = Some frame /\
                  place = physical frame address in
  represents p (data m) (book m) /\ invariant p (book m) /\
  (forall frame, owners (hw m) frame = owner_of (book m) frame) /\
  (forall space address place, 0 <= space < space_count ->
     translate p (hw m) space address = Some place <-> leads_to space address place) /\
  (forall a entry, tlb (hw m) a entry = true -> leads_to (tag entry) (guest entry) (host entry)) /\
  (forall cpu cause, is_cpu cpu = true -> step sys m (Trap cpu cause) <> None)).

(** Every accepted platform has a first machine. *)
Definition machine_starts : Prop := with_iommu (fun sys => exists m, starts sys m).

Definition valid_hypercalls_succeed : Prop :=
  forall p s m c, accepted p -> invariant p s -> represents p m s -> call_of_words c ->
  valid_call p s c ->
  exists m' effects, ends_with Dispatch.monitor_hypercall (words_of_call c) m status_ok m' effects.
