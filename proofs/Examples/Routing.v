(** The theorem about flows is about something: with the real programs, requests do leave, and each
    of four faults in them lets private data out. *)

From Coq Require Import Ascii.
From Amphibox.Proofs Require Import Routes.Matcher Routes.Flows.
From Amphibox.Proofs Require Examples.Marshaling.
From Amphibox.Spec Require Import Routing.Flows.
From Amphibox.Spec Require Syscalls.Vocabulary.

Definition bytes (text : string) : list Z :=
  map (fun c => Z.of_N (N_of_ascii c)) (list_ascii_of_string text).

Local Open Scope string_scope.

Definition policy : list rule :=
  [ Build_rule rule_path (bytes "/data") to_linux;
    Build_rule rule_path (bytes "/data/app/key") to_private;
    Build_rule rule_path (bytes "/vault") to_secure;
    Build_rule rule_backing (bytes "/vault/blocks") to_backing ].

(** By the programs themselves. *)
Fixpoint built (rules : list rule) : option memory :=
  match rules with
  | [] => Some (fun _ _ _ => 0)
  | r :: older =>
      match built older with
      | Some m =>
          let asked a := match a with Names => fun _ => entry (rule_name r) | _ => m a end in
          match invoke Matcher.rules_add [rule_kind r; size_of (rule_name r); rule_route r] asked with
          | Some (1, m') => if (0 <=? rule_kind r)%Z then Some m' else None
          | _ => None
          end
      | None => None
      end
  end.

Lemma built_holds rules : forall m, built rules = Some m -> holds_rules rules m.
Proof.
  induction rules as [|[kind name route] older held]; cbn [built rule_kind rule_name rule_route].
  - intros m [= <-]. repeat split; try easy; now destruct age.
  - destruct (built older) as [m|]; [|discriminate]. cbv zeta. set (asked := fun a : array => _).
    destruct (Z.leb_spec 0 kind) as [positive|]; [|now destruct (invoke _ _ _) as [[[|[]|] ?]|]].
    destruct (rules_are_added older asked (held m eq_refl) kind name route positive)
      as (done & m' & ->%invoke_ends & _ & outcome); [easy|].
    destruct (_ && _) in outcome; destruct outcome as [-> outcome]; now intros ? [= <-].
Qed.

Definition flows_with (p : programs) (actions : list action) : option (list flow) :=
  match built policy with Some m => flows_of p (first_world policy m) actions | None => None end.

(** * Two calls *)

Definition writing := Vocabulary.variant "write"
  [Descriptor Write; Vocabulary.InBuffer 2; Vocabulary.size] (AtMostArgument 2).
Definition removing := Vocabulary.variant "unlinkat" [Base; Vocabulary.Path Removal Change] Zero.

Definition frame_of (f : form) (handle : Z) (content : list Z) : Marshaler.memory := fun a i j =>
  match a with
  | Frame.Words => entry [handle; 100; size_of content] i mod word_limit
  | Frame.CallerBytes => entry content j
  | Frame.TextSize => size_of content + 1
  | _ => Examples.Marshaling.memory_for f a i j
  end.

Lemma frames_are_calls f handle content : f = writing \/ f = removing ->
  is_a_call f (frame_of f handle content).
Proof.
  intros known. split; [|split].
  - destruct known as [-> | ->]; now vm_compute.
  - change (Spec.Syscalls.Marshaling.holds_form f (Examples.Marshaling.memory_for f)).
    destruct known as [-> | ->]; now vm_compute.
  - intros i _. now apply Z.mod_pos_bound.
Qed.

(** Process 1 writes to descriptor 4. *)
Definition writes := Writes 1 4 writing (frame_of writing 0 (bytes "secret")).
Definition writes_back handle := Calls writing (frame_of writing handle (bytes "secret")).
Definition removes path := Calls removing (frame_of removing 0 (bytes path)).
Definition opens handle path := Opens handle rule_path (bytes path).

(** * The real programs *)

Theorem granted_data_leaves :
  flows_with real_programs [opens 7 "/data/log"; Binds 1 4 7 0; writes; removes "/data/log"]
  = Some [Written Public; Shown Public; Shown Public].
Proof. vm_compute. reflexivity. Qed.

Theorem ciphertext_leaves :
  flows_with real_programs [Opens 7 rule_backing (bytes "/vault/blocks"); writes_back 7]
  = Some [Shown Encrypted].
Proof. vm_compute. reflexivity. Qed.

Definition by_spelling := [opens 7 "/data/app/./key"; writes_back 7; removes "/data/x/../app/key"].
Definition by_rename := [Moves (bytes "/data/app") (bytes "/data/old"); removes "/data/old/key"].
Definition by_reuse := [opens 7 "/data/app/key"; Binds 1 4 7 0; opens 7 "/data/log"; writes].
Definition by_backing := [Opens 7 rule_backing (bytes "/vault/blocks"); Binds 1 4 7 0; writes].

(** What does leave is a path of Linux's that the key never came to. *)
Theorem attempts_fail :
  map (flows_with real_programs) [by_spelling; by_rename; by_reuse; by_backing]
  = [Some []; Some [Shown Public]; Some []; Some []].
Proof. vm_compute. reflexivity. Qed.

(** * Faulty ones *)

Import Programs.
Local Open Scope program_scope.

Definition admits_any_path : programs :=
  Build_programs route_open table_bind rules_judge_move (Procedure "pass" "" ["size"] (Return 1)).

Definition compares_only_the_ends : programs :=
  Build_programs route_open table_bind
    (Procedure "move" "" ["from_size"; "to_size"] (
       const "from" <- rules_match (RULE_PATH, 0, "from_size");;
       const "to" <- rules_match (RULE_PATH, 1, "to_size");;
       refuse MOVE_ACROSS if "from" != "to";;
       Return MOVE_ALLOWED))
    rules_admit.

Definition reuses_a_named_handle : programs :=
  Build_programs
    (Procedure "open" "" ["handle"; "kind"; "size"] (
       set Namings.["handle"] := 0;;
       const "done" <- route_open ("handle", "kind", "size");;
       Return "done"))
    table_bind rules_judge_move rules_admit.

Definition binds_any_handle : programs :=
  Build_programs route_open
    (Procedure "bind" "" ["descriptor"; "handle"; "flag"] (
       set Entries.["descriptor"] := 2 * (NO_HANDLE - "handle") + "flag";;
       Return NO_HANDLE))
    rules_judge_move rules_admit.

Lemma broken_by actions harm rest p :
  Forall is_well_typed actions -> flows_with p actions = Some (harm :: rest) -> ~ is_harmless harm ->
  ~ keeps_private_data p.
Proof.
  unfold flows_with. intros typed ran harmful keeps.
  destruct (built policy) as [m|] eqn:table; [|discriminate].
  destruct (keeps policy m actions (built_holds _ _ table) typed) as (flows & same & harmless).
  rewrite ran in same. injection same as <-. now apply Forall_inv in harmless.
Qed.

Ltac break_by actions harm rest :=
  apply (broken_by actions harm rest);
    [ repeat apply Forall_cons; try apply Forall_nil; cbn [is_well_typed opens writes writes_back removes];
      repeat first [apply frames_are_calls; tauto|split]; easy
    | vm_compute; reflexivity
    | easy ].

Theorem paths_must_be_judged : ~ keeps_private_data admits_any_path.
Proof. break_by by_spelling (Shown Private) (@nil flow). Qed.

Theorem folders_must_be_pinned : ~ keeps_private_data compares_only_the_ends.
Proof. break_by by_rename (Shown Private) (@nil flow). Qed.

Theorem named_handles_must_keep_their_route : ~ keeps_private_data reuses_a_named_handle.
Proof. break_by by_reuse (Written Private) [Shown Public]. Qed.

Theorem backing_must_have_no_descriptor : ~ keeps_private_data binds_any_handle.
Proof. break_by by_backing (Written Encrypted) [Shown Encrypted]. Qed.
