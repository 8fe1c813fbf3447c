/* What the monitor offers the glue, and needs from it. Generated from extracted/Monitor by `make
 * generate`: do not edit. */

#ifndef AMPHIBOX_MONITOR_H
#define AMPHIBOX_MONITOR_H

#include <stdint.h>

#include "hypercalls.h"

/* The glue writes the memory map before monitor_boot. It never writes the page tables: the root of
 * space s is page_tables[s]. */
extern uint64_t region_base[256];
extern uint64_t region_length[256];
extern uint64_t region_type[256];
extern volatile uint64_t page_tables[1540][512];

/* Checks the platform and builds all tables. Call it once, before any guest runs, with the memory
 * map in the region arrays. The hypervisor has the frames from hypervisor_first up to
 * hypervisor_end, which is the sink. */
uint64_t monitor_boot(uint64_t table_base, uint64_t nested_format, uint64_t dma_format,
    uint64_t channels, uint64_t hypervisor_first, uint64_t hypervisor_end, uint64_t region_count);

/* Performs a hypercall and returns its status. Only one CPU may be in it at a time. The CPU's
 * number is below AMPHIBOX_CPU_COUNT, privilege is the caller's ring, and now is a clock that no
 * guest can set. */
uint64_t monitor_hypercall(uint64_t cpu, uint64_t privilege, uint64_t now, uint64_t number,
    uint64_t argument0, uint64_t argument1, uint64_t argument2, uint64_t argument3);

/* The glue's effects. spec/Machine/Effects.v has the contract of each. */
void effect_flush(uint64_t space);
void effect_zero(uint64_t frame);
void effect_copy(uint64_t destination, uint64_t source, uint64_t length);
void effect_hash_start(uint64_t domain);
void effect_hash_word(uint64_t domain, uint64_t word);
void effect_hash_frame(uint64_t domain, uint64_t frame);
void effect_wipe_vcpu(uint64_t domain, uint64_t vcpu);
void effect_start_vcpu(uint64_t domain, uint64_t vcpu, uint64_t entry);
void effect_inject(uint64_t domain, uint64_t vcpu, uint64_t vector);
void effect_enter(uint64_t domain, uint64_t vcpu, uint64_t space, uint64_t root);
void effect_leave(uint64_t reason, uint64_t first, uint64_t second, uint64_t third);
void effect_send(uint64_t domain, uint64_t channel, uint64_t address, uint64_t length);
void effect_receive(uint64_t domain, uint64_t channel, uint64_t address, uint64_t capacity);
void effect_answer(uint64_t domain, uint64_t vcpu, uint64_t word);

/* Built with MONITOR_TRACING, the monitor reports each effect just before it, with its arguments
 * and then zeros. */
#define MONITOR_TRACE_WRITE_ENTRY AMPHIBOX_WORD(1)
#define MONITOR_TRACE_SET_OWNER AMPHIBOX_WORD(2)
#define MONITOR_TRACE_FLUSH AMPHIBOX_WORD(3)
#define MONITOR_TRACE_ZERO AMPHIBOX_WORD(4)
#define MONITOR_TRACE_COPY AMPHIBOX_WORD(5)
#define MONITOR_TRACE_HASH_START AMPHIBOX_WORD(6)
#define MONITOR_TRACE_HASH_WORD AMPHIBOX_WORD(7)
#define MONITOR_TRACE_HASH_FRAME AMPHIBOX_WORD(8)
#define MONITOR_TRACE_WIPE_VCPU AMPHIBOX_WORD(9)
#define MONITOR_TRACE_START_VCPU AMPHIBOX_WORD(10)
#define MONITOR_TRACE_INJECT AMPHIBOX_WORD(11)
#define MONITOR_TRACE_ENTER AMPHIBOX_WORD(12)
#define MONITOR_TRACE_LEAVE AMPHIBOX_WORD(13)
#define MONITOR_TRACE_SEND AMPHIBOX_WORD(14)
#define MONITOR_TRACE_RECEIVE AMPHIBOX_WORD(15)
#define MONITOR_TRACE_ANSWER AMPHIBOX_WORD(16)
void monitor_trace(uint64_t kind, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth);

#endif
