(** The programs whose C means what their term means. C has one name space and re-evaluates a
    loop's bound, and a term has neither property, so these are checked before printing. *)

From Coq Require Import Ascii.
From Amphibox.Extracted Require Export Language.Printer.

Module Type Printable (Import D : DIALECT) (Import S : Syntax D) (Import P : Printer D S).

Local Open Scope string_scope.

Definition c_keywords : list string :=
  ["asm"; "auto"; "bool"; "break"; "case"; "char"; "const"; "continue"; "default"; "do"; "double";
   "else"; "enum"; "extern"; "false"; "float"; "for"; "goto"; "if"; "inline"; "int"; "linux";
   "long"; "register"; "restrict"; "return"; "short"; "signed"; "sizeof"; "static"; "struct";
   "switch"; "true"; "typedef"; "typeof"; "uint64_t"; "union"; "unix"; "unsigned"; "void";
   "volatile"; "while"].

Definition spelt_with (low high : ascii) (label : string) : bool :=
  match list_ascii_of_string label with
  | [] => false
  | first :: rest =>
      between low high first
      && forallb (fun c => between low high c || between "0" "9" c || Ascii.eqb c "_") rest
  end.

(** Constants are in upper case and all else is in lower case, so the two never clash. *)
Definition fresh (taken : list string) (label : string) : bool :=
  spelt_with "a" "z" label && negb (member label taken).

Fixpoint all_fresh (taken labels : list string) : bool :=
  match labels with
  | [] => true
  | label :: rest => fresh taken label && all_fresh (label :: taken) rest
  end.

Fixpoint reads_memory (e : expression) : bool :=
  match e with
  | Element _ _ _ => true
  | Binary _ x y => reads_memory x || reads_memory y
  | _ => false
  end.

Fixpoint locals_of (e : expression) : list string :=
  match e with
  | Local label => [label]
  | Element _ x y | Binary _ x y => locals_of x ++ locals_of y
  | _ => []
  end.

(** The semantics does not look at a branch that is never taken, but the C compiler does. So no
    text there, nor in a comment, may be more than what it claims to be. *)
Definition plain_text (f : function) : bool :=
  forallb (spelt_with "a" "z") (flat_map locals_of (expressions (function_body f)))
  && forallb (fun marker => is_none (index 0 marker (function_comment f))) ["*"; "\"].

Fixpoint well_scoped (taken : list string) (s : statement) : bool :=
  match s with
  | Sequence first second | Branch _ first second =>
      well_scoped taken first && well_scoped taken second
  | Bind label _ rest | BindAnswer label _ _ rest | BindCall label _ _ rest =>
      fresh taken label && well_scoped (label :: taken) rest
  | Loop counter bound body =>
      fresh taken counter && negb (reads_memory bound) && well_scoped (counter :: taken) body
  | _ => true
  end.

(** Items that share a name must print the same, as only the first is kept. *)
Definition consistent {A} (name_of text_of : A -> string) (items : list A) : bool :=
  let kept := map (fun item => (name_of item, text_of item)) (distinct name_of items) in
  forallb (fun item =>
    let text := text_of item in
    existsb (fun other => (name_of item =? fst other) && (text =? snd other)) kept) items.

Definition glue_names : list string :=
  context_name ++ map array_name (filter (fun a => negb (passed a)) arrays)
  ++ map operation_wrapper operations
  ++ flat_map (fun a => match store_name a with Some label => [label] | None => [] end) arrays.

Definition printable (declared : list (string * Z)) (entry_points : list function) : bool :=
  let functions := (inner_functions entry_points ++ entry_points)%list in
  let globals := (glue_names ++ map function_name (distinct function_name functions))%list in
  let taken := (c_keywords ++ globals)%list in
  let constants := (declared ++ flat_map function_constants functions)%list in
  all_fresh c_keywords globals
  && all_fresh c_keywords (map array_name (filter passed arrays))
  && forallb (fun f => all_fresh taken (function_formals f)
                       && well_scoped (function_formals f ++ taken) (function_body f)) functions
  && forallb plain_text functions
  && consistent function_name (fun f => join "" (print_function [] "" f)) functions
  && forallb (fun constant => spelt_with "A" "Z" (fst constant)) constants
  && consistent fst (fun constant => decimal (snd constant)) constants.

End Printable.
