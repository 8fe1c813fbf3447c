(** The dialect of the micro-TPM. Its operations are the glue's cryptography and the TPM. *)

From Coq Require Export String.
From Amphibox.Spec Require Export MicroTpm.Interface.

Inductive array :=
| Message
| Digest     (* the result of the last operation that gives one *)
| Registers
| Counters
| Floor
| Holders
(* The others stand for the glue. They are not in the C, and no program can read them. *)
| Measurements | Flags | Hashes | Derivations | Randomness | QuoteStatus | Settlements.

Scheme Equality for array.

Definition arrays : list array := [Message; Digest; Registers; Counters; Floor; Holders].

Definition rows (a : array) : Z :=
  match a with
  | Message => message_words
  | Digest => digest_words
  | Registers => domain_count
  | Counters | Holders => counter_count
  | Floor => 1
  | _ => 0
  end.

Definition columns (a : array) : Z :=
  match a with Registers => register_count * digest_words | Counters => counter_words | _ => 1 end.

Definition readable (a : array) : bool := true.

Inductive operation := Absorb | Identify | Hash | Derive | Draw | Quote | Settle | Answer.

Definition operations := [Absorb; Identify; Hash; Derive; Draw; Quote; Settle; Answer].

Inductive step := Absorbed (word : Z) | Hashed | Output (o : output).

Definition event : Type := step.
Definition array_type := array.
Definition operation_type := operation.

Definition store_effects (a : array) (row column word : Z) : list event := [].

(** Lists of words have different numbers, so any function of such lists is some array. *)
Definition number_of (input : list Z) : Z :=
  fold_left (fun so_far word => so_far * word_limit + word) input 1.

Definition glue_of (m : array -> Z -> Z -> Z) : glue :=
  {| measurement_of := m Measurements;
     flags_of d := m Flags d 0;
     hash input := m Hashes (number_of input);
     derive input := m Derivations (number_of input);
     fresh := m Randomness 0;
     quote_status := m QuoteStatus 0 0;
     settled entry := m Settlements entry 0 |}.

(** The words that wait to be hashed, derived from or quoted. *)
Definition absorbed (t : list event) : list Z :=
  fold_left (fun input e => match e with
                            | Absorbed word => input ++ [word]
                            | Output (Answered _) => input
                            | _ => []
                            end) t [].

Definition outputs_of (t : list event) : list output :=
  flat_map (fun e => match e with Output o => [o] | _ => [] end) t.

Definition with_digest (m : array -> Z -> Z -> Z) (value : digest) : array -> Z -> Z -> Z :=
  fun a => if array_beq a Digest then fun i _ => value i else m a.

Definition operate (o : operation) (words : list Z) (m : array -> Z -> Z -> Z) (t : list event)
    : option (Z * (array -> Z -> Z -> Z) * list event) :=
  let g := glue_of m in
  let if_below bound x (result : Z * _ * list event) :=
    if (0 <=? x) && (x <? bound) then Some result else None in
  match o, words with
  | Absorb, [word] =>
      if_below report_words (Z.of_nat (List.length (absorbed t))) (0, m, t ++ [Absorbed word])
  | Identify, [d] => if_below domain_count d (flags_of g d, with_digest m (measurement_of g d), t)
  | Hash, [] => Some (0, with_digest m (hash g (absorbed t)), t ++ [Hashed])
  | Derive, [] =>
      Some (0, with_digest m (derive g (absorbed t)), t ++ [Output (Derived (absorbed t))])
  | Draw, [] => Some (0, with_digest m (fresh g), t)
  | Quote, [] => Some (quote_status g, m, t ++ [Output (Quoted (absorbed t))])
  | Settle, [entry] => if_below (counter_count + 1) entry (settled g entry, m, t)
  | Answer, [word] => Some (0, m, t ++ [Output (Answered word)])
  | _, _ => None
  end.

(** * Their names in C *)

Local Open Scope string_scope.

Definition array_name (a : array) : string :=
  "micro_tpm_" ++ match a with
                  | Message => "message"
                  | Digest => "digest"
                  | Registers => "registers"
                  | Counters => "counters"
                  | Floor => "floor"
                  | Holders => "holders"
                  | _ => "glue"
                  end.

Definition passed (a : array) : bool := false.
Definition context : option (string * string) := None.
Definition store_name (a : array) : option string := None.

Definition operation_signature (o : operation) : string * list string :=
  match o with
  | Absorb => ("absorb", ["word"])
  | Identify => ("identify", ["domain"])
  | Hash => ("hash", [])
  | Derive => ("derive", [])
  | Draw => ("draw", [])
  | Quote => ("quote", [])
  | Settle => ("settle", ["entry"])
  | Answer => ("answer", ["word"])
  end.
