(** The numbers of the micro-TPM's interface, and what it asks of the glue.

    A sandbox sends a message of ten words: a command, a selector and a payload. The answer is a
    status and then, if that is [ok], the words that the command gives. *)

From Amphibox.Spec Require Export Base.
From Amphibox.Spec Require Monitor.Constants.

Notation domain_count := Constants.domain_count.

(** * Sizes *)

Definition message_words := 10.
Definition payload_start := 2.
Definition payload_words := 8.
Definition digest_words := 4.
Definition register_count := 8.  (* in a domain *)
Definition report_words := 46.
Definition counter_count := 48.  (* in the machine *)
Definition counter_limit := 2 ^ 63.

(** "AmphRep1" *)
Definition report_magic := 0x3170655268706d41.

(** * Commands *)

Definition command_identify := 1.
Definition command_read := 2.
Definition command_extend := 3.
Definition command_key := 4.
Definition command_random := 5.
Definition command_quote := 6.
Definition command_counter_read := 7.
Definition command_counter_claim := 8.
Definition command_counter_advance := 9.
Definition command_counter_forget := 10.

(** A counter belongs to a measurement, or is shared by all who know its label. *)
Definition scope_own := 0.
Definition scope_shared := 1.

(** * Statuses *)

Definition ok := 0.
Definition pending := 1.  (* the TPM is at work: send the same message again *)
Definition bad_message := 2.
Definition held_by_another := 3.
Definition not_held := 4.
Definition full := 5.
Definition tpm_failed := 6.

(** * Flags of a domain *)

Definition flag_debug := 1.
Definition flag_no_iommu := 2.

(** * The columns of a counter

    A free entry has the name zero, which no counter has. *)

Definition name_low := 0.
Definition name_high := 1.
Definition value_column := 2.
Definition tag_low := 3.
Definition tag_high := 4.
Definition counter_words := 5.

(** * The glue

    The theorems hold whatever these are. A digest is read at the indices below [digest_words]. *)

Definition digest := Z -> Z.

Record glue := {
  measurement_of : Z -> digest;  (** by domain *)
  flags_of : Z -> Z;
  hash : list Z -> digest;
  derive : list Z -> digest;     (** a keyed hash, under the root secret *)
  fresh : digest;                (** random words *)
  quote_status : Z;
  (** [ok] once the TPM holds this entry as it is now; for [counter_count], all and the floor. *)
  settled : Z -> Z
}.

(** What a command gives away, or has done with the machine's secrets. *)
Inductive output :=
| Answered (word : Z)
| Derived (input : list Z)
| Quoted (report : list Z).  (** the TPM signs it, and both go to the caller *)
