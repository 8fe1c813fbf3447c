(** The micro-TPM's rules are not kept by refusing everything: Coq computes a counter's life on the
    specification, with two domains. *)

From Amphibox.Spec Require Import MicroTpm.Rules.

Definition sum_of (input : list Z) : digest := fun i => fold_left Z.add input i.

Definition toy_glue : glue :=
  {| measurement_of d i := 100 * d + i; flags_of _ := 0; hash := sum_of; derive := sum_of;
     fresh _ := 4; quote_status := ok; settled _ := ok |}.

Definition zeros : state :=
  {| registers _ _ := 0; counters _ _ := 0; floors _ _ := 0; holders _ _ := 0 |}.

Lemma zeros_have_unique_names : names_are_unique zeros.
Proof.
  intros [low high] one two proper _ _ [same%Z.eqb_eq _]%andb_prop. now destruct proper.
Qed.

(** The status and outputs of each (domain, message) in turn. *)
Fixpoint replies (s : state) (calls : list (Z * list Z)) : list (Z * list output) :=
  match calls with
  | [] => []
  | (d, message) :: rest =>
      let o := serve toy_glue s d (fun i => nth (Z.to_nat i) message 0) in
      (status o, outputs o) :: replies (next o) rest
  end.

Theorem a_counter_has_one_holder_and_never_falls :
  let on_shared code := [code; scope_shared; 7; 7; 7; 7; 11; 12] in
  replies zeros [ (1, on_shared command_counter_claim); (1, on_shared command_counter_advance);
                  (2, on_shared command_counter_claim); (2, on_shared command_counter_advance);
                  (2, on_shared command_counter_read); (1, on_shared command_counter_forget);
                  (2, on_shared command_counter_claim) ]
  = [ (ok, map Answered [0; 0; 0]); (ok, []); (held_by_another, []); (not_held, []);
      (ok, map Answered [1; 11; 12]); (ok, []); (ok, map Answered [2; 0; 0]) ].
Proof. vm_compute. reflexivity. Qed.
