(** Lets [lia] and [cbv] see through the micro-TPM's constants. *)

From Amphibox.Proofs Require Export Tactics.
From Amphibox.Spec Require Export MicroTpm.Rules.

Ltac unfold_numbers :=
  cbv [message_words payload_start payload_words digest_words register_count report_words
       counter_count counter_limit command_identify command_read command_extend command_key
       command_random command_quote command_counter_read command_counter_claim
       command_counter_advance command_counter_forget scope_own scope_shared ok pending bad_message
       held_by_another not_held full name_low name_high value_column tag_low tag_high counter_words
       holding is_word] in *.

Ltac numbers := unfold_numbers; lia.

(** Spells out the ranges whose bounds are small numbers. The entries' range stays folded. *)
Ltac list_ranges :=
  repeat match goal with
  | |- context [below ?bound] =>
      let range := eval vm_compute in (below bound) in
      lazymatch bound with counter_count => fail | _ => idtac end;
      lazymatch range with _ :: _ => idtac end;
      replace (below bound) with range by (vm_compute; reflexivity)
  end.

(** Picks the case of [serve], once the command is a number. *)
Ltac compute_command :=
  repeat match goal with
  | |- context [Z.pos ?code =? ?known] =>
      let same := eval vm_compute in (Z.pos code =? known) in
      change (Z.pos code =? known) with same
  end;
  cbv iota.

Lemma entry_found s n entry :
  entry_of s n = Some entry -> 0 <= entry < counter_count /\ is_named s n entry = true.
Proof. now intros [listed%in_below named]%find_some. Qed.

Lemma entry_missing s n entry :
  entry_of s n = None -> 0 <= entry < counter_count -> is_named s n entry = false.
Proof. intros none range. now apply (find_none _ _ none), in_below. Qed.
