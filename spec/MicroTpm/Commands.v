(** The micro-TPM's commands. Each is a total function of the state, the calling domain and its
    message. The caller comes from the monitor, and no message names a domain. *)

From Amphibox.Spec Require Export MicroTpm.Interface.

Definition table := Z -> Z -> Z.

Record state := {
  registers : table;  (** by domain and word *)
  counters : table;   (** by entry and column; the TPM keeps these and the floor *)
  floors : table;     (** one word: the value of every counter that has no entry *)
  holders : table     (** by entry: [holding] the domain that has claimed it, or 0 *)
}.

Record outcome := { status : Z; next : state; outputs : list output }.

Definition floor (s : state) : Z := floors s 0 0.
Definition holder (s : state) (entry : Z) : Z := holders s entry 0.
Definition holding (d : Z) : Z := d + 1.

Definition words (first count : Z) (word_at : Z -> Z) : list Z :=
  map (fun i => word_at (first + i)) (below count).

Definition digest_of (value : digest) : list Z := words 0 digest_words value.

Definition register (s : state) (d r : Z) : list Z :=
  words (r * digest_words) digest_words (registers s d).

(** Writes consecutive columns of one row. *)
Definition write_row (old : table) (row first : Z) (values : list Z) : table :=
  fold_left (fun t '(i, word) => update2 t row (first + i) word)
            (combine (below (Z.of_nat (length values))) values) old.

Definition with_registers new (s : state) : state :=
  {| registers := new; counters := counters s; floors := floors s; holders := holders s |}.

Definition with_entry (entry first : Z) (values : list Z) (s : state) : state :=
  {| counters := write_row (counters s) entry first values;
     registers := registers s; floors := floors s; holders := holders s |}.

Definition with_floor (value : Z) (s : state) : state :=
  {| floors := update2 (floors s) 0 0 value;
     registers := registers s; counters := counters s; holders := holders s |}.

Definition with_holder (entry who : Z) (s : state) : state :=
  {| holders := update2 (holders s) entry 0 who;
     registers := registers s; counters := counters s; floors := floors s |}.

(** * Finding a counter *)

Definition name := (Z * Z)%type.
Definition no_name : name := (0, 0).

Definition is_named (s : state) (n : name) (entry : Z) : bool :=
  (counters s entry name_low =? fst n) && (counters s entry name_high =? snd n).

Definition entry_of (s : state) (n : name) : option Z := find (is_named s n) (below counter_count).

(** A counter's value and its tag, in which the holder names the state that the value stands for. *)
Definition reading (s : state) (n : name) : list Z :=
  match entry_of s n with
  | Some entry => words value_column 3 (counters s entry)
  | None => [floor s; 0; 0]
  end.

Section Commands.
  Variables (g : glue) (s : state) (d : Z) (message : Z -> Z).

  Definition command := message 0.
  Definition selector := message 1.
  Definition label := words payload_start digest_words message.
  Definition measurement := digest_of (measurement_of g d).

  Definition refuse (why : Z) := {| status := why; next := s; outputs := [] |}.
  Definition answer (after : state) (given : list Z) :=
    {| status := ok; next := after; outputs := map Answered given |}.

  (** * Registers, keys and quotes *)

  Definition read_register : outcome :=
    if register_count <=? selector then refuse bad_message else answer s (register s d selector).

  Definition extend_register : outcome :=
    if register_count <=? selector then refuse bad_message else
    let extended := digest_of (hash g (register s d selector ++ label)) in
    answer (with_registers (write_row (registers s) d (selector * digest_words) extended) s) [].

  (** A key is bound to the caller's measurement, and to one register unless the selector is
      [register_count]. The runtime seals and unseals under such keys. *)
  Definition give_key : outcome :=
    if register_count <? selector then refuse bad_message else
    let bound := if selector <? register_count then register s d selector else [] in
    let input := measurement ++ [selector] ++ label ++ bound in
    {| status := ok; next := s;
       outputs := Derived input :: map Answered (digest_of (derive g input)) |}.

  Definition report (data : list Z) : list Z :=
    [report_magic; flags_of g d] ++ measurement
    ++ words 0 (register_count * digest_words) (registers s d) ++ data.

  Definition quote : outcome :=
    {| status := quote_status g; next := s;
       outputs := [Quoted (report (words payload_start payload_words message))] |}.

  (** * Counters *)

  Definition counter_name : name :=
    let hashed :=
      hash g ([selector] ++ label ++ if selector =? scope_own then measurement else []) in
    (hashed 0 mod counter_limit + 1, hashed 1).

  (** Nothing is shown that a power cut could take back. A counter with no entry waits for the
      whole table, as it may have been forgotten a moment ago. *)
  Definition once_settled (found : option Z) (rest : outcome) : outcome :=
    let progress := settled g (match found with Some entry => entry | None => counter_count end) in
    if negb (progress =? ok) then refuse progress else rest.

  Definition read_counter (n : name) : outcome :=
    once_settled (entry_of s n) (answer s (reading s n)).

  Definition claim_counter (n : name) : outcome :=
    once_settled (entry_of s n)
      match entry_of s n, entry_of s no_name with
      | Some entry, _ =>
          if negb (holder s entry =? 0) && negb (holder s entry =? holding d)
          then refuse held_by_another
          else answer (with_holder entry (holding d) s) (reading s n)
      | None, Some free =>
          let created := with_entry free name_low ([fst n; snd n] ++ reading s n) s in
          answer (with_holder free (holding d) created) (reading s n)
      | None, None => refuse full
      end.

  Definition as_holder (n : name) (change : Z -> Z -> state) : outcome :=
    match entry_of s n with
    | None => refuse not_held
    | Some entry =>
        if negb (holder s entry =? holding d) then refuse not_held else
        if counter_limit <=? counters s entry value_column then refuse full else
        answer (change entry (counters s entry value_column + 1)) []
    end.

  Definition advance_counter (n : name) : outcome :=
    as_holder n (fun entry following =>
      let tag := words (payload_start + digest_words) 2 message in
      with_entry entry value_column (following :: tag) s).

  (** The floor rises past the counter, so that it does not fall by losing its entry. *)
  Definition forget_counter (n : name) : outcome :=
    as_holder n (fun entry following =>
      let raised := if floor s <? following then with_floor following s else s in
      with_holder entry 0 (with_entry entry name_low [0; 0; 0; 0; 0] raised)).

  Definition on_counter (act : name -> outcome) : outcome :=
    if scope_shared <? selector then refuse bad_message else act counter_name.

  Definition serve : outcome :=
    if command =? command_identify then answer s (flags_of g d :: measurement) else
    if command =? command_read then read_register else
    if command =? command_extend then extend_register else
    if command =? command_key then give_key else
    if command =? command_random then answer s (digest_of (fresh g)) else
    if command =? command_quote then quote else
    if command =? command_counter_read then on_counter read_counter else
    if command =? command_counter_claim then on_counter claim_counter else
    if command =? command_counter_advance then on_counter advance_counter else
    if command =? command_counter_forget then on_counter forget_counter else
    refuse bad_message.
End Commands.
