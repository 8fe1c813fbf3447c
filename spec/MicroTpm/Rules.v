(** What the micro-TPM guarantees: that its programs implement [MicroTpm.Commands], and that those
    commands keep the access rules, whatever the message and the glue's cryptography. *)

From Amphibox.Extracted Require Export MicroTpm.Language.
From Amphibox.Extracted Require MicroTpm.Programs.
From Amphibox.Spec Require Export MicroTpm.Commands.

(** * The programs *)

Definition state_of (m : memory) : state :=
  {| registers := m Registers; counters := m Counters; floors := m Floor; holders := m Holders |}.

Definition message_of (m : memory) (word : Z) : Z := m Message word 0.

(** True of any C array. *)
Definition holds_words (m : memory) : Prop := forall a row column, is_word (m a row column).

(** A command also leaves no input behind for the next caller's. *)
Definition serves (m : memory) (d : Z) : Prop :=
  let o := serve (glue_of m) (state_of m) d (message_of m) in
  exists m' t, ends_with Programs.micro_tpm_serve [d] m (status o) m' t /\
    state_of m' = next o /\ outputs_of t = outputs o /\ absorbed t = [].

(** The next domain of that number inherits no register and no claim. *)
Definition resets (m : memory) (d : Z) : Prop :=
  exists m', ends_with Programs.micro_tpm_reset [d] m ok m' [] /\
    m' Counters = m Counters /\ m' Floor = m Floor /\
    (forall other word, 0 <= word < register_count * digest_words ->
       m' Registers other word = if other =? d then 0 else m Registers other word) /\
    (forall entry, 0 <= entry < counter_count ->
       m' Holders entry 0 = if m Holders entry 0 =? holding d then 0 else m Holders entry 0).

Definition programs_implement_commands : Prop :=
  forall m d, holds_words m -> 0 <= d < domain_count -> serves m d /\ resets m d.

(** * Registers, keys and quotes *)

(** Nobody changes another's registers, and one's own change only by being extended. *)
Definition registers_are_own : Prop :=
  forall g s d message, let after := registers (next (serve g s d message)) in
  (forall other word, other <> d -> after other word = registers s other word) /\
  (after = registers s \/
   exists r, after = write_row (registers s) d (r * digest_words)
                               (digest_of (hash g (register s d r ++ label message)))).

(** The root secret is applied only to what starts with the caller's measurement, and the TPM signs
    only the caller's true flags, measurement and registers. *)
Definition secrets_serve_the_caller : Prop :=
  forall g s d message o, In o (outputs (serve g s d message)) ->
  match o with
  | Derived input => exists rest, input = measurement g d ++ rest
  | Quoted signed => exists data, signed = report g s d data
  | Answered _ => True
  end.

Definition with_derive (other : list Z -> digest) (g : glue) : glue :=
  {| derive := other; measurement_of := measurement_of g; flags_of := flags_of g; hash := hash g;
     fresh := fresh g; quote_status := quote_status g; settled := settled g |}.

(** A caller cannot tell what the keys of other measurements are, nor others' registers. *)
Definition others_stay_hidden : Prop :=
  forall g s d message other_keys other_registers,
  (forall rest, other_keys (measurement g d ++ rest) = derive g (measurement g d ++ rest)) ->
  other_registers d = registers s d ->
  let one := serve g s d message in
  let two := serve (with_derive other_keys g) (with_registers other_registers s) d message in
  status two = status one /\ outputs two = outputs one /\
  with_registers (registers (next one)) (next two) = next one /\
  forall word, registers (next two) d word = registers (next one) d word.

(** * Counters *)

Definition is_name (n : name) : Prop := fst n <> 0.

(** Arrays of zeros meet this, and every command keeps it. *)
Definition names_are_unique (s : state) : Prop :=
  forall n one two, is_name n -> 0 <= one < counter_count -> 0 <= two < counter_count ->
  is_named s n one = true -> is_named s n two = true -> one = two.

(** No counter ever falls, or has two tags for one value, even by being forgotten. *)
Definition only_rises (s s' : state) (n : name) : Prop :=
  reading s' n = reading s n \/ hd 0 (reading s n) < hd 0 (reading s' n).

(** A counter with an entry is changed only by its holder, by name. It is claimed only by name and
    while it has no holder. The name of a counter of one's own is a hash of one's measurement. *)
Definition changes_by_right (s s' : state) (d : Z) (named n : name) : Prop :=
  forall entry, entry_of s n = Some entry -> n <> named \/ holder s entry <> holding d ->
  entry_of s' n = Some entry /\ reading s' n = reading s n /\
  (holder s' entry = holder s entry \/
   n = named /\ holder s entry = 0 /\ holder s' entry = holding d).

Definition counters_are_monotonic : Prop :=
  forall g s d message, names_are_unique s -> let s' := next (serve g s d message) in
  names_are_unique s' /\
  forall n, is_name n -> only_rises s s' n /\ changes_by_right s s' d (counter_name g d message) n.

(** What a caller is told of a counter is its reading, and is already in the TPM. *)
Definition readings_are_durable : Prop :=
  forall g s d message, let o := serve g s d message in let n := counter_name g d message in
  command message = command_counter_read \/ command message = command_counter_claim ->
  status o = ok ->
  outputs o = map Answered (reading s n) /\
  settled g (match entry_of s n with Some entry => entry | None => counter_count end) = ok.

Definition commands_keep_the_rules : Prop :=
  registers_are_own /\ secrets_serve_the_caller /\ others_stay_hidden /\
  counters_are_monotonic /\ readings_are_durable.
