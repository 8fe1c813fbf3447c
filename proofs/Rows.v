(** Names a hypercall in the statement of a lemma. *)

From Coq Require Import String.
From Amphibox.Spec Require Export Monitor.Interface.

(** The row of [hypercalls] with this name. *)
Notation row label :=
  (match find (fun h => String.eqb (name h) label%string) hypercalls with
   | Some h => h
   | None => {| number := 0; name := label%string; parameters := [];
                behaviour_of := ByOs (fun _ _ _ => Refused UnknownCall) |}
   end) (only parsing).
