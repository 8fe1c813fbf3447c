(** The system-call table as C data, of the types in runtime/common/signature.h. *)

From Amphibox.Extracted.Syscalls Require Import Encoded Words.
#[local] Open Scope Z_scope.
#[local] Open Scope string_scope.

Definition heading := banner "spec/Syscalls" "The system-call table.".

Definition define (macro : string) (value : Z) := "#define " ++ macro ++ " " ++ decimal value.
Definition member (key value : string) := "." ++ key ++ " = " ++ value.
Definition braces (members : list string) := "{" ++ commas members ++ "}".
Definition word (value : Z) := if (value <? 1024)%Z then decimal value else hexadecimal value ++ "U".
Definition words (values : list Z) := braces (map word values).
Definition form_name (f : form) := "FORM_" ++ upper_case (label f).

Definition has_handler (r : row) : bool :=
  match treated r with Inside | Routed _ => true | _ => false end.

Definition header : list string := List.concat
  [ heading;
    guarded "AMPHIBOX_SYSCALL_TABLE_H" (List.concat
      [ [ "#include <stdint.h>"; "";
          define "DESCRIPTOR_LIMIT" descriptor_limit; define "FIRST_SERVICE" first_service; "" ];
        map (fun '(macro, r) => define ("RIGHT_" ++ macro) (right_bit r))
            [ ("READ", Read); ("WRITE", Write); ("CHANGE", Change); ("SOCKET", Socket);
              ("LISTEN", Listen); ("CONNECT", Connect) ];
        [ ""; "enum form_name {" ];
        map (fun f => "    " ++ form_name f ++ ",") (flat_map forms_of rows_in_order);
        [ "    FORM_COUNT"; "};"; "";
          "/* The runtime defines a handler for each row that is inside or routed. */" ];
        map (fun r => "int64_t call_" ++ name r ++ "(const uint64_t *argument);")
            (filter has_handler rows_in_order);
        [ "" ] ]) ].

Definition right_members (needs : right) : list string :=
  member "right" (decimal (right_bit needs))
  :: match needs with
     | ChangeIf flags bits => [member "flags" (decimal flags); member "bits" (word bits)]
     | _ => []
     end.

Definition policy_lines (position : Z) (a : argument) : list string :=
  let line subject needs :=
    [ "        .policies[" ++ decimal position ++ "] = "
      ++ braces (member "subject" subject :: right_members needs) ++ "," ] in
  match content_of a with
  | PathName Entry needs => line "SUBJECT_ENTRY" needs
  | PathName Removal needs => line "SUBJECT_REMOVAL" needs
  | PathName Object needs => line "SUBJECT_OBJECT" needs
  | SocketAddress needs => line "SUBJECT_ADDRESS" needs
  | _ => []
  end.

Definition result_kind (r : result) : string :=
  match r with Creates => "RESULT_CREATES" | Closes => "RESULT_CLOSES" | _ => "RESULT_NUMBER" end.

Definition encoding_lines (f : form) : list string :=
  ("        " ++ member "returns" (words (result_words (returns f))) ++ ",")
  :: map (fun '(position, row) =>
            "        .arguments[" ++ decimal position ++ "] = " ++ words row ++ ",")
         (combine (below argument_count) (argument_rows f)).

Definition form_lines (r : row) (f : form) : list string :=
  let positions := below argument_count in
  List.concat
  [ [ "    [" ++ form_name f ++ "] = {";
      "        " ++ commas [ member "name" (quoted (name r)); member "number" (decimal (number r));
                             member "result" (result_kind (returns f)) ] ++ "," ];
    encoding_lines f;
    flat_map (fun '(position, a) => policy_lines position a) (combine positions (arguments f));
    [ "    }," ] ].

Definition row_lines (r : row) : list string :=
  let line members := ["    [" ++ decimal (number r) ++ "] = " ++ braces members ++ ","] in
  match treated r with
  | Inside | Routed _ => line [member "handler" ("call_" ++ name r)]
  | Refused error => line [member "result" (decimal (- error))]
  | Forwarded private _ => line [member "forwarded" "true"; member "result" (decimal private)]
  | Service _ => []
  end.

Definition source : list string := List.concat
  [ heading; [ "#include ""syscall_table.h"""; ""; "#include ""common/signature.h"""; "";
               "const uint64_t form_fields[FIELD_LIMIT][FIELD_COLUMNS] = {" ];
    map (fun row => "    " ++ words row ++ ",") field_rows;
    [ "};"; ""; "const struct form forms[FORM_COUNT] = {" ];
    flat_map (fun r => flat_map (form_lines r) (forms_of r)) rows_in_order;
    [ "};"; ""; "#ifdef AMPHIBOX_SANDBOX"; "const struct row rows[FIRST_SERVICE] = {" ];
    flat_map row_lines rows_in_order;
    [ "};"; "#endif" ] ].

(** * The orders to a component

    They are in a header, so that a compiler that sees the marshaler too can fit it to each. *)

Definition order_name (f : form) := "ORDER_" ++ upper_case (label f).

Definition order_lines (f : form) : list string := List.concat
  [ [ "    [" ++ order_name f ++ "] = {" ]; encoding_lines f; [ "    }," ] ].

Definition orders_header : list string := List.concat
  [ banner "spec/Syscalls" "What a host asks of a component.";
    guarded "AMPHIBOX_ORDERS_H" (List.concat
      [ [ "#include ""common/signature.h"""; "";
          define "ORDER_WORD_LIMIT" order_word_limit; define "OUTCOME_WORDS" outcome_words;
          define "CALLBACK_LIMIT" callback_limit; define "PIECE_LIMIT" piece_limit;
          ""; "enum order_name {" ];
        map (fun f => "    " ++ order_name f ++ ",") orders;
        [ "    ORDER_COUNT"; "};"; ""; "static const struct form orders[ORDER_COUNT] = {" ];
        flat_map order_lines orders;
        [ "};"; "" ] ]) ].
