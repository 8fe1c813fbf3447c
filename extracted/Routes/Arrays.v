(** The dialect of the rules and of the descriptor table. It has no operation. *)

From Amphibox.Spec Require Export Syscalls.Signature Routing.Rules.

Inductive array :=
| Entries   (* of one process: for each descriptor, its handle and its close-on-exec flag *)
| Routes    (* for each handle *)
| Namings   (* for each handle, how many descriptors of all processes name it *)
| Names     (* the bytes of the one or two names that a call is about *)
| RuleRows  (* for each rule, oldest first: its key, where its name starts, and its route *)
| RuleText  (* the bytes of the rules' names, end to end *)
| RuleCount
| TextUsed.

Scheme Equality for array.

Definition rule_limit := 4096.
Definition rule_text_limit := 262144.

(** Kind and size in one word, so that one comparison passes over most rules. *)
Definition key_of (kind size : Z) : Z := kind * name_size_limit + size.

(** A route of a handle is the rights that the marshaler finds for it. *)
Definition route_inside := 0.
Definition route_backing := right_bit Read + right_bit Write + right_bit Change.
Definition route_forwarded := word_limit - 1.

Definition arrays : list array :=
  [Entries; Routes; Namings; Names; RuleRows; RuleText; RuleCount; TextUsed].

(** A name may start anywhere below [rule_text_limit]. *)
Definition rows (a : array) : Z :=
  match a with
  | Entries => descriptor_limit
  | Routes | Namings => handle_limit
  | Names => 2
  | RuleRows => rule_limit
  | RuleText => rule_text_limit + name_size_limit
  | RuleCount | TextUsed => 1
  end.

Definition columns (a : array) : Z :=
  match a with Names => name_size_limit | RuleRows => 3 | _ => 1 end.

Definition readable (a : array) : bool := true.

Definition array_type := array.
Definition operation_type := Empty_set.
Definition event : Type := Empty_set.
Definition operations : list Empty_set := [].

Definition store_effects (a : array) (row column word : Z) : list event := [].

Definition operate (o : Empty_set) (words : list Z) (m : array -> Z -> Z -> Z) (t : list event)
  : option (Z * (array -> Z -> Z -> Z) * list event) := None.

(** * Their names in C *)

Local Open Scope string_scope.

Definition array_name (a : array) : string :=
  match a with
  | Entries => "entries"
  | Routes => "handle_routes"
  | Namings => "handle_namings"
  | Names => "asked_names"
  | RuleRows => "rule_rows"
  | RuleText => "rule_text"
  | RuleCount => "rule_count"
  | TextUsed => "rule_text_used"
  end.

Definition passed (a : array) : bool := match a with Entries => true | _ => false end.
Definition context : option (string * string) := Some ("descriptor_table", "table").
Definition store_name (a : array) : option string := None.
Definition operation_signature (o : Empty_set) : string * list string := match o with end.
