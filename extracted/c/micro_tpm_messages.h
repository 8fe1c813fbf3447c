/* The messages of the micro-TPM. Generated from extracted/MicroTpm by `make generate`: do not edit.
 * */

#ifndef AMPHIBOX_MICRO_TPM_MESSAGES_H
#define AMPHIBOX_MICRO_TPM_MESSAGES_H

/* Sizes. */
#define MICRO_TPM_MESSAGE_WORDS 10UL
#define MICRO_TPM_PAYLOAD_START 2UL
#define MICRO_TPM_PAYLOAD_WORDS 8UL
#define MICRO_TPM_DIGEST_WORDS 4UL
#define MICRO_TPM_REGISTER_COUNT 8UL
#define MICRO_TPM_REPORT_WORDS 46UL
#define MICRO_TPM_COUNTER_COUNT 48UL
#define MICRO_TPM_COUNTER_WORDS 5UL

/* The first word of a report. */
#define MICRO_TPM_REPORT_MAGIC 0x3170655268706d41UL

/* Commands. spec/MicroTpm/Commands.v defines them. */
#define MICRO_TPM_IDENTIFY 1UL
#define MICRO_TPM_READ 2UL
#define MICRO_TPM_EXTEND 3UL
#define MICRO_TPM_KEY 4UL
#define MICRO_TPM_RANDOM 5UL
#define MICRO_TPM_QUOTE 6UL
#define MICRO_TPM_COUNTER_READ 7UL
#define MICRO_TPM_COUNTER_CLAIM 8UL
#define MICRO_TPM_COUNTER_ADVANCE 9UL
#define MICRO_TPM_COUNTER_FORGET 10UL

/* The selector of a counter's command. */
#define MICRO_TPM_OWN 0UL
#define MICRO_TPM_SHARED 1UL

/* Statuses. After PENDING, send the same message again. */
#define MICRO_TPM_OK 0UL
#define MICRO_TPM_PENDING 1UL
#define MICRO_TPM_BAD_MESSAGE 2UL
#define MICRO_TPM_BUSY 3UL
#define MICRO_TPM_NOT_HELD 4UL
#define MICRO_TPM_FULL 5UL
#define MICRO_TPM_FAILED 6UL

/* Flags of a domain. */
#define MICRO_TPM_FLAG_DEBUG 1UL
#define MICRO_TPM_FLAG_NO_IOMMU 2UL

#endif
