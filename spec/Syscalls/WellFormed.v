(** The rules on which both interpreters of the table rely, and the check that it obeys them.
    When a row breaks one, the error message of [table_well_formed] names the row and the rule. *)

From Amphibox.Spec.Syscalls Require Export Table.
#[local] Open Scope string_scope.
#[local] Open Scope Z_scope.
#[local] Open Scope list_scope.

Definition structure_limit := 256.
Definition poll_record_size := 8.

(** The most bytes that follow the header of a request or of a reply. *)
Definition payload_limit := transfer_limit + 2 * text_limit.

Definition argument_at (f : form) (position : Z) : option argument :=
  if position <? 0 then None else nth_error (arguments f) (Z.to_nat position).

Definition bound_at (f : form) (position : Z) : option Z :=
  match argument_at f position with Some (Length most) => Some most | _ => None end.

(** The most bytes that an argument adds to a message, or [None] if nothing bounds them. *)
Definition extent (f : form) (a : argument) : option Z :=
  match a with
  | Path _ _ | Text => Some text_limit
  | InBuffer length | OutBuffer length _ => bound_at f length
  | InStruct s | OutStruct s | InOutStruct s => Some (structure_size s)
  | PollRecords count => option_map (Z.mul poll_record_size) (bound_at f count)
  | _ => Some 0
  end.

Definition aligned_extent (f : form) (a : argument) : Z :=
  match extent f a with Some size => (size + 7) / 8 * 8 | None => 0 end.

Definition field_fits (f : field) : bool :=
  match f with
  | Padding size => 0 <? size
  | Field size => existsb (Z.eqb size) [1; 2; 4; 8]
  | Bounded size most => existsb (Z.eqb size) [1; 2; 4; 8] && (0 <=? most) && (most <? 256 ^ size)
  end.

Definition sizes_fit (a : argument) : bool :=
  match a with
  | InStruct s | OutStruct s | InOutStruct s =>
      forallb field_fits (fields s) && (structure_size s <=? structure_limit)
  | Length most => (0 <? most) && (most <=? transfer_limit)
  | _ => true
  end.

Definition right_decidable (f : form) (a : argument) : bool :=
  match a with
  | Path _ (ChangeIf flags _) | Descriptor (ChangeIf flags _) =>
      match argument_at f flags with Some (Flags _ _) => true | _ => false end
  | _ => true
  end.

Definition removal_needs_change (a : argument) : bool :=
  match a with Path Removal Change => true | Path Removal _ => false | _ => true end.

Fixpoint paths_have_bases (rest : list argument) : bool :=
  match rest with
  | [] => true
  | Base :: Path _ _ :: later => paths_have_bases later
  | Base :: _ | Path _ _ :: _ => false
  | _ :: later => paths_have_bases later
  end.

Definition output_counted (f : form) (a : argument) : bool :=
  match a, returns f with
  | (OutBuffer length _ | PollRecords length), AtMostArgument bound => length =? bound
  | (OutBuffer _ _ | PollRecords _), _ => false
  | _, _ => true
  end.

Definition is_path (a : argument) : bool := match a with Path _ _ => true | _ => false end.

Definition result_meaningful (f : form) : bool :=
  match returns f with
  | Zero => true
  | AtMost most => (0 <=? most) && (most <=? long_max)
  | AtMostArgument length => negb (is_none (bound_at f length))
  | Creates => (length (filter is_path (arguments f)) =? 1)%nat
  | Closes => match arguments f with [Descriptor _] => true | _ => false end
  end.

Definition form_rules (f : form) : list (string * bool) :=
  let each rule := forallb rule (arguments f) in
  [ ("a call has at most six arguments", (length (arguments f) <=? 6)%nat);
    ("a buffer is sized by a Length", each (fun a => negb (is_none (extent f a))));
    ("lengths, fields and structures have allowed sizes", each sizes_fit);
    ("the arguments fit in one message",
      fold_right Z.add 0 (map (aligned_extent f) (arguments f)) <=? payload_limit);
    ("a conditional right depends on Flags", each (right_decidable f));
    ("removing a name needs Change", each removal_needs_change);
    ("a Path follows a Base, and only a Path does", paths_have_bases (arguments f));
    ("the result counts an output, and has its bound", each (output_counted f));
    ("the result fits the arguments", result_meaningful f) ].

(** Paths, new descriptors and transfers in several pieces take decisions by the runtime. *)
Definition needs_no_code (f : form) : bool :=
  forallb (fun a => match a with
                    | Base | Path _ _ | Text | InBuffer _ | OutBuffer _ _ | PollRecords _ => false
                    | _ => true
                    end) (arguments f)
  && match returns f with Creates | Closes => false | _ => true end.

Definition once {A} (same : A -> bool) (all : list A) : bool := (length (filter same all) =? 1)%nat.

Definition row_rules (rows : list row) (r : row) : list (string * bool) :=
  [ ("numbers are distinct", once (fun other => number other =? number r) rows);
    ("names are distinct", once (fun other => (name other =? name r)%string) rows);
    ("labels are distinct",
      forallb (fun f => once (fun other => (label other =? label f)%string)
                             (flat_map forms_of rows)) (forms_of r));
    ("only services are numbered past Linux's calls",
      match treated r with
      | Service _ => first_service <=? number r
      | _ => (0 <=? number r) && (number r <? first_service)
      end);
    ("a refusal is an error number",
      match treated r with Refused e => (1 <=? e) && (e <=? last_error) | _ => true end);
    ("a Forwarded row has only scalars, descriptors and structures",
      match treated r with Forwarded _ forms => forallb needs_no_code forms | _ => true end) ]
  ++ flat_map form_rules (forms_of r).

(** Each rule that is broken, with the name of the row that breaks it. *)
Definition faults (rows : list row) : list (string * string) :=
  flat_map (fun r => map (fun rule => (name r, fst rule))
                         (filter (fun rule => negb (snd rule)) (row_rules rows r))) rows.

Theorem table_well_formed : faults table = [].
Proof. vm_compute. reflexivity. Qed.

Example unbounded_output_is_caught :
  faults [routed 0 "read" [Descriptor Read; OutBuffer 2 Bytes; Word] (AtMostArgument 2)]
  = [("read", "a buffer is sized by a Length"); ("read", "the result fits the arguments")].
Proof. vm_compute. reflexivity. Qed.
