(** The marshaler's C files: one for the side that calls, and one for the side that is called. *)

From Amphibox.Extracted Require Export Marshaler.Accept Marshaler.Contracts Marshaler.Unmarshal.
From Amphibox.Extracted Require Language.Printable.

Include Printer.Printer Arrays Language.
Include Printable.Printable Arrays Language.

Local Open Scope string_scope.
Local Infix "+++" := List.app (at level 60, right associativity).

Definition caller : list function := [marshal_request; accept_reply].
Definition callee : list function := [unmarshal_request; marshal_reply].

Definition declared : list (string * Z) := flat_map expression_constants public_constants.

Lemma marshaler_is_printable : printable declared (caller +++ callee) = true.
Proof. vm_compute. reflexivity. Qed.

Definition operation_arrays (o : operation) : list array :=
  match o with
  | Load a | Put a | Find a | Fetch a | Deliver a => [a]
  | Move to from => [to; from]
  | Measure => []
  end.

Definition uses (f : function) (a : array) : bool :=
  existsb (array_beq a) (subscripted_arrays f +++ flat_map operation_arrays (used_operations [f])).

(** So the caller's glue may give one buffer for both messages, and no descriptors. *)
Lemma caller_spares_arrays :
  uses marshal_request Reply || uses accept_reply Request || existsb (fun f =>
        uses f Descriptors) caller
  = false.
Proof. vm_compute. reflexivity. Qed.

(** * marshaler.h *)

Definition member_declaration (a : array) : string :=
  let whole := subscripts a (decimal (rows a)) (decimal (columns a)) in
  let pointer type := type ++ " *" ++ array_name a ++ "; /* " ++ whole ++ " */" in
  match a with
  | Arguments | Fields =>
      "const uint64_t (*" ++ array_name a ++ ")[" ++ decimal (columns a) ++ "]; /* " ++ whole ++ " */"
  | Returns | Rights | Descriptors => pointer "const uint64_t"
  | Request | Reply | Kept => pointer "uint8_t"
  | Cells => "_Alignas(uint64_t) uint8_t " ++ array_name a ++ whole ++ ";"
  | _ => "uint64_t " ++ array_name a ++ whole ++ ";"
  end.

Definition header : list string :=
  banner "extracted/Marshaler" "The marshaler, which both sides of a forwarded call run." +++
  guarded "AMPHIBOX_MARSHALER_H" (
    ["#include <stdint.h>"; ""] +++ map define_word declared +++ [""] +++
    comment "One call. No two arrays that a function uses may overlap, and nothing else may change them while it runs. marshal_request does not use reply, nor accept_reply request, and neither uses descriptors." +++
    ["struct marshal_frame {"] +++ map (fun a => "    " ++ member_declaration a) arrays +++
    ["};"; ""] +++
    flat_map (fun f => function_head "" f ";" +++ [""]) (caller +++ callee) +++
    comment "The caller's glue. A copy gives 0, or else it failed. The size of a string, with its terminator, is only a guess: the marshaler checks its own copy." +++
    acsl "" fetch_contract +++
    ["uint64_t marshal_fetch(struct marshal_frame *frame, void *to, uint64_t size, uint64_t address);"] +++
    acsl "" deliver_contract +++
    ["uint64_t marshal_deliver(struct marshal_frame *frame, const void *from, uint64_t size,";
     "    uint64_t address);"] +++
    acsl "" measure_contract +++
    ["uint64_t marshal_measure(struct marshal_frame *frame, uint64_t address);"; ""]).

(** * The operations

    Like the printer, these lines are trusted to do what [operate] says. *)

Definition byte_functions : list string :=
  acsl "" number_definition +++ [""] +++ acsl "" (contract load_notes) +++
  [ "static inline uint64_t load_number(const uint8_t *bytes, uint64_t size)"; "{";
    "    uint64_t number = 0;" ] +++ acsl "    " (loop_clauses load_notes) +++
  [ "    for (uint64_t k = 0; k < size; k++) {";
    "        number |= (uint64_t)bytes[k] << 8 * k;"; "    }";
    "    return number;"; "}"; "" ] +++
  acsl "" (contract put_notes) +++
  [ "static inline void put_number(uint8_t *bytes, uint64_t size, uint64_t number)"; "{" ] +++
  acsl "    " (loop_clauses put_notes) +++
  [ "    for (uint64_t k = 0; k < size; k++) {";
    "        bytes[k] = (uint8_t)(number >> 8 * k);"; "    }"; "}"; "" ] +++
  acsl "" (contract find_notes) +++
  [ "static inline uint64_t find_byte(const uint8_t *bytes, uint64_t size, uint64_t byte)"; "{";
    "    uint64_t k = 0;" ] +++ acsl "    " (loop_clauses find_notes) +++
  [ "    while (k < size && bytes[k] != byte) {"; "        k++;"; "    }";
    "    return k;"; "}"; "" ].

Definition operation_body (o : operation) : string :=
  let inside a offset := "frame->" ++ array_name a ++ " + " ++ offset in
  match o with
  | Load a => "return load_number(" ++ inside a "offset" ++ ", size);"
  | Put a => "put_number(" ++ inside a "offset" ++ ", size, number);"
  | Find a => "return find_byte(" ++ inside a "offset" ++ ", size, byte);"
  | Move to from => "memcpy(" ++ inside to "to" ++ ", " ++ inside from "from" ++ ", size);"
  | Fetch a => "return marshal_fetch(frame, " ++ inside a "offset" ++ ", size, address) != 0;"
  | Deliver a => "return marshal_deliver(frame, " ++ inside a "offset" ++ ", size, address) != 0;"
  | Measure => "return marshal_measure(frame, address);"
  end.

Definition print_operation (o : operation) : list string :=
  let result := match o with Put _ | Move _ _ => "void " | _ => "uint64_t " end in
  prototype ("static inline " ++ result ++ operation_wrapper o) (snd (operation_signature o)) ""
  +++ ["{"; "    " ++ operation_body o; "}"; ""].

Definition source (subject : string) (entry_points : list function) : list string :=
  banner "extracted/Marshaler" subject +++
  ["#include ""marshaler.h"""; ""; "#include <string.h>"; ""] +++
  map define_word (private_constants declared entry_points) +++ [""] +++ byte_functions +++
  flat_map print_operation (used_operations entry_points) +++
  print_annotated annotations entry_points.

Definition files : list (string * list string) :=
  [ ("extracted/c/marshaler.h", header);
    ("extracted/c/marshal_caller.c", source "The marshaler on the side that calls." caller);
    ("extracted/c/marshal_callee.c", source "The marshaler on the side that is called." callee) ].
