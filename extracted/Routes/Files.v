(** The C files of the matcher and the descriptor table. *)

From Amphibox.Extracted Require Export Routes.Contracts Routes.Programs.
From Amphibox.Extracted Require Language.Printable.

Include Printer.Printer Arrays Routes.Language.
Include Printable.Printable Arrays Routes.Language.

Local Open Scope string_scope.
Local Infix "+++" := List.app (at level 60, right associativity).

Definition entry_points : list function :=
  [rules_clear; rules_add; rules_match; rules_pin; rules_admit; rules_judge_move;
   table_handle; table_flag; table_search; table_bind; route_open; route_inherit; route_release].

Definition declared : list (string * Z) := flat_map expression_constants public_constants.

Lemma routes_are_printable : printable declared entry_points = true.
Proof. vm_compute. reflexivity. Qed.

(** The programs only compare bytes, and copy them from one array of bytes to the other, so C's
    narrower type changes no value. The rules do not fit among the runtime's variables. *)
Definition array_declaration (a : array) : string :=
  let extent := subscripts a (decimal (rows a)) (decimal (columns a)) in
  match a with
  | Names => "uint8_t " ++ array_name a ++ extent
  | RuleText => "uint8_t *" ++ array_name a
  | RuleRows => "uint64_t (*" ++ array_name a ++ ")[" ++ decimal (columns a) ++ "]"
  | _ => "uint64_t " ++ array_name a ++ extent
  end ++ ";".

Definition room : list string :=
  ["struct rule_room {";
   "    uint64_t rows" ++ subscripts RuleRows (decimal (rows RuleRows)) (decimal (columns RuleRows))
   ++ ";";
   "    uint8_t text[" ++ decimal (rows RuleText) ++ "];"; "};"].

Definition header : list string :=
  banner "extracted/Routes" "From names and descriptors to routes." +++
  guarded "AMPHIBOX_ROUTES_H" (
    ["#include <stdint.h>"; ""] +++ map define_word declared +++ [""] +++
    comment "One process's. It starts as zero, and each descriptor is closed before it is freed."
      +++
    ["struct descriptor_table {"; "    " ++ array_declaration Entries; "};"; ""] +++
    comment "Only routes.c writes it. The marshaler reads it as the rights of each handle." +++
    ["extern " ++ array_declaration Routes; ""] +++
    comment "The caller puts a name here, and passes its size. Only a move has a second name." +++
    ["extern " ++ array_declaration Names; ""] +++
    comment "The caller points these at the members of a room, and then leaves all three alone." +++
    ["extern " ++ array_declaration RuleRows; "extern " ++ array_declaration RuleText; ""] +++
    room +++ [""] +++
    flat_map (fun f => function_head "" f ";" +++ [""]) entry_points).

Definition source : list string :=
  banner "extracted/Routes" "The matcher of rules, and the descriptor table." +++
  ["#include ""routes.h"""; ""] +++ map define_word (private_constants declared entry_points) +++
  [""] +++ map array_declaration [Routes; Names; RuleRows; RuleText] +++
  map (fun a => "static " ++ array_declaration a) [Namings; RuleCount; TextUsed] +++ [""] +++
  acsl "" soundness +++ [""] +++ print_annotated annotations entry_points.

Definition files : list (string * list string) :=
  [("extracted/c/routes.h", header); ("extracted/c/routes.c", source)].
