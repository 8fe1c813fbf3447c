(** The matcher computes what the specification defines. Each program is a search, and each loop's
    invariant says that the answer is that of what is left to search. *)

From Amphibox.Proofs Require Export Marshaler.Bytes Routes.Table.
From Amphibox.Spec Require Export Routing.Matching.

Lemma entry_past_end name k : size_of name <= k -> entry name k = 0.
Proof. unfold entry, size_of. intros past. apply nth_overflow. lia. Qed.

Lemma rest_of_list {A} (items : list A) i : 0 <= i < Z.of_nat (List.length items) ->
  exists item, nth_error items (Z.to_nat i) = Some item /\
               skipn (Z.to_nat i) items = item :: skipn (Z.to_nat (i + 1)) items.
Proof.
  intros range. replace (Z.to_nat (i + 1)) with (S (Z.to_nat i)) by lia.
  assert (inside : (Z.to_nat i < List.length items)%nat) by lia. clear range. revert items inside.
  induction (Z.to_nat i) as [|n shorter]; intros [|first rest] inside; cbn in inside; try lia.
  - now exists first.
  - apply (shorter rest). lia.
Qed.

Section Name.

Context (m : memory) (row : Z) (name : list Z).
Context (is_row : 0 <= row < 2) (held : holds_name row name m).

Let size_positive := size_of_positive name.

Lemma name_is_canonical_computes : size_of name < name_size_limit ->
  computes Matcher.name_is_canonical [row; size_of name] m (Z.b2z (is_canonical name)).
Proof.
  intros short t post finally. enter. unfold is_canonical in finally.
  assert (bytes : forall k, 0 <= k < size_of name -> m Names row k = entry name k)
    by (intros; apply held; lia).
  assert (starts : (entry name 0 =? separator)
                   = negb ((size_of name =? 0) || negb (m Names row 0 =? separator))).
  { pose proof (bytes 0). pose proof (entry_past_end name 0). unfold separator. lia. }
  rewrite starts in finally. clear starts.
  split; [safety|]. split; intros first; rewrite first in finally; [steps; exact finally|].
  split; [safety|]. split; intros root; rewrite root in finally; [steps; exact finally|].
  steps. apply loop_searches with (test := spoils name); [lia| |].
  - intros k again range found missed.
    assert (spoilt : spoils name k = true -> post (Some 0) m t)
      by (intros bad%found; now rewrite bad in finally).
    clear found finally first root. unfold spoils, is_dots, ends_at in spoilt, missed.
    replace (k + 1 + 1) with (k + 2) in * by lia. replace (k + 1 + 2) with (k + 3) in * by lia.
    pose proof (bytes k range) as here. pose proof (bytes (k + 1)). pose proof (bytes (k + 2)).
    pose proof (bytes (k + 3)). clear bytes. rewrite here. revert spoilt missed.
    set (bad := _ || _ && _). intros spoilt missed.
    steps; (apply spoilt || apply missed); clear spoilt missed; subst bad; lia.
  - intros none. rewrite none in finally. steps. exact finally.
Qed.

Lemma name_is_acceptable_computes kind :
  computes Matcher.name_is_acceptable [kind; row; size_of name] m (Z.b2z (is_acceptable kind name)).
Proof.
  intros t post finally. enter. unfold is_acceptable in finally. steps.
  - now replace ((kind <? rule_kinds) && _) with false in finally by lia.
  - replace (_ && _ && _) with true in finally by lia. exact finally.
  - apply name_is_canonical_computes; [lia|]. cbv beta iota. steps.
    replace ((kind <? rule_kinds) && _) with true in finally by lia.
    now replace (kind =? rule_path) with true in finally by lia.
Qed.

Context (rules : list rule) (table : holds_rules rules m).

Let count := Z.of_nat (List.length rules).

(** Round [age] of a loop over the rules meets the first of those that are left. *)
Lemma rule_of_age age : 0 <= age < count ->
  exists r, holds_rule (count - 1 - age) r m /\
            skipn (Z.to_nat age) rules = r :: skipn (Z.to_nat (age + 1)) rules.
Proof.
  intros range. destruct (rest_of_list rules age range) as (r & there & rest). exists r.
  split; [|exact rest]. apply table in there. now rewrite Z2Nat.id in there by lia.
Qed.

Lemma names_agree_computes index r size :
  0 <= index < count -> holds_rule index r m ->
  0 <= size <= size_of (rule_name r) -> size <= size_of name ->
  computes Matcher.names_agree [index; row; size] m (Z.b2z (agree size (rule_name r) name)).
Proof.
  intros range (_ & short & _ & _ & start & fits & text) sizes within t post finally.
  destruct table as (_ & few & used & _). fold count in few. enter. steps.
  apply loop_by with (holds := fun k m' t' => m' = m /\ t' = t /\ agree k (rule_name r) name = true).
  - lia.
  - unfold agree. now rewrite all_below_zero.
  - intros k m' t' inside (-> & -> & so_far). rewrite text, held by lia. steps.
    + unfold agree in finally. rewrite all_below_false with (i := k) in finally; [exact finally|lia..].
    + unfold agree in *. rewrite all_below_succ, so_far by lia. repeat split. lia.
  - intros m' t' (-> & -> & all). rewrite all in finally. steps. exact finally.
Qed.

Lemma exact_match_computes kind size :
  0 <= kind < rule_kinds -> 0 <= size <= size_of name -> size < name_size_limit ->
  computes Matcher.exact_match [kind; row; size] m (exact_route rules kind name size).
Proof.
  intros kinds sizes short t post finally. pose proof table as (counted & few & _).
  fold count in counted, few. enter. rewrite counted. steps.
  apply loop_by with (holds := fun age m' t' => m' = m /\ t' = t /\
    post (Some (exact_route (skipn (Z.to_nat age) rules) kind name size)) m t).
  - lia.
  - auto.
  - clear finally. intros age m' t' range (-> & -> & finally).
    destruct (rule_of_age age range) as (r & holds & rest). rewrite rest in finally.
    pose proof holds as (its_kind & its_size & key & route & _).
    pose proof (size_of_positive (rule_name r)).
    unfold exact_route in finally. cbn [find] in finally. rewrite key. steps.
    + assert (rule_kind r = kind /\ size_of (rule_name r) = size) as [same_kind same_size] by numbers.
      rewrite same_kind, same_size, !Z.eqb_refl in finally.
      apply names_agree_computes with (r := r); [lia|exact holds|lia..|]. cbv beta iota.
      rewrite route. destruct (agree size (rule_name r) name); steps; easy.
    + now replace ((rule_kind r =? kind) && _) with false in finally by numbers.
  - intros m' t' (-> & -> & rest). rewrite skipn_all2 in rest by lia. steps. exact rest.
Qed.

Lemma rules_match_computes kind : 0 <= kind ->
  computes Matcher.rules_match [kind; row; size_of name] m (route_by rules kind name).
Proof.
  intros positive t post finally. enter. steps. apply name_is_acceptable_computes. cbv beta iota.
  unfold route_by, matched_route in finally.
  destruct (is_acceptable kind name) eqn:acceptable; (split; [safety|]); split; try discriminate;
    intros _; [|steps; exact finally].
  assert (kind < rule_kinds /\ size_of name < name_size_limit) as [kinds short]
    by (unfold is_acceptable in acceptable; lia).
  clear acceptable. split; [safety|].
  destruct (kind =? rule_path); split; try discriminate; intros _; steps.
  2: { apply exact_match_computes; try lia. cbv beta iota. steps. exact finally. }
  apply loop_by with (holds := fun dropped m' t' => m' = m /\ t' = t /\
    post (Some (longest_route rules name (Z.to_nat (size_of name - dropped)))) m t).
  - lia.
  - unfold size_of. now rewrite Z.sub_0_r, Nat2Z.id.
  - clear finally. intros dropped m' t' range (-> & -> & finally).
    set (kept := size_of name - dropped) in *.
    replace (Z.to_nat kept) with (S (Z.to_nat (size_of name - (dropped + 1)))) in finally by lia.
    cbn [longest_route] in finally. replace (Z.of_nat (S _)) with kept in finally by lia.
    replace (ends_at name kept) with ((kept =? size_of name) || (m Names row kept =? separator))
      in finally by (pose proof (held kept); unfold ends_at; lia).
    split; [safety|]. split; [safety|].
    split; intros at_end; rewrite at_end in finally; [|easy]. steps.
    apply exact_match_computes; try numbers. cbv beta iota. split; [safety|].
    split; intros found; rewrite found in finally; steps; easy.
  - intros m' t' (-> & -> & rest). rewrite Z.sub_diag in rest. steps. exact rest.
Qed.

Lemma rules_pin_computes :
  computes Matcher.rules_pin [row; size_of name] m (Z.b2z (is_pinned rules name)).
Proof.
  intros t post finally. pose proof table as (counted & few & used & _).
  fold count in counted, few. unfold is_pinned in finally. enter. rewrite counted.
  split; [safety|]. split; intros sizes; rewrite sizes in finally; steps; [exact finally|].
  apply loop_by with (holds := fun age m' t' => m' = m /\ t' = t /\
    post (Some (Z.b2z (existsb (is_beneath name) (skipn (Z.to_nat age) rules)))) m t).
  - lia.
  - auto.
  - clear finally. intros age m' t' range (-> & -> & finally).
    destruct (rule_of_age age range) as (r & holds & rest). rewrite rest in finally.
    pose proof holds as (its_kind & its_size & key & _ & start & fits & text).
    pose proof (size_of_positive (rule_name r)). specialize (text (size_of name)).
    cbn [existsb] in finally. unfold is_beneath at 1, is_within, ends_at in finally.
    rewrite !andb_assoc in finally.
    rewrite key. revert finally. set (may_be := _ && _ && _ && (_ || _)). intros finally. steps.
    + replace may_be with true in finally by (subst may_be; numbers).
      apply names_agree_computes with (r := r); [lia|exact holds|numbers..|]. cbv beta iota.
      destruct (agree _ (rule_name r) name); steps; easy.
    + now replace may_be with false in finally by (subst may_be; numbers).
  - intros m' t' (-> & -> & rest). rewrite skipn_all2 in rest by lia. steps. exact rest.
Qed.

End Name.

(** Makes the call at hand, which [lemma] describes. *)
Ltac use lemma := eapply lemma; [first [eassumption|easy|numbers]..|]; cbv beta iota.

Section Table.

Context (m : memory) (rules : list rule) (table : holds_rules rules m).
Context (name : list Z) (held : holds_name 0 name m).

Lemma rules_admit_computes :
  computes Matcher.rules_admit [size_of name] m (Z.b2z (may_forward rules name)).
Proof.
  intros t post finally. unfold may_forward, target_of in finally. enter.
  steps. use rules_match_computes. split; [safety|].
  split; intros linux; rewrite linux in finally; steps; [exact finally|].
  use rules_match_computes. split; [safety|].
  split; intros backing; rewrite backing in finally; steps; exact finally.
Qed.

Lemma rules_judge_move_computes other : holds_name 1 other m ->
  computes Matcher.rules_judge_move [size_of name; size_of other] m (move_verdict rules name other).
Proof.
  intros other_held t post finally. unfold move_verdict, target_of in finally. enter.
  do 2 (steps; use rules_match_computes).
  split; [safety|]. split; intros apart; rewrite apart in finally; [steps; exact finally|].
  cbn [orb] in finally.
  split; [safety|]. split; intros folders; rewrite folders in finally; [steps; exact finally|].
  do 2 (steps; use rules_pin_computes).
  destruct (is_pinned rules name), (is_pinned rules other); steps; easy.
Qed.

End Table.

Lemma rules_are_matched rules m : holds_rules rules m -> matches rules m.
Proof.
  intros table name held. repeat split; intros; apply computes_ends.
  - now apply rules_match_computes.
  - now apply rules_admit_computes.
  - now apply rules_pin_computes.
  - now apply rules_judge_move_computes.
Qed.

(** * Building a table *)

Lemma rules_are_cleared m : clears m.
Proof.
  edestruct (calls_end Matcher.rules_clear [] m (fun done m' => done = 1 /\
    keeps_descriptors m m' /\ holds_rules [] m' /\ m' TextUsed 0 0 = 0))
    as (done & m' & ran & -> & right); [|now exists m'].
  enter. steps. repeat split; try easy; now destruct age.
Qed.

(** The new name goes past all that is used, so the older rules keep theirs. *)
Lemma rules_are_added rules m : holds_rules rules m -> adds rules m.
Proof.
  intros (counted & few & used & older) kind name route positive held.
  pose proof (size_of_positive name). apply calls_end. enter. unfold either. steps.
  use name_is_acceptable_computes. set (start := m TextUsed 0 0) in *.
  assert (limits : is_acceptable kind name = true ->
                   kind < rule_kinds /\ size_of name < name_size_limit)
    by (unfold is_acceptable; lia).
  destruct (is_acceptable kind name); cbn [Z.b2z andb]; [destruct (limits eq_refl)|]; clear limits;
    steps; try discriminate.
  1: { now replace (_ && _) with false by lia. }
  2: { easy. }
  apply loop_by with (holds := fun k (m' : memory) _ =>
    (forall a, a <> RuleText -> m' a = m a) /\
    forall i, m' RuleText i 0
              = if (start <=? i) && (i <? start + k) then entry name (i - start) else m RuleText i 0).
  - lia.
  - split; [reflexivity|]. intros i. split_goal_ifs; lia.
  - intros k m' t' range [same text]. steps. split; [intros [] other; now try apply same|].
    intros i. cbn [store array_beq]. unfold update2. rewrite text, same, held by (easy || lia).
    split_goal_ifs; try lia. f_equal. lia.
  - intros m' t' [same text]. steps. replace (_ && _) with true by lia.
    split; [repeat split; now apply same|]. split; [reflexivity|]. split; [|reflexivity].
    unfold holds_rules, holds_rule. cbn [store array_beq List.length]. rewrite !update2_same.
    do 3 (split; [lia|]). unfold update2. rewrite (same RuleRows) by easy.
    intros [|age] r there; cbn [nth_error] in there.
    + injection there as <-. cbn [rule_kind rule_name rule_route].
      replace (_ - 1 - _ =? _) with true by lia. cbn [andb Z.eqb Pos.eqb].
      do 6 (split; [unfold key_of; lia|]). intros k range. rewrite text.
      split_goal_ifs; [f_equal|]; lia.
    + replace (_ - 1 - _) with (Z.of_nat (List.length rules) - 1 - Z.of_nat age) by lia.
      replace (_ - 1 - _ =? _) with false by lia. cbn [andb].
      destruct (older age r there) as (? & ? & ? & ? & ? & fits & kept). fold start in fits.
      do 6 (split; [lia|]). intros k range. rewrite text. split_goal_ifs; [lia|auto].
Qed.

Lemma matcher_is_correct : programs_match_rules.
Proof. split; auto using rules_are_cleared, rules_are_matched, rules_are_added. Qed.
