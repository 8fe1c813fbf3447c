(** The monitor's entry point refines [specification]. The dispatcher is proved once, for any
    list of hypercalls whose handlers refine them. *)

From Amphibox.Proofs Require Export Refinement.Agreement Refinement.OsCalls Refinement.DomainCalls.

Lemma handlers_refine : Forall2 refines hypercalls handlers.
Proof.
  repeat apply Forall2_cons; [..|apply Forall2_nil].
  - exact create_refines.
  - exact load_refines.
  - exact launch_refines.
  - exact grant_refines.
  - exact lend_refines.
  - exact run_refines.
  - exact reply_refines.
  - exact interrupt_refines.
  - exact stop_refines.
  - exact reclaim_refines.
  - exact destroy_refines.
  - exact request_refines.
  - exact yield_refines.
  - exact release_refines.
  - exact set_timer_refines.
  - exact flush_refines.
  - exact exchange_refines.
  - exact answer_refines.
Qed.

Lemma numbers_are_literals : Forall (fun h => is_literal (number h)) hypercalls.
Proof. repeat constructor. Qed.

Section Dispatcher.
  Context (p : platform) (s : state) (c : Interface.call).
  Hypothesis limits : within_limits p.
  Hypothesis sound : invariant p s.
  Hypothesis words : call_of_words c.

  Lemma implements_by_cases test yes no o :
    safe_test (entry_scope c) (encode p s) test ->
    branch (truth (entry_scope c) (encode p s) test)
           (implements yes p s c o) (implements no p s c o) ->
    implements (Sequence (Branch test yes Skip) no) p s c o.
  Proof.
    unfold implements. intros defined [if_true if_false].
    cbn [execute]. rewrite decide_safe by exact defined.
    destruct (truth _ _ test); [|exact (if_false eq_refl)].
    eapply and_then_satisfies; [exact (if_true eq_refl)|contradiction].
  Qed.

  Lemma implements_refusal label e :
    implements (Return (Constant label (error_code e))) p s c (Refused e).
  Proof. apply wp_sound. split; [now destruct e|apply refusal_realised]. Qed.

  (** Goes past a guard of the dispatcher. *)
  Ltac pass_guard :=
    apply implements_by_cases;
    cbv [entry_scope entry_formals guest_arguments words_of_call app combine
         number_constant public NO_DOMAIN];
    compute_wp; [safety|].

  Lemma dispatch_case_correct h handler :
    refines h handler -> implements (dispatch_case h handler) p s c (invoke h p s c).
  Proof.
    intros refined. specialize (refined p s c limits sound words).
    destruct (call_bounds c words) as [cpu_range _]. unfold dispatch_case, invoke.
    destruct (behaviour_of h) as [act|act]; pass_guard.
    all: destruct (visit_of s (call_cpu c)) as [stay|] eqn:visiting;
      [destruct (visit_bounds sound visiting) as [domain_range _]|];
      cbn [or_else]; take_only_branch.
    - (* a domain makes a call of the OS *) apply implements_refusal.
    - exact refined.
    - now apply refined.
    - (* the OS makes a call of a domain *) apply implements_refusal.
  Qed.

  Lemma dispatch_cases_correct rows programs :
    Forall2 refines rows programs -> Forall (fun h => is_literal (number h)) rows ->
    implements (dispatch_cases rows programs) p s c
      (obtain h from find (fun h => call_number c =? number h) rows else UnknownCall;;
       invoke h p s c).
  Proof.
    induction 1 as [|h handler rows programs refined _ later_rows]; cbn [dispatch_cases find].
    - intros _. apply implements_refusal.
    - intros [literal literals]%Forall_cons_iff.
      apply implements_by_cases; [exact (conj I literal)|].
      change (truth _ _ _) with (call_number c =? number h).
      split; intros ->; [now apply dispatch_case_correct|auto].
  Qed.

  Lemma monitor_hypercall_correct :
    implements (function_body monitor_hypercall) p s c (specification p s c).
  Proof.
    unfold specification, dispatch. cbn [function_body monitor_hypercall]. pass_guard.
    destruct (call_privilege c =? 0); take_only_branch.
    - exact (dispatch_cases_correct _ _ handlers_refine numbers_are_literals).
    - apply implements_refusal.
  Qed.
End Dispatcher.

Lemma implements_ends_with f p s c o m :
  function_formals f = entry_formals -> implements (function_body f) p s c o -> represents p m s ->
  exists m',
    ends_with f (words_of_call c) m (status_of o) m' (effects_of o) /\
    represents p m' (state_after s o).
Proof.
  intros formals implemented held. unfold implements, ends_with in *.
  replace (execute _ _ _ _) with (apply f (words_of_call c) (encode p s) []) in implemented
    by (destruct f; cbn [function_formals] in formals; now subst).
  destruct (apply_respects_agreement f (words_of_call c) _ _ [] held)
    as [|[status|] after encoded t agree]; try contradiction.
  destruct implemented as [status_agrees effects_agree state_agrees]; cbn in *; subst.
  exists after. split; [reflexivity|].
  intros a i j may_read inside. rewrite agree by assumption. now apply state_agrees.
Qed.

Theorem hypercall_refines :
  forall p s m c, accepted p -> invariant p s -> represents p m s -> call_of_words c ->
  let o := specification p s c in
  exists m',
    ends_with monitor_hypercall (words_of_call c) m (status_of o) m' (effects_of o) /\
    represents p m' (state_after s o).
Proof.
  intros p s m c limits%accepted_within_limits sound held words.
  apply implements_ends_with; [reflexivity|now apply monitor_hypercall_correct|exact held].
Qed.
