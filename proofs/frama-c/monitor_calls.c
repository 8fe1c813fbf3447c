/* Every life of the monitor: one boot with any memory map and arguments and, if it succeeds, any
 * sequence of hypercalls. */

#include "monitor.h"

#include "arbitrary.h"

/* An effect cannot reach the monitor's arrays. */
//@ assigns \nothing;
void effect_flush(uint64_t space);
//@ assigns \nothing;
void effect_zero(uint64_t frame);
//@ assigns \nothing;
void effect_copy(uint64_t destination, uint64_t source, uint64_t length);
//@ assigns \nothing;
void effect_hash_start(uint64_t domain);
//@ assigns \nothing;
void effect_hash_word(uint64_t domain, uint64_t word);
//@ assigns \nothing;
void effect_hash_frame(uint64_t domain, uint64_t frame);
//@ assigns \nothing;
void effect_wipe_vcpu(uint64_t domain, uint64_t vcpu);
//@ assigns \nothing;
void effect_start_vcpu(uint64_t domain, uint64_t vcpu, uint64_t entry);
//@ assigns \nothing;
void effect_inject(uint64_t domain, uint64_t vcpu, uint64_t vector);
//@ assigns \nothing;
void effect_enter(uint64_t domain, uint64_t vcpu, uint64_t space, uint64_t root);
//@ assigns \nothing;
void effect_leave(uint64_t reason, uint64_t first, uint64_t second, uint64_t third);
//@ assigns \nothing;
void effect_send(uint64_t domain, uint64_t channel, uint64_t address, uint64_t length);
//@ assigns \nothing;
void effect_receive(uint64_t domain, uint64_t channel, uint64_t address, uint64_t capacity);
//@ assigns \nothing;
void effect_answer(uint64_t domain, uint64_t vcpu, uint64_t word);

static void call_on_any_cpu(void)
{
    const uint64_t cpu = any % AMPHIBOX_CPU_COUNT;
    //@ split cpu;
    monitor_hypercall(cpu, any, any, any, any, any, any, any);
    //@ merge cpu;
}

int main(void)
{
    scramble(region_base, sizeof region_base);
    scramble(region_length, sizeof region_length);
    scramble(region_type, sizeof region_type);
    if (monitor_boot(any, any, any, any, any, any, any) != AMPHIBOX_OK) {
        return 0;
    }
    while (any) {
        call_on_any_cpu();
    }
    return 0;
}
