(** What the programs rely on once boot has checked the platform. *)

From Amphibox.Proofs Require Export Refinement.Lockstep.

Definition within_limits (p : platform) : Prop :=
  0 <= table_base p <= physical_limit /\ 0 <= sink p < frame_count.

Lemma accepted_within_limits p : accepted p -> within_limits p.
Proof.
  intros [[words _] passed]. rewrite !Forall_cons_iff in words.
  unfold within_limits, boot, table_address, sink, is_word in *.
  repeat match type of passed with
         | status_of (if ?test then _ else _) = _ => destruct test eqn:?; [|discriminate passed]
         end.
  lia.
Qed.

Definition holds_formats (p : platform) (m : memory) : Prop :=
  m NestedFormat 0 0 = nested_format p /\ m DmaFormat 0 0 = dma_format p.

(** The page has an entry in one of the space's directories. *)
Definition page_of_space (space page : Z) : Prop :=
  0 <= space < first_domain_space /\ 0 <= page < frame_count \/
  first_domain_space <= space < space_count /\ 0 <= page < page_count.

Lemma first_directory_cases space :
  space < first_domain_space /\
    first_directory space = first_os_directory + space * os_directories \/
  first_domain_space <= space /\
    first_directory space
    = first_domain_directory + (space - first_domain_space) * domain_directories.
Proof. unfold first_directory. destruct (Z.ltb_spec space first_domain_space); auto. Qed.

Lemma leaf_flags_range format : 0 <= leaf_flags format <= amd_vi_leaf.
Proof. unfold leaf_flags. repeat destruct (format =? _); lia. Qed.

Lemma link_flags_range format level :
  0 <= level <= middle_level -> 0 <= link_flags format level <= amd_vi_leaf.
Proof. unfold link_flags. repeat destruct (format =? _); lia. Qed.
