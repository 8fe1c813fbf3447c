(** Words, total maps and ranges. Every number in the specification is a [Z]. *)

From Coq Require Export ZArith List Bool.
Export ListNotations.
#[global] Open Scope bool_scope.
#[global] Open Scope Z_scope.

Definition word_limit : Z := 2 ^ 64.

Definition is_word (value : Z) : Prop := 0 <= value < word_limit.

Definition update {A} (map : Z -> A) (key : Z) (value : A) : Z -> A :=
  fun other => if other =? key then value else map other.

Definition update2 {A} (map : Z -> Z -> A) (row column : Z) (value : A) : Z -> Z -> A :=
  fun i j => if (i =? row) && (j =? column) then value else map i j.

Fixpoint count_from (start : Z) (count : nat) : list Z :=
  match count with O => [] | S count => start :: count_from (start + 1) count end.

(** [0; 1; ...; bound - 1] *)
Definition below (bound : Z) : list Z := count_from 0 (Z.to_nat bound).

Definition is_none {A} (value : option A) : bool :=
  match value with None => true | Some _ => false end.
