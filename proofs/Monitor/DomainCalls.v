(** Each hypercall of a domain is [safe]. *)

From Coq Require Import String.
From Amphibox.Proofs Require Export Monitor.Obligation.

Lemma request_safe : safe (row "request").
Proof.
  open_hypercall request as p s c ok holds visiting stay.
  pose proof (visits_are_sound p s holds _ _ visiting) as sound. split.
  { apply end_visit_invariant; [| exact visiting].
    apply set_request_invariant; [exact holds |]. intros ? [= <-]. checked. }
  allow allow_request; [split; [reflexivity | named_call] | reflexivity | |].
  2: { apply leave_disciplined; trivial; [settle |]. left. split; [named_call | reflexivity]. }
  intros offset range. repeat split.
  - apply os_buffer with (length := buffer_size stay); checked.
  - exists stay. split; checked.
  - apply (private_buffer p) with (length := argument2 c); checked.
  - exists frame. split; checked.
Qed.

Lemma yield_safe : safe (row "yield").
Proof.
  open_hypercall yield as p s c ok holds visiting stay.
  split; [now apply end_visit_invariant |]. apply leave_disciplined; trivial; [settle |].
  do 2 right. split; [named_call | eauto].
Qed.

Lemma release_safe : safe (row "release").
Proof.
  open_hypercall release as p s c ok holds visiting stay.
  pose proof (visits_are_sound p s holds _ _ visiting) as sound. split.
  { apply end_visit_invariant; [apply detach_invariant; checked | exact visiting]. }
  apply return_disciplined; try checked; [intros [_ [other | forced]]; [congruence | lia] |].
  apply leave_disciplined; trivial; [now apply return_settles |].
  right. left. split; [named_call | reflexivity].
Qed.

Lemma set_timer_safe : safe (row "set_timer").
Proof.
  open_hypercall set_timer as p s c ok holds visiting stay.
  pose proof (visits_are_sound p s holds _ _ visiting) as sound.
  split; [apply set_deadline_invariant; checked | settle].
Qed.

Lemma flush_safe : safe (row "flush").
Proof.
  open_hypercall flush as p s c ok holds visiting stay.
  split; [exact holds |]. allow allow_flush. settle.
Qed.

Lemma exchange_safe : safe (row "exchange").
Proof.
  open_hypercall exchange as p s c ok holds visiting stay.
  pose proof (visits_are_sound p s holds _ _ visiting) as sound. split; [exact holds |].
  allow allow_send; [split; [reflexivity | named_call] | |].
  { intros offset range. split; [| exists frame; split; checked].
    apply (private_buffer p) with (length := argument2 c); checked. }
  allow allow_receive; [reflexivity | reflexivity | eapply unlogged; checked | | | settle].
  - intros [_ [other | forced]]; [congruence | lia].
  - intros offset range. apply (private_buffer p) with (length := argument3 c); checked.
Qed.
