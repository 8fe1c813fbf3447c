(** Two hardware states that differ only in what is hidden, and the operations that keep them so. *)

From Amphibox.Proofs Require Export Security.Sound.

Section Alike.
  Variable hidden : actor -> bool.

  (** The clauses of [alike] that speak of hardware. *)
  Record alike_hardware (h1 h2 : hardware) : Prop := {
    alike_owners : owners h1 = owners h2;
    alike_controls : control_of h1 = control_of h2;
    alike_clock : clock h1 = clock h2;
    alike_sent : sent h1 = sent h2;
    alike_ram : forall address, hidden_address hidden h1 address = false ->
    ram h1 address = ram h2 address;
    alike_live : forall a, hidden (actor_of h1 a) = false -> live h1 a = live h2 a;
    alike_saved : forall c, hidden (actor_of_context c) = false -> saved h1 c = saved h2 c;
    alike_tlb : forall a entry, hidden (actor_of_space (tag entry)) = false ->
    tlb h1 a entry = tlb h2 a entry;
    alike_measured : forall d, hidden (TheDomain d) = false -> measured h1 d = measured h2 d
  }.

  Lemma alike_split {tables} (m1 m2 : machine tables) : alike hidden m1 m2 <->
    data m1 = data m2 /\ lock m1 = lock m2 /\ book m1 = book m2 /\ alike_hardware (hw m1) (hw m2).
  Proof. split; [intros [] | intros (? & ? & ? & [])]; now repeat split. Qed.

  Lemma alike_actors h1 h2 a : alike_hardware h1 h2 -> actor_of h2 a = actor_of h1 a.
  Proof. intros similar. unfold actor_of, context_on. now rewrite (alike_controls _ _ similar). Qed.

  Lemma alike_tags h1 h2 a : alike_hardware h1 h2 -> tag_of h2 a = tag_of h1 a.
  Proof. intros similar. unfold tag_of. now rewrite (alike_controls _ _ similar). Qed.

  Lemma alike_addresses h1 h2 address :
    alike_hardware h1 h2 -> hidden_address hidden h2 address = hidden_address hidden h1 address.
  Proof. intros similar. unfold hidden_address. now rewrite (alike_owners _ _ similar). Qed.

  Lemma alike_hardware_sym h1 h2 : alike_hardware h1 h2 -> alike_hardware h2 h1.
  Proof.
    intros similar. constructor; intros; symmetry; apply similar; trivial.
    - now rewrite <- (alike_addresses h1 h2).
    - now rewrite <- (alike_actors h1 h2).
  Qed.

  Lemma alike_hardware_trans h1 h2 h3 :
    alike_hardware h1 h2 -> alike_hardware h2 h3 -> alike_hardware h1 h3.
  Proof.
    intros first second.
    constructor; intros; (etransitivity; [now apply first | apply second]); trivial.
    - now rewrite (alike_addresses h1 h2).
    - now rewrite (alike_actors h1 h2).
  Qed.

  Lemma usable_is_visible o who :
    may_use o who -> hidden who = false -> hidden_owner hidden o = false.
  Proof.
    destruct o; cbn; intros usable visible; trivial; try congruence.
    destruct usable as [<- | <-]; rewrite visible; auto using andb_false_r.
  Qed.

  Section Operations.
    Variables h1 h2 : hardware.
    Hypothesis similar : alike_hardware h1 h2.

    Ltac changed_clauses := pose proof similar as []; constructor; try assumption; expose_hardware.

    Lemma alike_set_ram ram1 ram2 :
      (forall address, hidden_address hidden h1 address = false -> ram1 address = ram2 address) ->
      alike_hardware (set_ram ram1 h1) (set_ram ram2 h2).
    Proof. intros same. changed_clauses. Qed.

    Lemma alike_overwrite start length content1 content2 :
      (forall offset, 0 <= offset < length -> hidden_address hidden h1 (start + offset) = false ->
                      content1 offset = content2 offset) ->
      alike_hardware (set_ram (overwrite (ram h1) start length content1) h1)
                     (set_ram (overwrite (ram h2) start length content2) h2).
    Proof.
      intros same. apply alike_set_ram. intros address visible. unfold overwrite.
      split_if; [| now apply similar]. apply same; [lia |]. now rewrite Zplus_minus.
    Qed.

    Lemma alike_write address byte :
      alike_hardware (set_ram (update (ram h1) address byte) h1)
        (set_ram (update (ram h2) address byte) h2).
    Proof.
      apply alike_set_ram. intros other visible. unfold update. split_if; trivial.
      now apply similar.
    Qed.

    Lemma alike_set_live a file1 file2 : (hidden (actor_of h1 a) = false -> file1 = file2) ->
      alike_hardware (set_live a file1 h1) (set_live a file2 h2).
    Proof.
      intros same. changed_clauses. intros b. destruct (same_agent_spec b a) as [-> |]; auto.
    Qed.

    Lemma alike_set_saved c file1 file2 : (hidden (actor_of_context c) = false -> file1 = file2) ->
      alike_hardware (set_saved c file1 h1) (set_saved c file2 h2).
    Proof.
      intros same. changed_clauses. intros b. destruct (same_context_spec b c) as [-> |]; auto.
    Qed.

    Lemma alike_set_measured d bytes1 bytes2 : (hidden (TheDomain d) = false -> bytes1 = bytes2) ->
      alike_hardware (set_measured d bytes1 h1) (set_measured d bytes2 h2).
    Proof. intros same. changed_clauses. intros other. unfold update. split_if; unpack; auto. Qed.

    Lemma alike_set_cached a entry present :
      alike_hardware (set_cached a entry present h1) (set_cached a entry present h2).
    Proof. changed_clauses. intros b other visible. split_if; auto. Qed.

    Lemma alike_flush space :
      alike_hardware (set_tlb (fun a entry => negb (tag entry =? space) && tlb h1 a entry) h1)
                     (set_tlb (fun a entry => negb (tag entry =? space) && tlb h2 a entry) h2).
    Proof. changed_clauses. intros a entry visible. f_equal. auto. Qed.

    Lemma alike_set_clock time : alike_hardware (set_clock time h1) (set_clock time h2).
    Proof. now changed_clauses. Qed.

    Lemma alike_set_sent messages : alike_hardware (set_sent messages h1) (set_sent messages h2).
    Proof. now changed_clauses. Qed.

    (** A frame that comes into view must be the same in both. *)
    Lemma alike_record_owner frame new :
      (hidden_owner hidden (owners h1 frame) = true -> hidden_owner hidden new = false ->
       forall address, frame_of address = frame -> ram h1 address = ram h2 address) ->
      alike_hardware (record_owner frame new h1) (record_owner frame new h2).
    Proof.
      intros same. changed_clauses; [congruence |]. intros address. unfold hidden_address in *.
      expose_hardware. unfold update. split_if; [unpack | auto].
      destruct (hidden_owner hidden (owners h1 (frame_of address))) eqn:before; auto.
    Qed.

    Lemma alike_switch cpu next : alike_hardware (switch cpu next h1) (switch cpu next h2).
    Proof.
      changed_clauses; [congruence | |].
      - intros [other | number]; [| apply (alike_live _ _ similar (DmaDevice number))].
        unfold actor_of, context_on. expose_hardware.
        cbn [same_agent]. unfold update.
        split_if; [auto | apply (alike_live _ _ similar (Cpu other))].
      - intros c. unfold context_on. rewrite <- (alike_controls _ _ similar).
        destruct (same_context_spec c (context_of (control_of h1 cpu))) as [-> |]; [| auto].
        apply (alike_live _ _ similar (Cpu cpu)).
    Qed.
  End Operations.
End Alike.
