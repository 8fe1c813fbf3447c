/* Every life of the micro-TPM: any counters at boot, then any sequence of messages and resets. */

#include "micro_tpm.h"

#include "arbitrary.h"

/* Of the micro-TPM's arrays, an operation writes only the digest. It may return any word. */
//@ assigns \nothing;
void perform_absorb(uint64_t word);
//@ assigns micro_tpm_digest[..];
uint64_t perform_identify(uint64_t domain);
//@ assigns micro_tpm_digest[..];
void perform_hash(void);
//@ assigns micro_tpm_digest[..];
void perform_derive(void);
//@ assigns micro_tpm_digest[..];
void perform_draw(void);
//@ assigns micro_tpm_digest[..];
uint64_t perform_quote(void);
//@ assigns micro_tpm_digest[..];
uint64_t perform_settle(uint64_t entry);
//@ assigns \nothing;
void perform_answer(uint64_t word);

int main(void)
{
    scramble(micro_tpm_counters, sizeof micro_tpm_counters);
    micro_tpm_floor = any;
    while (any) {
        scramble(micro_tpm_message, sizeof micro_tpm_message);
        if (any) {
            micro_tpm_serve(any);
        } else {
            micro_tpm_reset(any);
        }
    }
    return 0;
}
