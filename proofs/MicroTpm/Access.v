(** The commands keep the access rules. Each proof goes through the commands case by case: none of
    them looks at a domain but the caller. *)

From Amphibox.Proofs Require Export MicroTpm.Counters.

(** Leaves one goal for each way in which a command can end. *)
Ltac each_ending :=
  unfold serve, read_register, extend_register, give_key, quote, on_counter, read_counter,
    claim_counter, advance_counter, forget_counter, as_holder, once_settled;
  repeat match goal with
  | |- context [match entry_of ?s ?n with _ => _ end] => destruct (entry_of s n)
  | |- context [if ?test then _ else _] => split_test test
  end.

Lemma written_digest old row first value other word :
  write_row old row first (digest_of value) other word =
  if (other =? row) && (first <=? word) && (word <? first + digest_words)
  then value (word - first) else old other word.
Proof.
  unfold write_row, digest_of, words. list_ranges. cbn [map]. list_ranges.
  cbn [combine fold_left]. unfold update2. unfold_numbers.
  split_goal_ifs; try reflexivity; try lia; f_equal; lia.
Qed.

Theorem registers_belong : registers_are_own.
Proof.
  intros g s d message after.
  assert (changes : after = registers s \/ exists r, after = write_row (registers s) d
            (r * digest_words) (digest_of (hash g (register s d r ++ label message)))).
  { subst after. each_ending; first [left; reflexivity | right; eexists; reflexivity]. }
  split; [|exact changes]. intros other word different%Z.eqb_neq.
  destruct changes as [->|[r ->]]; [reflexivity|]. now rewrite written_digest, different.
Qed.

Theorem secrets_are_the_callers : secrets_serve_the_caller.
Proof.
  intros g s d message o. each_ending; cbn [outputs refuse answer In];
    repeat lazymatch goal with
    | |- _ \/ _ -> _ => let rest := fresh in intros [<-|rest]; [eexists; reflexivity|revert rest]
    | |- In _ (map Answered _) -> _ => intros (word & <- & _)%in_map_iff; exact I
    | |- False -> _ => contradiction
    end.
Qed.

Theorem others_are_hidden : others_stay_hidden.
Proof.
  intros g [mine entries bottom claims] d message other_keys other_registers.
  intros same_keys same_registers.
  set (s := {| registers := mine |}) in *. set (s' := with_registers other_registers s).
  set (g' := with_derive other_keys g). cbv zeta.
  unfold serve, read_register, extend_register, give_key, quote, on_counter, read_counter,
    claim_counter, advance_counter, forget_counter, as_holder, once_settled, report, register.
  change (registers s' d) with (other_registers d). change (measurement g') with (measurement g).
  change (derive g') with other_keys. change (counter_name g') with (counter_name g).
  change (entry_of s') with (entry_of s). change (holder s') with (holder s).
  change (counters s') with (counters s). change (floor s') with (floor s).
  change (settled g') with (settled g). change (hash g') with (hash g).
  cbv zeta. rewrite same_keys, same_registers.
  each_ending; (split; [reflexivity|]); (split; [reflexivity|]); (split; [reflexivity|]);
    intros word; cbn [next answer registers with_registers]; rewrite ?written_digest;
    try exact (f_equal (fun row => row word) same_registers).
  all: cbn [registers with_registers s']; now rewrite same_registers.
Qed.

Theorem readings_last : readings_are_durable.
Proof.
  intros g s d message. cbv zeta. unfold serve.
  intros [-> | ->]; compute_command; each_ending; cbn [status outputs refuse answer];
    intros succeeded; try discriminate succeeded.
  all: split; [reflexivity || exfalso|]; numbers.
Qed.

Theorem rules_are_kept : commands_keep_the_rules.
Proof.
  exact (conj registers_belong (conj secrets_are_the_callers
          (conj others_are_hidden (conj counters_rise readings_last)))).
Qed.
