(** Counters only rise, and change only by right. The one idea: a command rewrites at most one
    entry, which bears the name that the command gave or no name, both before and after. So no other
    name notices, but through the floor. *)

From Amphibox.Proofs Require Export MicroTpm.Numbers.

Definition name_in (s : state) (entry : Z) : name :=
  (counters s entry name_low, counters s entry name_high).

Lemma is_named_iff s n entry : is_named s n entry = true <-> name_in s entry = n.
Proof.
  destruct n as [low high]. unfold is_named, name_in. cbn [fst snd].
  split; [intros same; f_equal|intros [= ? ?]]; lia.
Qed.

Lemma name_of_entry s n entry : entry_of s n = Some entry -> name_in s entry = n.
Proof. now intros [_ named%is_named_iff]%entry_found. Qed.

Lemma entry_is s n entry : names_are_unique s -> is_name n -> 0 <= entry < counter_count ->
  name_in s entry = n -> entry_of s n = Some entry.
Proof.
  intros unique proper range named%is_named_iff. destruct (entry_of s n) as [other|] eqn:found.
  - apply entry_found in found as [other_range other_named]. f_equal. now apply (unique n).
  - now rewrite (entry_missing _ _ _ found) in named.
Qed.

Lemma no_entry s n : (forall entry, 0 <= entry < counter_count -> name_in s entry <> n) ->
  entry_of s n = None.
Proof.
  intros nowhere. destruct (entry_of s n) as [entry|] eqn:found; [|reflexivity].
  apply entry_found in found as [range named%is_named_iff]. now apply nowhere in named.
Qed.

Lemma reading_is s n : reading s n =
  match entry_of s n with
  | Some entry =>
      [counters s entry value_column; counters s entry tag_low; counters s entry tag_high]
  | None => [floor s; 0; 0]
  end.
Proof. unfold reading, words. now list_ranges. Qed.

Definition keeps_rules (s s' : state) (d : Z) (named : name) : Prop :=
  names_are_unique s' /\
  forall n, is_name n -> only_rises s s' n /\ changes_by_right s s' d named n.

Section OneEntry.
  Variables (s s' : state) (named : name) (entry : Z).

  Hypothesis unique : names_are_unique s.
  Hypothesis proper : is_name named.
  Hypothesis range : 0 <= entry < counter_count.
  Hypothesis others_kept : forall other, other <> entry ->
    (forall column, counters s' other column = counters s other column) /\
    holder s' other = holder s other.
  Hypothesis floor_rises : floor s <= floor s'.
  Hypothesis before :
    entry_of s named = Some entry \/ entry_of s named = None /\ name_in s entry = no_name.
  Hypothesis after : name_in s' entry = named \/ name_in s' entry = no_name.

  Lemma other_names other : other <> entry -> name_in s' other = name_in s other.
  Proof. intros [same _]%others_kept. unfold name_in. now rewrite !same. Qed.

  Lemma named_only_there other :
    0 <= other < counter_count -> name_in s other = named -> other = entry.
  Proof.
    intros other_range found%entry_is; trivial. destruct before as [there|[nowhere _]]; congruence.
  Qed.

  Lemma still_unique : names_are_unique s'.
  Proof.
    assert (alone : forall n other, is_name n -> 0 <= other < counter_count ->
              name_in s' entry = n -> name_in s' other = n -> other = entry).
    { intros n other is_proper other_range <- same.
      destruct (Z.eq_dec other entry) as [|different]; [assumption|].
      destruct after as [is_it|is_free]; [|now rewrite is_free in is_proper].
      apply named_only_there; [assumption|]. rewrite <- other_names; congruence. }
    intros n one two is_proper one_range two_range first%is_named_iff second%is_named_iff.
    destruct (Z.eq_dec one entry) as [->|]; [symmetry; now apply (alone n)|].
    destruct (Z.eq_dec two entry) as [->|]; [now apply (alone n)|].
    rewrite other_names in first, second by assumption.
    apply (unique n); trivial; now apply is_named_iff.
  Qed.

  Lemma bystander_entry n : is_name n -> n <> named ->
    entry_of s' n = entry_of s n /\ entry_of s n <> Some entry.
  Proof.
    intros is_proper different.
    assert (never : n <> no_name) by now intros ->.
    assert (not_before : name_in s entry <> n).
    { destruct before as [there%name_of_entry|[_ free]]; congruence. }
    split; [|now intros there%name_of_entry].
    destruct (entry_of s n) as [other|] eqn:found.
    - pose proof (name_of_entry _ _ _ found). apply entry_found in found as [other_range _].
      apply entry_is; trivial using still_unique. rewrite other_names; congruence.
    - apply no_entry. intros other other_range there.
      destruct (Z.eq_dec other entry) as [->|]; [destruct after; congruence|].
      rewrite other_names in there by assumption. apply entry_is in there; trivial. congruence.
  Qed.

  Lemma named_entry : entry_of s' named = if fst (name_in s' entry) =? 0 then None else Some entry.
  Proof.
    destruct after as [is_it|is_free].
    - rewrite is_it, (proj2 (Z.eqb_neq _ _) proper). apply entry_is; trivial using still_unique.
    - rewrite is_free. apply no_entry. intros other other_range there.
      destruct (Z.eq_dec other entry) as [->|different].
      + apply proper. now rewrite <- there, is_free.
      + rewrite other_names in there by assumption. now apply named_only_there in there.
  Qed.

  Lemma by_one_entry d :
    (entry_of s' named = (if fst (name_in s' entry) =? 0 then None else Some entry) ->
     only_rises s s' named /\ changes_by_right s s' d named named) ->
    keeps_rules s s' d named.
  Proof.
    intros for_named. split; [exact still_unique|]. intros n is_proper.
    assert ({n = named} + {n <> named}) as [->|different]
      by (decide equality; apply Z.eq_dec); [exact (for_named named_entry)|].
    destruct (bystander_entry n is_proper different) as [same elsewhere].
    unfold only_rises, changes_by_right. rewrite !reading_is, same.
    destruct (entry_of s n) as [other|].
    - destruct (others_kept other) as [kept held]; [congruence|]. rewrite !kept.
      split; [now left|]. intros ? [= <-] _. auto.
    - split; [|discriminate]. destruct (Z.eq_dec (floor s') (floor s)) as [->|]; [now left|].
      right. cbn [hd]. lia.
  Qed.
End OneEntry.

Lemma unchanged s s' d named : names_are_unique s ->
  counters s' = counters s -> floors s' = floors s -> holders s' = holders s ->
  keeps_rules s s' d named.
Proof.
  destruct s as [mine entries bottom claims], s' as [mine' entries' bottom' claims'].
  cbn [counters floors holders]. intros unique -> -> ->.
  split; [exact unique|]. intros n _. split; [now left|]. intros entry found _.
  split; [exact found|]. split; [reflexivity|now left].
Qed.

(** Computes what a changed state holds, cell by cell. *)
Ltac cells :=
  unfold name_in, holder, floor, with_holder, with_entry, with_floor, write_row, words in *;
  list_ranges; cbn [map app]; list_ranges;
  cbn [counters floors holders combine fold_left]; unfold update2; unfold_numbers;
  rewrite ?Z.eqb_refl; cbn [Z.add Pos.add Pos.succ Pos.add_carry Z.eqb Pos.eqb andb fst snd hd].

Ltac other_cells :=
  let different := fresh in
  intros ? different%Z.eqb_neq; cells; rewrite ?different; split; reflexivity.

Section Commands.
  Variables (g : glue) (s : state) (d : Z) (message : Z -> Z) (n : name).

  Hypothesis unique : names_are_unique s.
  Hypothesis proper : is_name n.

  Lemma claim_keeps_rules : keeps_rules s (next (claim_counter g s d n)) d n.
  Proof.
    unfold claim_counter, once_settled. split_test (negb (settled g
      match entry_of s n with Some entry => entry | None => counter_count end =? ok));
      [now apply unchanged|].
    destruct (entry_of s n) as [entry|] eqn:found.
    - (* It has an entry. *)
      destruct (_ && _) eqn:unclaimed; [now apply unchanged|]. cbn [next answer].
      apply by_one_entry with (entry := entry); auto using Z.le_refl.
      + now apply entry_found in found.
      + other_cells.
      + left. exact (name_of_entry _ _ _ found).
      + intros _. split; [now left|]. intros other same not_holder.
        split; [exact same|]. split; [reflexivity|]. right.
        replace other with entry in * by congruence.
        split; [reflexivity|]. split; [destruct not_holder; [contradiction|lia]|apply update2_same].
    - (* It gets a free one. *)
      destruct (entry_of s no_name) as [free|] eqn:vacant; [|now apply unchanged].
      cbn [next answer]. rewrite (reading_is s n), found.
      assert (now_named : name_in (with_holder free (holding d)
                (with_entry free name_low ([fst n; snd n] ++ [floor s; 0; 0]) s)) free = n).
      { cells. now destruct n. }
      apply by_one_entry with (entry := free); auto using Z.le_refl, name_of_entry.
      + now apply entry_found in vacant.
      + other_cells.
      + rewrite now_named, (proj2 (Z.eqb_neq _ _) proper). intros moved.
        split; [|intros ? ?; congruence]. left. rewrite !reading_is, moved, found. now cells.
  Qed.

  Lemma as_holder_keeps_rules change :
    (forall entry, entry_of s n = Some entry -> 0 <= entry < counter_count ->
       let s' := change entry (counters s entry value_column + 1) in
       (forall s', changes_by_right s s' d n n) -> keeps_rules s s' d n) ->
    keeps_rules s (next (as_holder s d n change)) d n.
  Proof.
    intros changed. unfold as_holder.
    destruct (entry_of s n) as [entry|] eqn:found; [|now apply unchanged].
    destruct (negb _) eqn:holds; [now apply unchanged|]. split_goal_ifs; [now apply unchanged|].
    apply changed; [reflexivity|now apply entry_found in found|].
    intros s' other same [|not_holder]; [contradiction|].
    replace other with entry in * by congruence. lia.
  Qed.

  Lemma advance_keeps_rules : keeps_rules s (next (advance_counter s d message n)) d n.
  Proof.
    apply as_holder_keeps_rules. intros entry found range s' rightly.
    assert (still_named : name_in s' entry = n).
    { rewrite <- (name_of_entry _ _ _ found). subst s'. now cells. }
    apply by_one_entry with (entry := entry); auto using Z.le_refl; [subst s'; other_cells|].
    rewrite still_named, (proj2 (Z.eqb_neq _ _) proper). intros stays. split; [|apply rightly].
    right. rewrite !reading_is, stays, found. subst s'. cells. lia.
  Qed.

  Lemma forget_keeps_rules : keeps_rules s (next (forget_counter s d n)) d n.
  Proof.
    apply as_holder_keeps_rules. intros entry found range s' rightly.
    assert (freed : name_in s' entry = no_name) by (subst s'; now cells).
    assert (raised : floor s <= floor s' /\ counters s entry value_column < floor s').
    { subst s'. cbv beta zeta. split_goal_ifs; cells; lia. }
    apply by_one_entry with (entry := entry); auto; [|apply raised|].
    - subst s'. cbv beta zeta. split_goal_ifs; other_cells.
    - rewrite freed. intros gone. split; [|apply rightly].
      right. rewrite !reading_is, gone, found. apply raised.
  Qed.
End Commands.

Theorem counters_rise : counters_are_monotonic.
Proof.
  intros g s d message unique.
  change (keeps_rules s (next (serve g s d message)) d (counter_name g d message)).
  assert (proper : is_name (counter_name g d message))
    by (unfold is_name, counter_name; cbn [fst]; numbers).
  unfold serve, on_counter, read_register, extend_register, give_key, read_counter, once_settled.
  split_goal_ifs;
    auto using claim_keeps_rules, advance_keeps_rules, forget_keeps_rules; now apply unchanged.
Qed.
