(** The descriptor table's C files. *)

From Amphibox.Extracted Require Export Language.Annotations Routes.Programs.
From Amphibox.Extracted Require Language.Printable.

Include Printer.Printer Arrays Routes.Language.
Include Printable.Printable Arrays Routes.Language.

Local Open Scope string_scope.
Local Infix "+++" := List.app (at level 60, right associativity).

Definition entry_points : list function :=
  [table_handle; table_flag; table_search; table_bind; route_assign].

Definition declared : list (string * Z) := flat_map expression_constants public_constants.

Lemma routes_are_printable : printable declared entry_points = true.
Proof. vm_compute. reflexivity. Qed.

Definition array_declaration (a : array) : string :=
  "uint64_t " ++ array_name a ++ subscripts a (decimal (rows a)) "" ++ ";".

Definition header : list string :=
  banner "extracted/Routes" "From descriptors to handles, and from those to routes." +++
  guarded "AMPHIBOX_ROUTES_H" (
    ["#include <stdint.h>"; ""] +++ map define_word declared +++ [""] +++
    comment "One process's. It starts as zero, and each descriptor is closed before it is freed."
      +++
    ["struct descriptor_table {"; "    " ++ array_declaration Entries; "};"; ""] +++
    comment "Only route_assign writes it. The marshaler reads it as the rights of each handle." +++
    ["extern " ++ array_declaration Routes; ""] +++
    flat_map (fun f => function_head "" f ";" +++ [""]) entry_points).

(** Frama-C's WP proves these. Only [table_bind] writes a table, and one of zeros is sound. *)
Definition soundness : list string :=
  ["predicate is_sound(struct descriptor_table *table) = \valid(table) && \forall integer d; 0 <= d < NO_DESCRIPTOR ==> table->entries[d] <= 2 * NO_HANDLE + 1"].

Definition annotations : list (string * annotation) :=
  let reader more := ["requires is_sound(table)"; "assigns \nothing"] +++ more in
  let loopless clauses := {| contract := clauses; loop_clauses := [] |} in
  [ ("table_handle", loopless (reader ["ensures \result <= NO_HANDLE"]));
    ("table_flag", loopless (reader []));
    ("table_search", {| contract := reader []; loop_clauses := ["loop assigns step"] |});
    ("table_bind", loopless ["requires is_sound(table)";
                             "assigns *table, handle_namings[0 .. NO_HANDLE - 1]";
                             "ensures is_sound(table)"]);
    ("route_assign", loopless ["assigns handle_routes[0 .. NO_HANDLE - 1]"]) ].

Definition source : list string :=
  banner "extracted/Routes" "The descriptor table." +++
  ["#include ""routes.h"""; ""; array_declaration Routes; "static " ++ array_declaration Namings;
      ""] +++
  acsl "" soundness +++ [""] +++ print_annotated annotations entry_points.

Definition files : list (string * list string) :=
  [("extracted/c/routes.h", header); ("extracted/c/routes.c", source)].
