(** The marshaler's theorems are about something: they cover each form of the real table and each
    order to a component, and the extracted programs do send a request, accept a reply and refuse
    another. *)

From Amphibox.Extracted Require Import Syscalls.Encoded.
From Amphibox.Spec Require Import Syscalls.Marshaling.

Definition memory_for (f : form) : Marshaler.Language.memory := fun a i j =>
  match a with
  | Arguments => as_array (argument_rows f) i j
  | Fields => as_array field_rows i j
  | Returns => entry (result_words (returns f)) i
  | _ => 0
  end.

Theorem table_is_covered : forall f, In f all_forms -> well_formed f /\ holds_form f (memory_for f).
Proof.
  assert (sound : forallb (fun f => forallb snd (form_rules f)) all_forms = true)
    by (vm_compute; reflexivity).
  intros f listed. split.
  - exact (proj1 (forallb_forall _ _) sound f listed).
  - exact (proj1 (forallb_forall _ _) table_is_encoded f listed).
Qed.

(** A [readv] from handle 5, with two [iovec]s at address 100: 2 bytes at 200, and 3 at 300. *)
Definition readv : form :=
  variant "readv" [Descriptor Read; OutVector 2; vector_count] (AtMostArgument 1).

Definition caller : Marshaler.Language.memory := fun a i j =>
  match a with
  | Words => entry [5; 100; 2] i
  | Rights => Z.b2z (i =? 5)
  | CallerBytes => entry (flat_map (fun number => bytes_of number 8) [200; 2; 300; 3]) j
  | Reply => entry [11; 12; 13; 14; 15] i
  | Received => 5
  | _ => memory_for readv a i j
  end.

Definition replied_with (result : Z) : option (option Z * list copy) :=
  match apply Marshal.marshal_request [] caller [] with
  | Some {| returned := Some 0; final_memory := waiting |} =>
      option_map (fun done => (returned done, trace done))
                 (apply Accept.accept_reply [0; word_limit - 1; result; 0] waiting [])
  | _ => None
  end.

Theorem reply_is_scattered :
  replied_with 4 = Some (Some marshal_ok, [Delivered 200 [11; 12]; Delivered 300 [13; 14]]).
Proof. vm_compute. reflexivity. Qed.

Theorem overlong_reply_writes_nothing : replied_with 6 = Some (Some marshal_invalid, []).
Proof. vm_compute. reflexivity. Qed.
