(** The micro-TPM's C files. *)

From Amphibox.Extracted Require Export Language.Text MicroTpm.Programs.
From Amphibox.Extracted Require Language.Printable.

Include Printer.Printer Arrays MicroTpm.Language.
Include Printable.Printable Arrays MicroTpm.Language.

Local Open Scope string_scope.
Local Infix "+++" := List.app (at level 60, right associativity).

Definition entry_points : list function := [micro_tpm_serve; micro_tpm_reset].

Definition constants_of (group : string * list expression) :=
  flat_map expression_constants (snd group).

Definition declared : list (string * Z) := flat_map constants_of public_groups.

Lemma micro_tpm_is_printable : printable declared entry_points = true.
Proof. vm_compute. reflexivity. Qed.

Definition array_declaration (a : array) : string :=
  "uint64_t " ++ subscripted a (decimal (rows a)) (decimal (columns a)) ++ ";".

Definition exported (a : array) : bool :=
  match a with Registers | Holders => false | _ => true end.

(** An operation's result type, and its contract in words. *)
Definition described (o : operation) : string * string :=
  match o with
  | Absorb => ("void", "Adds a word to the input, which never gets more than MICRO_TPM_REPORT_WORDS. Hashing, deriving and quoting each use it up.")
  | Identify => ("uint64_t", "Puts a domain's measurement in micro_tpm_digest, and returns its flags.")
  | Hash => ("void", "Puts the input's SHA-256 in micro_tpm_digest.")
  | Derive => ("void", "Puts the input's HMAC-SHA-256, under the root secret, in micro_tpm_digest.")
  | Draw => ("void", "Puts random words in micro_tpm_digest.")
  | Quote => ("uint64_t", "Has the TPM quote the input's SHA-256. Returns PENDING or FAILED, or else answers the input and the quote and returns OK.")
  | Settle => ("uint64_t", "Returns OK if the TPM holds this entry of micro_tpm_counters as it is now or, for MICRO_TPM_COUNTER_COUNT, every entry and the floor. Else it moves the writing on, and returns PENDING or FAILED. An entry is written whole, and after any earlier rise of the floor.")
  | Answer => ("void", "Adds a word to the answer, which never gets more than five in this way.")
  end.

Definition operation_declaration (o : operation) : list string :=
  comment (snd (described o)) +++
  prototype (fst (described o) ++ " " ++ operation_wrapper o) (snd (operation_signature o)) ";"
  +++ [""].

Definition interface_header : list string :=
  banner "extracted/MicroTpm" "The messages of the micro-TPM." +++
  guarded "AMPHIBOX_MICRO_TPM_MESSAGES_H"
    (flat_map (fun group => comment (fst group) +++ map define_word (constants_of group) +++ [""])
              public_groups).

Definition header : list string :=
  banner "extracted/MicroTpm" "What the micro-TPM offers the glue, and needs from it." +++
  guarded "AMPHIBOX_MICRO_TPM_H" (
    ["#include <stdint.h>"; ""; "#include ""micro_tpm_messages.h"""; ""] +++
    comment "The glue writes the message before each command. It writes the counters and the floor only at boot, with what the TPM has kept or with zeros." +++
    map (fun a => "extern " ++ array_declaration a) (filter exported arrays) +++ [""] +++
    flat_map (fun f => function_head "" f ";" +++ [""]) entry_points +++
    flat_map operation_declaration operations).

Definition source : list string :=
  banner "extracted/MicroTpm" "The micro-TPM: registers, keys, quotes and counters." +++
  ["#include ""micro_tpm.h"""; ""] +++
  map define_word (private_constants declared entry_points) +++ [""] +++
  map (fun a => (if exported a then "" else "static ") ++ array_declaration a) arrays +++ [""] +++
  print_functions entry_points.

Definition files : list (string * list string) :=
  [("extracted/c/micro_tpm_messages.h", interface_header);
   ("extracted/c/micro_tpm.h", header);
   ("extracted/c/micro_tpm.c", source)].
