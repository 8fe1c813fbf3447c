(** From programs to C. This file is trusted: nothing proves that the C means what the term
    means. So it maps each construct to one C construct, every value is a [uint64_t], and
    [Language.Printable] refuses the programs for which names would make the two differ. *)

From Amphibox.Extracted Require Export Language.Syntax Language.Annotations.

Module Type Printer (Import D : DIALECT) (Import S : Syntax D).

Local Open Scope string_scope.

(** * Expressions *)

Definition arithmetic_symbol (o : arithmetic) : string :=
  match o with
  | Plus => "+" | Minus => "-" | Times => "*" | Quotient => "/" | Remainder => "%"
  | BitAnd => "&" | BitOr => "|"
  end.

(** In C the operators on bits bind less tightly than comparisons. They and their operands always
    get brackets. *)
Definition on_bits (o : arithmetic) : bool := match o with BitAnd | BitOr => true | _ => false end.

Definition precedence (o : arithmetic) : nat :=
  match o with Plus | Minus => 1 | Times | Quotient | Remainder => 2 | BitAnd | BitOr => 3 end.

Definition context_name : list string := match context with Some (_, x) => [x] | None => [] end.

Definition context_formal : list string :=
  match context with Some (tag, x) => ["struct " ++ tag ++ " *" ++ x] | None => [] end.

Definition bracket_if (needed : bool) (text : string) : string :=
  if needed then "(" ++ text ++ ")" else text.

Definition subscripts (a : array) (row column : string) : string :=
  (if Z.eqb (rows a) 1 then "" else "[" ++ row ++ "]")
  ++ (if Z.eqb (columns a) 1 then "" else "[" ++ column ++ "]").

Definition subscripted (a : array) (row column : string) : string :=
  (if passed a then hd "" context_name ++ "->" else "") ++ array_name a ++ subscripts a row column.

(** [needed] is the precedence that an operator needs to stand here without brackets. C's
    operators group to the left. *)
Fixpoint print_operand (needed : nat) (e : expression) : string :=
  match e with
  | Literal word => decimal word ++ "UL"
  | Constant label _ | Local label => label
  | Element a row column => subscripted a (print_operand 0 row) (print_operand 0 column)
  | Binary o x y =>
      bracket_if (on_bits o || Nat.ltb (precedence o) needed)
        (print_operand (precedence o) x ++ " " ++ arithmetic_symbol o ++ " "
         ++ print_operand (S (precedence o)) y)
  end.

Definition print_expression : expression -> string := print_operand 0.

Definition comparison_symbol (c : comparison) : string :=
  match c with
  | Equal => "==" | NotEqual => "!=" | Less => "<" | AtMost => "<="
  | Greater => ">" | AtLeast => ">="
  end.

(** A condition is printed as pieces, between which a line may break. *)
Definition prefix (text : string) (pieces : list string) : list string :=
  (text ++ hd "" pieces) :: tl pieces.

Definition suffix (pieces : list string) (text : string) : list string :=
  removelast pieces ++ [last pieces "" ++ text]%string.

Definition bracket_mixed (outer inner : condition) (pieces : list string) : list string :=
  match outer, inner with
  | Both _ _, Either _ _ | Either _ _, Both _ _ => prefix "(" (suffix pieces ")")
  | _, _ => pieces
  end.

Fixpoint print_condition (test : condition) : list string :=
  let connect symbol first second :=
    List.app (suffix (bracket_mixed test first (print_condition first)) symbol)
             (bracket_mixed test second (print_condition second)) in
  match test with
  | Compare c x y => [print_expression x ++ " " ++ comparison_symbol c ++ " " ++ print_expression y]
  | Both first second => connect " &&" first second
  | Either first second => connect " ||" first second
  end.

(** * The parts of a statement *)

Fixpoint operands (test : condition) : list expression :=
  match test with
  | Compare _ x y => [x; y]
  | Both first second | Either first second => operands first ++ operands second
  end.

Fixpoint expressions (s : statement) : list expression :=
  match s with
  | Skip => []
  | Sequence first second => expressions first ++ expressions second
  | Bind _ value rest | Loop _ value rest => value :: expressions rest
  | Store _ row column value => [row; column; value]
  | Perform _ arguments | Invoke _ arguments => arguments
  | Branch test yes no => operands test ++ expressions yes ++ expressions no
  | Return value => [value]
  | BindAnswer _ _ arguments rest | BindCall _ _ arguments rest => arguments ++ expressions rest
  end.

Fixpoint performed (s : statement) : list operation :=
  match s with
  | Perform o _ => [o]
  | BindAnswer _ o _ rest => o :: performed rest
  | Sequence first second | Branch _ first second => performed first ++ performed second
  | Bind _ _ rest | BindCall _ _ _ rest | Loop _ _ rest => performed rest
  | _ => []
  end.

(** Every function that a statement reaches, callees first, with repeats. *)
Fixpoint callees (s : statement) : list function :=
  match s with
  | Sequence first second | Branch _ first second => callees first ++ callees second
  | Bind _ _ rest | BindAnswer _ _ _ rest | Loop _ _ rest => callees rest
  | Invoke (Procedure _ _ _ body as f) _ => callees body ++ [f]
  | BindCall _ (Procedure _ _ _ body as f) _ rest => callees body ++ f :: callees rest
  | _ => []
  end.

Fixpoint loaded (e : expression) : list array :=
  match e with
  | Element a x y => a :: loaded x ++ loaded y
  | Binary _ x y => loaded x ++ loaded y
  | _ => []
  end.

Fixpoint stored (s : statement) : list array :=
  match s with
  | Store a _ _ _ => [a]
  | Sequence first second | Branch _ first second => stored first ++ stored second
  | Bind _ _ rest | BindAnswer _ _ _ rest | BindCall _ _ _ rest | Loop _ _ rest => stored rest
  | _ => []
  end.

(** The bodies of a function and of all that it calls. *)
Definition bodies (f : function) : list statement :=
  map function_body (f :: callees (function_body f)).

Definition subscripted_arrays (f : function) : list array :=
  flat_map (fun s => flat_map loaded (expressions s) ++ stored s)%list (bodies f).

(** Were this wrong, the C would not compile. *)
Definition needs_context (f : function) : bool :=
  existsb passed (subscripted_arrays f) || negb
    (is_none (hd_error (flat_map performed (bodies f)))).

(** * Statements *)

Definition line (indent : string) (pieces : list string) : list string :=
  fill (indent ++ "    ") (indent ++ hd "" pieces) (tl pieces).

Definition application (callee : string) (arguments : list string) (ending : string) :=
  prefix (callee ++ "(")
    (List.app (map (fun text => text ++ ",") (removelast arguments))
              [last arguments "" ++ ")" ++ ending]).

Definition declaration (label : string) : string := "const uint64_t " ++ label ++ " =".

(** The stores and operations that are effects go through small functions, which each
    dialect prints or declares. *)
Definition print_store (a : array) (row column value : string) : list string :=
  match store_name a with
  | Some label =>
      application label (if Z.eqb (columns a) 1 then [row; value] else [row; column; value]) ";"
  | None => [subscripted a row column ++ " ="; value ++ ";"]
  end.

Definition operation_wrapper (o : operation) : string := "perform_" ++ fst (operation_signature o).

Section Annotated.

Context (notes : annotation).

Fixpoint print_statement (indent : string) (s : statement) : list string :=
  let block := print_statement (indent ++ "    ") in
  let with_context (needed : bool) f arguments :=
    application f ((if needed then context_name else [])
        ++ map print_expression arguments)%list ";" in
  let print_call f := with_context (needs_context f) (function_name f) in
  let print_operation o := with_context true (operation_wrapper o) in
  let close := [indent ++ "}"] in
  match s with
  | Skip => []
  | Sequence first second => print_statement indent first ++ print_statement indent second
  | Bind label value rest =>
      line indent [declaration label; (print_expression value ++ ";")%string]
      ++ print_statement indent rest
  | Store a row column value =>
      line indent
        (print_store a (print_expression row) (print_expression column) (print_expression value))
  | Perform o arguments => line indent (print_operation o arguments)
  | BindAnswer label o arguments rest =>
      line indent (declaration label :: print_operation o arguments)
      ++ print_statement indent rest
  | Branch test yes no =>
      line indent (prefix "if (" (suffix (print_condition test) ") {")) ++ block yes ++
      match no with Skip => close | _ => (indent ++ "} else {")%string :: block no ++ close end
  | Loop counter bound body =>
      acsl indent (loop_clauses notes) ++
      line indent ["for (uint64_t " ++ counter ++ " = 0;";
                   counter ++ " < " ++ print_expression bound ++ ";"; counter ++ "++) {"]%string
      ++ block body ++ close
  | Return value => line indent ["return"; print_expression value ++ ";"]%string
  | Invoke callee arguments => line indent (print_call callee arguments)
  | BindCall label callee arguments rest =>
      line indent (declaration label :: print_call callee arguments)
      ++ print_statement indent rest
  end%list.

End Annotated.

(** * Functions *)

Fixpoint has_return (s : statement) : bool :=
  match s with
  | Return _ => true
  | Sequence first second | Branch _ first second => has_return first || has_return second
  | Bind _ _ rest | BindAnswer _ _ _ rest | BindCall _ _ _ rest | Loop _ _ rest => has_return rest
  | _ => false
  end.

Definition declare (leading : list string) (start : string) (formals : list string) ending :=
  let declared := (leading ++ map (append "uint64_t ") formals)%list in
  line "" (application start (match declared with [] => ["void"] | _ => declared end) ending).

(** Of an operation, which always gets the context. *)
Definition prototype := declare context_formal.

Definition annotated_head (notes : annotation) (linkage : string) (f : function) ending : list string :=
  let result := if has_return (function_body f) then "uint64_t " else "void " in
  (comment (function_comment f) ++ acsl "" (contract notes))%list
  ++ declare (if needs_context f then context_formal else [])
             (linkage ++ result ++ function_name f) (function_formals f) ending.

Definition function_head := annotated_head unannotated.

Definition print_function (annotations : list (string * annotation)) linkage f : list string :=
  let notes := annotation_of annotations (function_name f) in
  annotated_head notes linkage f "" ++ ["{"] ++ print_statement notes "    " (function_body f)
  ++ ["}"; ""].

Fixpoint expression_constants (e : expression) : list (string * Z) :=
  match e with
  | Constant label word => [(label, word)]
  | Element _ x y | Binary _ x y => expression_constants x ++ expression_constants y
  | _ => []
  end.

Definition function_constants (f : function) : list (string * Z) :=
  flat_map expression_constants (expressions (function_body f)).

Definition inner_functions (entry_points : list function) : list function :=
  flat_map (fun f => callees (function_body f)) entry_points.

Definition print_annotated annotations (entry_points : list function) : list string :=
  let is_private f := negb (member (function_name f) (map function_name entry_points)) in
  flat_map (print_function annotations "static ")
    (filter is_private (distinct function_name (inner_functions entry_points)))
  ++ removelast (flat_map (print_function annotations "") entry_points).

Definition print_functions := print_annotated [].

Definition used_operations (entry_points : list function) : list operation :=
  distinct operation_wrapper
    (flat_map (fun f => performed (function_body f)) (inner_functions entry_points
          ++ entry_points)).

(** The constants that these functions use, but for those already [declared]. *)
Definition private_constants (declared : list (string * Z)) (entry_points : list function) :=
  filter (fun constant => negb (member (fst constant) (map fst declared)))
    (distinct fst (flat_map function_constants (inner_functions entry_points ++ entry_points))).

End Printer.
