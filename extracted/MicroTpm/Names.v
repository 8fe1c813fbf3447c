(** The micro-TPM's constants, as its programs and its C header name them. *)

From Amphibox.Extracted Require Export MicroTpm.Language.
From Amphibox.Extracted Require Language.Notations.

Include Notations.Notations Arrays MicroTpm.Language.

Local Open Scope string_scope.

Definition MESSAGE_WORDS := Constant "MICRO_TPM_MESSAGE_WORDS" message_words.
Definition PAYLOAD_START := Constant "MICRO_TPM_PAYLOAD_START" payload_start.
Definition PAYLOAD_WORDS := Constant "MICRO_TPM_PAYLOAD_WORDS" payload_words.
Definition DIGEST_WORDS := Constant "MICRO_TPM_DIGEST_WORDS" digest_words.
Definition REGISTER_COUNT := Constant "MICRO_TPM_REGISTER_COUNT" register_count.
Definition REPORT_WORDS := Constant "MICRO_TPM_REPORT_WORDS" report_words.
Definition REPORT_MAGIC := Constant "MICRO_TPM_REPORT_MAGIC" report_magic.
Definition COUNTER_COUNT := Constant "MICRO_TPM_COUNTER_COUNT" counter_count.
Definition COUNTER_WORDS := Constant "MICRO_TPM_COUNTER_WORDS" counter_words.

Definition IDENTIFY := Constant "MICRO_TPM_IDENTIFY" command_identify.
Definition READ := Constant "MICRO_TPM_READ" command_read.
Definition EXTEND := Constant "MICRO_TPM_EXTEND" command_extend.
Definition KEY := Constant "MICRO_TPM_KEY" command_key.
Definition RANDOM := Constant "MICRO_TPM_RANDOM" command_random.
Definition QUOTE := Constant "MICRO_TPM_QUOTE" command_quote.
Definition COUNTER_READ := Constant "MICRO_TPM_COUNTER_READ" command_counter_read.
Definition COUNTER_CLAIM := Constant "MICRO_TPM_COUNTER_CLAIM" command_counter_claim.
Definition COUNTER_ADVANCE := Constant "MICRO_TPM_COUNTER_ADVANCE" command_counter_advance.
Definition COUNTER_FORGET := Constant "MICRO_TPM_COUNTER_FORGET" command_counter_forget.

Definition OWN := Constant "MICRO_TPM_OWN" scope_own.
Definition SHARED := Constant "MICRO_TPM_SHARED" scope_shared.

Definition OK := Constant "MICRO_TPM_OK" ok.
Definition PENDING := Constant "MICRO_TPM_PENDING" pending.
Definition BAD_MESSAGE := Constant "MICRO_TPM_BAD_MESSAGE" bad_message.
Definition BUSY := Constant "MICRO_TPM_BUSY" held_by_another.
Definition NOT_HELD := Constant "MICRO_TPM_NOT_HELD" not_held.
Definition FULL := Constant "MICRO_TPM_FULL" full.
Definition FAILED := Constant "MICRO_TPM_FAILED" tpm_failed.

Definition public_groups : list (string * list expression) :=
  [ ("Sizes.",
     [MESSAGE_WORDS; PAYLOAD_START; PAYLOAD_WORDS; DIGEST_WORDS; REGISTER_COUNT; REPORT_WORDS;
      COUNTER_COUNT; COUNTER_WORDS]);
    ("The first word of a report.", [REPORT_MAGIC]);
    ("Commands. spec/MicroTpm/Commands.v defines them.",
     [IDENTIFY; READ; EXTEND; KEY; RANDOM; QUOTE; COUNTER_READ; COUNTER_CLAIM; COUNTER_ADVANCE;
      COUNTER_FORGET]);
    ("The selector of a counter's command.", [OWN; SHARED]);
    ("Statuses. After PENDING, send the same message again.",
     [OK; PENDING; BAD_MESSAGE; BUSY; NOT_HELD; FULL; FAILED]);
    ("Flags of a domain.",
     [Constant "MICRO_TPM_FLAG_DEBUG" flag_debug;
      Constant "MICRO_TPM_FLAG_NO_IOMMU" flag_no_iommu]) ].

Definition DOMAIN_COUNT := Constant "DOMAIN_COUNT" domain_count.
Definition COUNTER_LIMIT := Constant "COUNTER_LIMIT" counter_limit.
Definition NAME_LOW := Constant "NAME_LOW" name_low.
Definition NAME_HIGH := Constant "NAME_HIGH" name_high.
Definition VALUE := Constant "VALUE" value_column.
Definition TAG_LOW := Constant "TAG_LOW" tag_low.
Definition TAG_HIGH := Constant "TAG_HIGH" tag_high.
