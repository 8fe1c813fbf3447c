(** Hardware as it is just after boot, built for any accepted platform. *)

From Amphibox.Proofs Require Export Monitor.Preservation.

Definition first_tables (p : platform) : Z -> Z -> Z := table_word p (mapping_of p (first_state p)).

(** The page tables, and zeros elsewhere. *)
Definition first_ram (p : platform) : bytes :=
  overwrite (fun _ => 0) (table_base p) (table_count * table_size)
    (fun offset => word_bytes (first_tables p (offset / table_size) (offset mod table_size / 8))
                              (offset mod 8)).

Definition first_hardware (p : platform) : hardware :=
  {| ram := first_ram p; live := fun _ => blank; saved := fun _ => blank; control_of :=
      os_control p;
     tlb := fun _ _ => false; clock := 0; measured := fun _ => []; sent := []; owners :=
       first_owner p |}.

Definition first_machine {tables} (p : platform) (t : tables) : machine tables :=
  {| hw := first_hardware p; data := t; lock := None; book := first_state p |}.

Lemma first_tables_are_words p table index : accepted p ->
  0 <= table < table_count -> 0 <= index < table_entries -> is_word (first_tables p table index).
Proof.
  intros ok tables indices. pose proof (accepted_layout p ok).
  unfold first_tables, table_word, is_word.
  destruct (table <? first_middle_table) eqn:root;
    [| destruct (table <? first_os_directory) eqn:middle].
  - unfold root_entry, table_address, link_flags. split_goal_ifs; lia.
  - unfold middle_entry, table_address, link_flags. layout.
  - cbv zeta. destruct (mapping_of _ _ _ _) as [frame |] eqn:found; [| easy].
    apply (mapping_in_range p _ ok (first_state_invariant p ok)) in found;
      [| apply page_of_directory; lia].
    unfold leaf_entry, leaf_flags. split_goal_ifs; lia.
Qed.

Lemma first_ram_holds_tables p : accepted p -> tables_hold p (first_ram p) (first_tables p).
Proof.
  intros ok table index tables indices.
  rewrite <- (word_of_word_bytes (first_tables p table index)) by now apply first_tables_are_words.
  unfold word_at. apply f_equal, bytes_at_equal. intros offset inside.
  unfold first_ram, entry_address, table_address. rewrite overwrite_inside by lia. 
  apply f_equal2; [apply f_equal2 |]; lia.
Qed.

Lemma first_machine_starts {tables} (sys : system tables) t :
  booted sys t (first_hardware (platform_of sys)) -> starts sys (first_machine (platform_of sys) t).
Proof. now constructor. Qed.
