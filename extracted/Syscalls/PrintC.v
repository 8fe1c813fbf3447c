(** The system-call table as C data, of the types in runtime/common/signature.h. *)

From Amphibox.Extracted.Syscalls Require Import Words.
#[local] Open Scope Z_scope.
#[local] Open Scope string_scope.

Definition banner := "/* Generated from spec/Syscalls/Table.v by `make generate`. Do not edit. */".

Definition define (macro : string) (value : Z) := "#define " ++ macro ++ " " ++ decimal value.
Definition member (key value : string) := "." ++ key ++ " = " ++ value.
Definition braces (members : list string) := "{" ++ commas members ++ "}".
Definition unsigned (value : Z) := hexadecimal value ++ "U".
Definition form_name (f : form) := "FORM_" ++ capitals (label f).

Definition has_handler (r : row) : bool :=
  match treated r with Inside | Routed _ => true | _ => false end.

Definition header : list string := List.concat
  [ [ banner; "#ifndef AMPHIBOX_SYSCALL_TABLE_H"; "#define AMPHIBOX_SYSCALL_TABLE_H"; "";
      "#include <stdint.h>"; "";
      define "TRANSFER_LIMIT" transfer_limit; define "TEXT_LIMIT" text_limit;
      define "PAYLOAD_LIMIT" payload_limit; define "STRUCTURE_LIMIT" structure_limit;
      define "DESCRIPTOR_LIMIT" descriptor_limit; define "LAST_ERROR" last_error;
      define "FIRST_SERVICE" first_service; ""; "enum form_name {" ];
    map (fun f => "    " ++ form_name f ++ ",") (flat_map forms_of rows_in_order);
    [ "    FORM_COUNT"; "};"; "";
      "/* The runtime defines a handler for each row that is inside or routed. */" ];
    map (fun r => "int64_t call_" ++ name r ++ "(const uint64_t *argument);")
        (filter has_handler rows_in_order);
    [ ""; "#endif" ] ].

Fixpoint field_lines (offset : Z) (rest : list field) : list string :=
  match rest with
  | [] => ["    {.size = 0},"]
  | f :: later =>
      let line most :=
        "    " ++ braces [ member "offset" (decimal offset); member "size" (decimal (field_size f));
                           member "most" most ] ++ "," in
      let others := field_lines (offset + field_size f) later in
      match f with
      | Field _ => line "UINT64_MAX" :: others
      | Bounded _ most => line (unsigned most) :: others
      | Padding _ => others
      end
  end.

Definition fields_name (f : form) (s : structure) := label f ++ "_" ++ structure_name s.

Definition structures (f : form) : list structure :=
  fold_right (fun a found =>
    match a with
    | InStruct s | OutStruct s | InOutStruct s =>
        s :: filter (fun other => negb (structure_name other =? structure_name s)) found
    | _ => found
    end) [] (arguments f).

Definition structure_lines (f : form) (s : structure) : list string := List.concat
  [ ["static const struct field " ++ fields_name f s ++ "[] = {"];
    field_lines 0 (fields s); ["};"; ""] ].

Definition right_members (needs : right) : list string :=
  match needs with
  | Read => [member "right" "RIGHT_READ"]
  | Write => [member "right" "RIGHT_WRITE"]
  | Change => [member "right" "RIGHT_CHANGE"]
  | ChangeIf flags bits =>
      [ member "right" "RIGHT_CHANGE_IF"; member "other" (decimal flags);
        member "value" (unsigned bits) ]
  end.

Definition argument_members (f : form) (a : argument) : list string :=
  let kind text := member "kind" ("ARGUMENT_" ++ text) in
  let value number := member "value" (unsigned number) in
  let other position := member "other" (decimal position) in
  let layout s := [value (structure_size s); member "fields" (fields_name f s)] in
  match a with
  | Word => [kind "WORD"]
  | Integer => [kind "INTEGER"]
  | Constant v => [kind "CONSTANT"; value v]
  | Command v => [kind "COMMAND"; value v]
  | Flags allowed forced => [kind "FLAGS"; value allowed; member "forced" (unsigned forced)]
  | Masked kept => [kind "MASKED"; value kept]
  | Length most => [kind "LENGTH"; value most]
  | Descriptor needs => kind "DESCRIPTOR" :: right_members needs
  | Base => [kind "BASE"]
  | Path Entry needs => kind "PATH_ENTRY" :: right_members needs
  | Path Removal needs => kind "PATH_REMOVAL" :: right_members needs
  | Path Object needs => kind "PATH_OBJECT" :: right_members needs
  | Text => [kind "TEXT"]
  | InBuffer length => [kind "IN_BYTES"; other length]
  | OutBuffer length Bytes => [kind "OUT_BYTES"; other length]
  | OutBuffer length LinkTarget => [kind "OUT_LINK"; other length]
  | OutBuffer length DirectoryRecords => [kind "OUT_DIRECTORY"; other length]
  | InStruct s => kind "IN_STRUCT" :: layout s
  | OutStruct s => kind "OUT_STRUCT" :: layout s
  | InOutStruct s => kind "IN_OUT_STRUCT" :: layout s
  | PollRecords count => [kind "POLL"; other count]
  end.

Definition result_members (r : result) : list string :=
  match r with
  | Zero => [member "result" "RESULT_AT_MOST"; member "bound" "0"]
  | AtMost most => [member "result" "RESULT_AT_MOST"; member "bound" (unsigned most)]
  | AtMostArgument n => [member "result" "RESULT_AT_MOST_ARGUMENT"; member "bound" (decimal n)]
  | Creates => [member "result" "RESULT_CREATES"]
  | Closes => [member "result" "RESULT_CLOSES"]
  end.

Definition form_lines (r : row) (f : form) : list string := List.concat
  [ [ "    [" ++ form_name f ++ "] = {";
      "        " ++ commas (member "name" (quoted (name r)) :: member "number" (decimal (number r))
                            :: result_members (returns f)) ++ "," ];
    map (fun '(position, a) => "        .arguments[" ++ decimal position ++ "] = "
                               ++ braces (argument_members f a) ++ ",")
        (combine (below 6) (arguments f));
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
  [ [ banner; "#include ""syscall_table.h"""; ""; "#include ""common/signature.h"""; "" ];
    flat_map (fun f => flat_map (structure_lines f) (structures f))
             (flat_map forms_of rows_in_order);
    [ "const struct form forms[FORM_COUNT] = {" ];
    flat_map (fun r => flat_map (form_lines r) (forms_of r)) rows_in_order;
    [ "};"; ""; "#ifdef AMPHIBOX_SANDBOX"; "const struct row rows[FIRST_SERVICE] = {" ];
    flat_map row_lines rows_in_order;
    [ "};"; "#endif" ] ].
