(** Numbers and names as text, for the printers of the system-call table. *)

From Coq Require Import Ascii DecimalString HexadecimalString.
From Amphibox.Spec.Syscalls Require Export WellFormed.
#[local] Open Scope Z_scope.
#[local] Open Scope string_scope.

Definition decimal (value : Z) : string := DecimalString.NilZero.string_of_int (Z.to_int value).

Definition hexadecimal (value : Z) : string :=
  "0x" ++ HexadecimalString.NilZero.string_of_int (Z.to_hex_int value).

Definition capital (letter : ascii) : ascii :=
  let code := N_of_ascii letter in
  if (97 <=? code)%N && (code <=? 122)%N then ascii_of_N (code - 32) else letter.

Fixpoint capitals (text : string) : string :=
  match text with
  | EmptyString => EmptyString
  | String letter rest => String (capital letter) (capitals rest)
  end.

Definition commas : list string -> string := String.concat ", ".

Definition quoted (text : string) : string := """" ++ text ++ """".

Definition rows_in_order : list row :=
  let last := fold_right Z.max 0 (map number table) in
  flat_map (fun n => filter (fun r => Z.eqb (number r) n) table) (below (last + 1)).
