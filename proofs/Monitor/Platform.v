(** What follows from the set-up having accepted a platform. *)

From Amphibox.Proofs Require Export Tactics.

Lemma accepted_layout p : accepted p ->
  0 <= hypervisor_first p < hypervisor_end p /\ hypervisor_end p < frame_count /\
  table_base p mod table_size = 0 /\ hypervisor_first p * frame_size <= table_base p /\
  table_base p + table_count * table_size <= hypervisor_end p * frame_size.
Proof.
  intros [[words _] ok]. unfold boot, table_address in ok.
  assert (is_word (hypervisor_first p)) as [positive _].
  { rewrite Forall_forall in words. apply words. cbn. tauto. }
  repeat (split_if; try discriminate ok). lia.
Qed.

Lemma ram_is_in_range p frame : accepted p -> wholly_ram p frame = true -> 0 <= frame < frame_count.
Proof.
  intros [[_ words] ok] [_ covered]%andb_prop. unfold boot in ok.
  destruct (region_count p <=? region_limit) eqn:few; [| discriminate ok].
  destruct (any_region p _) eqn:too_large in ok; [discriminate ok | clear ok].
  apply exists_below in covered as (i & listed & covered).
  eapply none_below in too_large; [| exact listed].
  destruct (words i) as [base length]; [lia |].
  unfold covers, is_usable, is_word in *. lia.
Qed.

Lemma first_owner_cases p frame : accepted p ->
  match first_owner p frame with
  | Hypervisor => hypervisor_first p <= frame < hypervisor_end p
  | Sink => frame = sink p
  | Os => 0 <= frame < frame_count /\ ~ hypervisor_first p <= frame <= hypervisor_end p
  | Device => ~ hypervisor_first p <= frame <= hypervisor_end p
  | _ => False
  end.
Proof.
  intros ok. pose proof (ram_is_in_range p frame ok). unfold first_owner, sink.
  split_goal_ifs; lia.
Qed.

Lemma owner_code_injective o o' : owner_code o = owner_code o' -> o = o'.
Proof. destruct o, o'; cbn [owner_code]; intros same; trivial; f_equal; lia. Qed.

Lemma owned_by_os_iff s frame : owned_by_os s frame = true <-> owner_of s frame = Os.
Proof.
  unfold owned_by_os. rewrite Z.eqb_eq. split; [apply owner_code_injective | now intros ->].
Qed.
