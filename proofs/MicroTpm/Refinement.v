(** The programs implement the commands. Every loop but the search and the reset's has a small fixed
    bound, so each path through a command is run symbolically to its end. What is known there
    decides the specification's tests, and the two outcomes are then the same term. *)

From Amphibox.Proofs Require Export MicroTpm.Numbers.
From Amphibox.Proofs Require Language.Wp.

Include Language.Wp.Wp Arrays MicroTpm.Language MicroTpm.Language.

Arguments store m a row column word !other /.
Arguments with_digest m value !a /.

(** * Running a program *)

Fixpoint unrolled (body : rounds) (indices : list Z) (next : assertion) : assertion :=
  match indices with
  | [] => next
  | i :: rest => fun m t => body i m t (unrolled body rest next)
  end.

Lemma loop_unrolled body count m t next : 0 <= count ->
  unrolled body (count_from 0 (Z.to_nat count)) next m t -> loop body count m t next.
Proof.
  intros positive runs.
  apply loop_by with (holds := fun i => unrolled body (count_from i (Z.to_nat (count - i))) next).
  - exact positive.
  - now rewrite Z.sub_0_r.
  - intros i m' t' range.
    now replace (Z.to_nat (count - i)) with (S (Z.to_nat (count - (i + 1)))) by lia.
  - now rewrite Z.sub_diag.
Qed.

Ltac enter :=
  open_body;
  cbv [wp safe all_safe safe_test value values truth MicroTpm.Language.compare bind_formals
       option_map lookup String.eqb Ascii.eqb Bool.eqb readable store_effects].

Ltac safety :=
  repeat lazymatch goal with |- _ /\ _ => split | |- _ = _ -> _ => intro end;
  lazymatch goal with
  | |- True => exact I
  | |- is_literal _ => exact eq_refl
  | |- _ => cbv [in_bounds rows columns]; numbers
  end.

Ltac decide_test test :=
  first [match goal with tested : test = _ |- _ => rewrite tested end
        | replace test with false by numbers | replace test with true by numbers];
  cbv iota.

Ltac operation o words m t :=
  let result := eval cbv [operate absorbed fold_left app length Z.of_nat Pos.of_succ_nat Pos.succ]
    in (operate o words m t) in
  change (operate o words m t) with result;
  lazymatch result with
  | if ?test then _ else _ => first [change test with true | replace test with true by numbers]
  | _ => idtac
  end;
  repeat change (glue_of (with_digest ?before _)) with (glue_of before).

Ltac step :=
  lazymatch goal with
  | |- _ /\ _ => split; [safety|]
  | |- branch _ _ _ =>
      first [apply branch_taken; [reflexivity|] | apply branch_not_taken; [reflexivity|]
            | split; intro; try (exfalso; numbers)]
  | |- match operate ?o ?words ?m ?t with _ => _ end => operation o words m t
  end;
  cbn [store with_digest array_beq app either].

(** * The search *)

Lemma find_app {A} (test : A -> bool) one two :
  find test (one ++ two) = match find test one with None => find test two | found => found end.
Proof. induction one as [|x one shorter]; cbn; [reflexivity|]. now destruct (test x). Qed.

Lemma found_early test i found bound : 0 <= i -> find test (below i) = Some found -> i <= bound ->
  find test (below bound) = Some found.
Proof.
  intros positive early. revert bound. apply Z.le_ind; [now intros ? ? ->|exact early|].
  intros bound later shorter. now rewrite <- Z.add_1_r, below_succ, find_app, shorter by lia.
Qed.

Lemma find_entry_computes low high m :
  computes Programs.find_entry [low; high] m
    match entry_of (state_of m) (low, high) with Some entry => entry | None => counter_count end.
Proof.
  intros t post result. enter. step. set (test := is_named (state_of m) (low, high)).
  apply loop_by with (holds := fun i m' t' => m' = m /\ t' = t /\ find test (below i) = None).
  - numbers.
  - now rewrite below_zero.
  - intros i m' t' range (-> & -> & none_yet). split; [safety|].
    assert (so_far : find test (below (i + 1)) = if test i then Some i else None)
      by now rewrite below_succ, find_app, none_yet by lia.
    change (branch ?condition) with (branch (test i)).
    split; intros tested; rewrite tested in so_far.
    + split; [exact I|]. unfold entry_of in result.
      now rewrite (found_early test (i + 1) i) in result by (assumption || lia).
    + auto.
  - intros m' t' (-> & -> & none). step. unfold entry_of in result. fold test in result.
    now rewrite none in result.
Qed.

(** * The commands *)

(** [bounded] says that the memory at the start holds words. *)
Ltac run m bounded :=
  repeat lazymatch goal with
  | |- calls Programs.find_entry [?low; ?high] ?now _ _ =>
      let found := fresh "found" in
      let entry := fresh "entry" in
      apply find_entry_computes; change (state_of now) with (state_of m);
      destruct (entry_of (state_of m) (low, high)) as [entry|] eqn:found;
      [pose proof (proj1 (entry_found _ _ _ found));
       pose proof (bounded Counters entry value_column)|];
      cbv beta iota
  | |- calls _ _ _ _ _ => enter
  | |- loop _ ?count _ _ _ =>
      let indices := eval vm_compute in (count_from 0 (Z.to_nat count)) in
      apply loop_unrolled; [numbers|]; change (count_from 0 (Z.to_nat count)) with indices;
      cbn [unrolled]
  | |- _ => step
  end.

Definition ends_as (o : outcome) (result : Z) (m : memory) (t : list event) : Prop :=
  (result, state_of m, outputs_of t, absorbed t) = (status o, next o, outputs o, []).

(** Takes the specification along the path that the program took. *)
Ltac follow :=
  compute_command;
  unfold read_register, extend_register, give_key, on_counter, read_counter, claim_counter,
    advance_counter, forget_counter, as_holder, once_settled, reading, counter_name, no_name, label,
    measurement, digest_of, selector, holder, holding, floor, message_of;
  cbn [state_of holders floors counters];
  repeat match goal with
  | tested : ?test = _ |- context [if ?test then _ else _] => rewrite tested
  end;
  unfold words; list_ranges; cbn [map app Z.add];
  repeat match goal with found : entry_of _ _ = _ |- _ => rewrite found end;
  repeat match goal with |- context [if ?test then _ else _] => decide_test test end.

Lemma commands_in_turn (claim : Z -> Prop) :
  Forall claim [1; 2; 3; 4; 5; 6; 7; 8; 9; 10] ->
  (forall code, code < command_identify \/ command_counter_forget < code -> claim code) ->
  forall code, claim code.
Proof.
  rewrite Forall_forall. intros known unknown code.
  destruct (Z_lt_dec code 1), (Z_lt_dec 10 code); auto. apply known. cbn [In]. lia.
Qed.

Lemma serve_ends_as m d : holds_words m -> 0 <= d < domain_count ->
  yields Programs.micro_tpm_serve [d] m []
         (ends_as (serve (glue_of m) (state_of m) d (message_of m))).
Proof.
  intros bounded range. pose proof (bounded Message 1 0). unfold yields. enter.
  unfold serve, command. change (message_of m 0) with (m Message 0 0).
  pattern (m Message 0 0).
  apply commands_in_turn; [repeat apply Forall_cons; [..|constructor]|intros].
  all: match goal with |- context [ends_as ?expected] => set (o := expected) end; run m bounded.
  all: subst o; follow; unfold ends_as; with_strategy transparent [below] reflexivity.
Qed.

Lemma serve_refines m d : holds_words m -> 0 <= d < domain_count -> serves m d.
Proof.
  intros bounded range.
  destruct (yields_ends _ _ _ _ (serve_ends_as m d bounded range))
    as (result & m' & t & ran & same).
  injection same as -> ? ? ?. exists m', t. repeat split; assumption.
Qed.

(** * The reset *)

Lemma reset_refines m d : 0 <= d < domain_count -> resets m d.
Proof.
  intros range.
  pose (cleared words entries (m' : memory) (t : list event) :=
    t = [] /\ m' Counters = m Counters /\ m' Floor = m Floor /\
    (forall other word, m' Registers other word =
       if (other =? d) && (0 <=? word) && (word <? words) then 0 else m Registers other word) /\
    (forall entry, m' Holders entry 0 =
       if (0 <=? entry) && (entry <? entries) && (m Holders entry 0 =? d + 1) then 0
       else m Holders entry 0)).
  set (all := register_count * digest_words).
  destruct (yields_ends Programs.micro_tpm_reset [d] m
              (fun result m' t => result = ok /\ cleared all counter_count m' t))
    as (? & m' & ? & ran & -> & -> & same_counters & same_floor & zeroed & released).
  - unfold yields. enter. repeat step.
    apply loop_by with (holds := fun i => cleared i 0); [numbers| | |].
    + repeat split; intros; split_goal_ifs; lia.
    + intros i m' t within (-> & ? & ? & zeroed & released). split; [safety|].
      repeat split; trivial. intros other word. cbn [store array_beq]. unfold update2.
      rewrite zeroed. split_goal_ifs; lia.
    + intros first t first_done. step.
      apply loop_by with (holds := cleared all); [numbers|exact first_done| |].
      * intros i m' t' within (-> & ? & ? & zeroed & released). pose proof (released i) as here.
        split; [safety|]. split; intro; [split; [safety|]|]; repeat split; trivial; intros entry;
          cbn [store array_beq]; unfold update2; rewrite released;
          (destruct (Z.eq_dec entry i) as [->|]); revert here; split_goal_ifs; lia.
      * intros m' t' done. split; [safety|]. now split.
  - exists m'. repeat split; trivial.
    + intros other word within. rewrite zeroed. fold all in within. split_goal_ifs; lia.
    + intros entry within. rewrite released. unfold holding. split_goal_ifs; lia.
Qed.

Theorem programs_refine : programs_implement_commands.
Proof. split; auto using serve_refines, reset_refines. Qed.
