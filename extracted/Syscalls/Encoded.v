(** The table as the arrays that the marshaler reads. [PrintC] prints exactly these words. *)

From Amphibox.Spec.Syscalls Require Export Encoding Orders Table.
#[local] Open Scope Z_scope.
#[local] Open Scope list_scope.

Definition all_forms : list form := flat_map forms_of table ++ orders.

Definition same_fields (s other : structure) : bool :=
  (field_count s =? field_count other)
  && all_below (field_count s) (fun k =>
        starts_with (field_words s k) (entry (field_words other k))).

Definition structures : list structure := Eval vm_compute in
  fold_left (fun kept s => if existsb (same_fields s) kept then kept else kept ++ [s])
            (map structure_of (flat_map arguments all_forms)) [].

Definition field_rows : list (list Z) :=
  flat_map (fun s => map (field_words s) (below (field_count s))) structures.

Fixpoint first_field (s : structure) (shared : list structure) : Z :=
  match shared with
  | [] => 0
  | other :: rest => if same_fields s other then 0 else field_count other + first_field s rest
  end.

Definition argument_rows (f : form) : list (list Z) :=
  map (fun a => argument_words a (first_field (structure_of a) structures)) (arguments f).

(** As in a C initializer, what is left out is zero. *)
Definition as_array (rows : list (list Z)) (i : Z) : Z -> Z := entry (nth (Z.to_nat i) rows []).

Definition is_encoded (f : form) : bool :=
  encodes f (as_array (argument_rows f)) (as_array field_rows) (entry (result_words (returns f))).

(** This fails if the table's structures have more than [field_limit] fields in all. *)
Lemma table_is_encoded : forallb is_encoded all_forms = true.
Proof. vm_compute. reflexivity. Qed.
