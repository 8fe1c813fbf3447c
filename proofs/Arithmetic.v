(** Teaches [lia] the specification's constants, booleans and division, so that no proof has to
    unfold a size. *)

From Coq Require Export Lia ZifyBool.
From Coq Require Import ZifyClasses.
From Amphibox.Spec Require Export Monitor.Invariant Monitor.Interface.

Ltac Zify.zify_post_hook ::= Z.div_mod_to_equations.

Notation constant_type value := (@CstOp Z Z value ZifyInst.Inj_Z_Z).

Ltac constant value :=
  let number := eval vm_compute in value in
  exact (@mkcst Z Z value ZifyInst.Inj_Z_Z number eq_refl).

#[global] Instance word_limit_value : constant_type word_limit := ltac:(constant word_limit).
Add Zify CstOp word_limit_value.
#[global] Instance frame_size_value : constant_type frame_size := ltac:(constant frame_size).
Add Zify CstOp frame_size_value.
#[global] Instance frame_count_value : constant_type frame_count := ltac:(constant frame_count).
Add Zify CstOp frame_count_value.
#[global] Instance cpu_count_value : constant_type cpu_count := ltac:(constant cpu_count).
Add Zify CstOp cpu_count_value.
#[global] Instance region_limit_value : constant_type region_limit := ltac:(constant region_limit).
Add Zify CstOp region_limit_value.
#[global] Instance domain_count_value : constant_type domain_count := ltac:(constant domain_count).
Add Zify CstOp domain_count_value.
#[global] Instance page_count_value : constant_type page_count := ltac:(constant page_count).
Add Zify CstOp page_count_value.
#[global] Instance vcpu_count_value : constant_type vcpu_count := ltac:(constant vcpu_count).
Add Zify CstOp vcpu_count_value.
#[global] Instance slot_count_value : constant_type slot_count := ltac:(constant slot_count).
Add Zify CstOp slot_count_value.
#[global] Instance entry_limit_value : constant_type entry_limit := ltac:(constant entry_limit).
Add Zify CstOp entry_limit_value.
#[global] Instance dma_space_value : constant_type dma_space := ltac:(constant dma_space).
Add Zify CstOp dma_space_value.
#[global] Instance os_space_value : constant_type os_space := ltac:(constant os_space).
Add Zify CstOp os_space_value.
#[global] Instance first_domain_space_value : constant_type first_domain_space := ltac:(constant first_domain_space).
Add Zify CstOp first_domain_space_value.
#[global] Instance space_count_value : constant_type space_count := ltac:(constant space_count).
Add Zify CstOp space_count_value.
#[global] Instance kind_program_value : constant_type kind_program := ltac:(constant kind_program).
Add Zify CstOp kind_program_value.
#[global] Instance kind_component_value : constant_type kind_component := ltac:(constant kind_component).
Add Zify CstOp kind_component_value.
#[global] Instance kind_jail_value : constant_type kind_jail := ltac:(constant kind_jail).
Add Zify CstOp kind_jail_value.
#[global] Instance exit_request_value : constant_type exit_request := ltac:(constant exit_request).
Add Zify CstOp exit_request_value.
#[global] Instance exit_released_value : constant_type exit_released := ltac:(constant exit_released).
Add Zify CstOp exit_released_value.
#[global] Instance exit_yielded_value : constant_type exit_yielded := ltac:(constant exit_yielded).
Add Zify CstOp exit_yielded_value.
#[global] Instance timer_vector_value : constant_type timer_vector := ltac:(constant timer_vector).
Add Zify CstOp timer_vector_value.
#[global] Instance first_interrupt_vector_value : constant_type first_interrupt_vector := ltac:(constant first_interrupt_vector).
Add Zify CstOp first_interrupt_vector_value.
#[global] Instance vector_count_value : constant_type vector_count := ltac:(constant vector_count).
Add Zify CstOp vector_count_value.
#[global] Instance channel_micro_tpm_value : constant_type channel_micro_tpm := ltac:(constant channel_micro_tpm).
Add Zify CstOp channel_micro_tpm_value.
#[global] Instance channel_console_value : constant_type channel_console := ltac:(constant channel_console).
Add Zify CstOp channel_console_value.
#[global] Instance record_load_value : constant_type record_load := ltac:(constant record_load).
Add Zify CstOp record_load_value.
#[global] Instance record_launch_value : constant_type record_launch := ltac:(constant record_launch).
Add Zify CstOp record_launch_value.
#[global] Instance status_ok_value : constant_type status_ok := ltac:(constant status_ok).
Add Zify CstOp status_ok_value.
#[global] Instance owner_tags_value : constant_type owner_tags := ltac:(constant owner_tags).
Add Zify CstOp owner_tags_value.
#[global] Instance usable_ram_value : constant_type usable_ram := ltac:(constant usable_ram).
Add Zify CstOp usable_ram_value.
#[global] Instance format_npt_value : constant_type format_npt := ltac:(constant format_npt).
Add Zify CstOp format_npt_value.
#[global] Instance format_ept_value : constant_type format_ept := ltac:(constant format_ept).
Add Zify CstOp format_ept_value.
#[global] Instance format_amd_vi_value : constant_type format_amd_vi := ltac:(constant format_amd_vi).
Add Zify CstOp format_amd_vi_value.
#[global] Instance format_vt_d_value : constant_type format_vt_d := ltac:(constant format_vt_d).
Add Zify CstOp format_vt_d_value.
#[global] Instance table_size_value : constant_type table_size := ltac:(constant table_size).
Add Zify CstOp table_size_value.
#[global] Instance table_entries_value : constant_type table_entries := ltac:(constant table_entries).
Add Zify CstOp table_entries_value.
#[global] Instance os_directories_value : constant_type os_directories := ltac:(constant os_directories).
Add Zify CstOp os_directories_value.
#[global] Instance domain_directories_value : constant_type domain_directories := ltac:(constant domain_directories).
Add Zify CstOp domain_directories_value.
#[global] Instance first_middle_table_value : constant_type first_middle_table := ltac:(constant first_middle_table).
Add Zify CstOp first_middle_table_value.
#[global] Instance first_os_directory_value : constant_type first_os_directory := ltac:(constant first_os_directory).
Add Zify CstOp first_os_directory_value.
#[global] Instance first_domain_directory_value : constant_type first_domain_directory := ltac:(constant first_domain_directory).
Add Zify CstOp first_domain_directory_value.
#[global] Instance table_count_value : constant_type table_count := ltac:(constant table_count).
Add Zify CstOp table_count_value.
#[global] Instance npt_link_value : constant_type npt_link := ltac:(constant npt_link).
Add Zify CstOp npt_link_value.
#[global] Instance npt_leaf_value : constant_type npt_leaf := ltac:(constant npt_leaf).
Add Zify CstOp npt_leaf_value.
#[global] Instance ept_link_value : constant_type ept_link := ltac:(constant ept_link).
Add Zify CstOp ept_link_value.
#[global] Instance ept_leaf_value : constant_type ept_leaf := ltac:(constant ept_leaf).
Add Zify CstOp ept_leaf_value.
#[global] Instance amd_vi_link_value : constant_type amd_vi_link := ltac:(constant amd_vi_link).
Add Zify CstOp amd_vi_link_value.
#[global] Instance amd_vi_leaf_value : constant_type amd_vi_leaf := ltac:(constant amd_vi_leaf).
Add Zify CstOp amd_vi_leaf_value.
#[global] Instance amd_vi_next_level_value : constant_type amd_vi_next_level := ltac:(constant amd_vi_next_level).
Add Zify CstOp amd_vi_next_level_value.
#[global] Instance vt_d_link_value : constant_type vt_d_link := ltac:(constant vt_d_link).
Add Zify CstOp vt_d_link_value.
#[global] Instance vt_d_leaf_value : constant_type vt_d_leaf := ltac:(constant vt_d_leaf).
Add Zify CstOp vt_d_leaf_value.
#[global] Instance middle_level_value : constant_type middle_level := ltac:(constant middle_level).
Add Zify CstOp middle_level_value.
#[global] Instance directory_level_value : constant_type directory_level := ltac:(constant directory_level).
Add Zify CstOp directory_level_value.
#[global] Instance physical_limit_value : constant_type physical_limit := ltac:(constant physical_limit).
Add Zify CstOp physical_limit_value.
#[global] Instance yield_number_value : constant_type yield_number := ltac:(constant yield_number).
Add Zify CstOp yield_number_value.
