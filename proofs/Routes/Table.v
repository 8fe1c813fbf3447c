(** The descriptor table meets its specification. The one idea: [Namings] is a sum over the
    descriptors, of which binding changes one term. *)

From Amphibox.Proofs Require Import Marshaler.Bytes.
From Amphibox.Spec Require Import Syscalls.Routes.
From Amphibox.Proofs Require Language.Wp.

Include Language.Wp.Wp Arrays Routes.Language Routes.Language.

Arguments store m a row column word !other /.

Ltac numbers :=
  cbv [is_word in_bounds rows columns no_handle descriptor_limit handle_limit update2 key_of
       name_size_limit rule_limit rule_text_limit rule_kinds rule_path target_limit] in *; lia.

Ltac enter :=
  open_body;
  cbv [wp safe all_safe safe_test value values truth Routes.Language.compare bind_formals option_map
      lookup
       String.eqb Ascii.eqb Bool.eqb readable store_effects];
  cbn [store array_beq app].

Ltac safety :=
  repeat lazymatch goal with |- _ /\ _ => split | |- _ = _ -> _ => intro end;
  lazymatch goal with |- is_literal _ => exact eq_refl | |- _ => numbers end.

Ltac steps :=
  repeat lazymatch goal with
  | |- ?defined /\ _ =>
      lazymatch defined with context [is_literal _] => idtac | context [True] => idtac end; split;
        [safety|]
  | |- branch _ _ _ => split; intro
  end.

(** The dialect has no events. *)
Lemma calls_end f words m (post : Z -> memory -> Prop) :
  yields f words m [] (fun result m' _ => post result m') ->
  exists result m', ends_with f words m result m' [] /\ post result m'.
Proof. intros (result & m' & [|[]] & ended)%yields_ends. eauto. Qed.

Lemma computes_ends f words m result :
  computes f words m result -> ends_with f words m result m [].
Proof.
  intros computed. destruct (calls_end f words m (fun word m' => word = result /\ m' = m))
    as (? & ? & ran & -> & ->); [now apply computed|exact ran].
Qed.

(** * Counting *)

Lemma sum_changes_once term term' at_ n : 0 <= n -> (forall i, i <> at_ -> term' i = term i) ->
  sum_below n term' = sum_below n term + if (0 <=? at_)
    && (at_ <? n) then term' at_ - term at_ else 0.
Proof.
  intros positive same. revert n positive. refine (upwards _ _ _).
  - rewrite !sum_zero. split_goal_ifs; lia.
  - intros n positive shorter. rewrite !sum_succ, shorter by lia. specialize (same n).
    destruct (Z.eq_dec n at_) as [->|]; split_goal_ifs; lia.
Qed.

Lemma count_of test n : 0 <= n ->
  0 <= sum_below n (fun i => Z.b2z (test i)) <= n /\
  (0 < sum_below n (fun i => Z.b2z (test i)) <-> existsb test (below n) = true).
Proof.
  revert n. refine (upwards _ _ _).
  - rewrite sum_zero, below_zero. cbn. lia.
  - intros n positive. rewrite sum_succ, below_succ, existsb_app by lia. cbn [existsb].
    destruct (existsb test (below n)), (test n); cbn [Z.b2z orb]; lia.
Qed.

Lemma named_here_counts m handle :
  0 <= named_here m handle <= descriptor_limit /\
  (0 < named_here m handle <-> exists descriptor, 0 <= descriptor < descriptor_limit /\
    handle_of m descriptor = handle).
Proof.
  destruct (count_of (fun descriptor => handle_of m descriptor =? handle) descriptor_limit)
    as [few some]; [numbers|].
  split; [exact few|]. unfold named_here. rewrite some, exists_below. now setoid_rewrite Z.eqb_eq.
Qed.

Section Table.

Context (elsewhere : Z -> Z) (m : memory) (fine : consistent elsewhere m).

Lemma entry_range descriptor :
  0 <= descriptor < descriptor_limit -> 0 <= m Entries descriptor 0 / 2 <= no_handle.
Proof.
  intros range. pose proof (proj1 fine descriptor range) as named. unfold handle_of in named.
  split_if; lia.
Qed.

Lemma table_handle_computes descriptor : is_word descriptor ->
  computes Programs.table_handle [descriptor] m (handle_of m descriptor).
Proof.
  intros word t post finally. pose proof (entry_range descriptor). enter.
  unfold handle_of in finally.
  steps; split_if; first [exact finally | lia].
Qed.

Lemma table_is_looked_up : looks_up m.
Proof.
  intros descriptor open word. split; [now apply computes_ends, table_handle_computes|]. split.
  { apply computes_ends. intros t post finally. enter. unfold flag_of in finally.
    steps; split_if; first [exact finally | lia]. }
  set (suits other := handle_of m other = no_handle <-> open = 0).
  edestruct (calls_end Programs.table_search [descriptor; open] m (fun found m' => m' = m /\
    (found = descriptor_limit \/ descriptor <= found < descriptor_limit /\ suits found) /\
    forall other, descriptor <= other < found -> ~ suits other)) as (found & m' & ran & -> & right);
      [|eauto].
  enter. steps; cbn [either]; [split; [reflexivity|]; split; [now left|lia]|].
  apply loop_by with (holds := fun step m' _ =>
        m' = m /\ forall other, descriptor <= other < descriptor + step -> ~ suits other).
  - lia.
  - split; [reflexivity|lia].
  - intros step m' t range [-> none]. pose proof (entry_range (descriptor + step)).
    assert (by_entry :
        suits (descriptor + step) <-> (m Entries (descriptor + step) 0 < 2 <-> open = 0))
      by (unfold suits, handle_of; split_goal_ifs; numbers).
    steps; (split; [reflexivity|]).
    + split; [right; split; [numbers|]; apply by_entry; lia|exact none].
    + intros other inside.
      destruct (Z.eq_dec other (descriptor + step)) as [->|]; [rewrite by_entry|apply none]; lia.
  - intros m' t [-> none]. steps. split; [reflexivity|]. split; [now left|]. intros other inside.
    apply none. lia.
Qed.

Lemma table_binds : binds elsewhere m.
Proof.
  intros descriptor handle flag descriptor_word handle_word flag_word. apply calls_end. enter.
  unfold either, route_of.
  destruct (_ && _ && _ && _) eqn:valid; steps; try numbers; [|auto..].
  apply table_handle_computes; [assumption|]. cbv beta iota. set (old := handle_of m descriptor).
  pose proof (proj1 fine descriptor ltac:(numbers)) as old_range. fold old in old_range.
  pose proof (proj2 fine old) as old_count. pose proof (proj2 fine handle) as new_count.
  pose proof (proj1 (named_here_counts m handle)).
  pose proof (named_here_counts m old) as [few named].
  assert (0 < named_here m old) by (apply named; exists descriptor; split; [numbers|reflexivity]).
  clear named.
  (* Any memory with the new entry and the corrected counts will do. *)
  assert (finally : forall m' : memory,
    m' Entries = update2 (m Entries) descriptor 0 (2 * (handle_limit - handle) + flag) ->
    (forall a, a <> Entries -> a <> Namings -> m' a = m a) ->
    (forall other, 0 <= other < handle_limit ->
       m' Namings other 0 = m Namings other 0 + Z.b2z (handle =? other) - Z.b2z (old =? other)) ->
    consistent elsewhere m' /\ (forall a, a <> Entries -> a <> Namings -> m' a = m a) /\
    old = old /\
    forall other, (handle_of m' other, flag_of m' other)
                  = if other =? descriptor then (handle, flag) else
                    (handle_of m other, flag_of m other)).
  { intros m' entries routes counts.
    assert (bound : forall other, (handle_of m' other, flag_of m' other)
                                  = if other =? descriptor then (handle, flag) else
                                    (handle_of m other, flag_of m other)).
    { intros other. unfold handle_of, flag_of. rewrite entries. unfold update2.
      clear old_count new_count.
      destruct (Z.eqb_spec other descriptor) as [->|]; [|reflexivity].
      split_goal_ifs; f_equal; numbers. }
    assert (handles : forall other, handle_of m' other
        = if other =? descriptor then handle else handle_of m other)
      by (intros other; specialize (bound other); destruct (other =? descriptor); congruence).
    split; [split|auto].
    - intros other range. rewrite handles. destruct (other =? descriptor); [numbers|now apply fine].
    - intros other range. destruct (proj2 fine other range) as [small counted].
      split; [exact small|].
      rewrite counts, counted by assumption. unfold named_here.
      rewrite (sum_changes_once (fun d => Z.b2z (handle_of m d =? other)) (fun d =>
              Z.b2z (handle_of m' d =? other)) descriptor).
      + rewrite handles, Z.eqb_refl. fold old. split_goal_ifs; numbers.
      + numbers.
      + intros d different. rewrite handles. now replace (d =? descriptor) with false by lia. }
  cbn [store array_beq app]. unfold update2.
  destruct (Z.eqb_spec handle old) as [same|]; [rewrite same in *|];
    cbn [andb Z.eqb]; steps; apply finally; try reflexivity.
  all: try (intros []; easy).
  all: intros other range; cbn [store array_beq]; unfold update2; clear finally old_count new_count.
  all: rewrite ?andb_true_r; split_goal_ifs.
  all: repeat match goal with equal : (_ =? _) = true |- _ => apply Z.eqb_eq in equal;
    rewrite equal in * end.
  all: numbers.
Qed.

Lemma routes_are_assigned : assigns elsewhere m.
Proof.
  intros handle route word. apply calls_end. enter. unfold either.
  pose proof (proj2 fine handle) as counted. destruct (named_here_counts m handle) as [few here].
  unfold is_named. steps; (split; [exact fine|]); (split; [intros []; easy|]); [left|right].
  - do 2 (split; [reflexivity|]). rewrite <- here. clear here. numbers.
  - split; [reflexivity|]. split; [rewrite <- here; clear here; numbers|].
    intros other. unfold route_of, update. cbn [store array_beq]. unfold update2.
    now destruct (other =? handle).
Qed.

End Table.

Lemma table_is_correct : routes_are_stable.
Proof.
  split; [|intros elsewhere m fine;
      eauto 6 using table_is_looked_up, table_binds, routes_are_assigned].
  assert (closed : forall descriptor, handle_of (fun _ _ _ => 0) descriptor = no_handle)
    by (intros; unfold handle_of; now destruct (_ <? _)).
  split; [intros; rewrite closed; numbers|]. intros handle range.
  destruct (named_here_counts (fun _ _ _ => 0) handle) as [few [named _]].
  destruct (Z_lt_le_dec 0 (named_here (fun _ _ _ => 0) handle)) as [(descriptor & _ & open)%named|];
    [|lia].
  rewrite closed in open. numbers.
Qed.
