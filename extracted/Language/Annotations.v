(** ACSL, which Frama-C reads and a compiler takes for a comment. docs/frama-c.md says what is
    proved with it. *)

From Amphibox.Extracted Require Export Language.Text.

Local Open Scope string_scope.

(** The clauses before a function, and before each loop in it. *)
Record annotation := { contract : list string; loop_clauses : list string }.

Definition unannotated : annotation := {| contract := []; loop_clauses := [] |}.

Definition annotation_of (annotations : list (string * annotation)) (label : string) :=
  match find (fun named => fst named =? label) annotations with
  | Some (_, found) => found
  | None => unannotated
  end.

(** No clause can end the comment and go on as C: one that would is left out, and the C does not
    compile. *)
Definition acsl (indent : string) (clauses : list string) : list string :=
  let print_clause text :=
    if is_none (index 0 "*/" text)
    then fill (indent ++ "        ") (indent ++ "   ") (split_words (text ++ ";"))
    else ["*/"; "#error a clause ends its comment"; "/*"] in
  match clauses with
  | [] => []
  | _ => (indent ++ "/*@") :: List.app (flat_map print_clause clauses) [indent ++ " */"]
  end.
