/* A virtual CPU, of the OS or of a domain, and the physical CPU that runs it. */
#ifndef AMPHIBOX_VCPU_H
#define AMPHIBOX_VCPU_H

#include <stdbool.h>
#include <stdint.h>

#include "extended_state.h"
#include "hypercalls.h"
#include "x86.h"

#define VECTORS_PER_WORD 64
#define REGISTER_COUNT 16
#define BACKEND_WORDS 8

/* Without RSP, which both vendors keep in their control block. */
struct general_registers {
    uint64_t rax;
    uint64_t rbx;
    uint64_t rcx;
    uint64_t rdx;
    uint64_t rsi;
    uint64_t rdi;
    uint64_t rbp;
    uint64_t r8;
    uint64_t r9;
    uint64_t r10;
    uint64_t r11;
    uint64_t r12;
    uint64_t r13;
    uint64_t r14;
    uint64_t r15;
};

/* By its number in an instruction. Null for RSP. */
static inline uint64_t *register_numbered(struct general_registers *all, unsigned number)
{
    uint64_t *const numbered[REGISTER_COUNT] = {
        &all->rax, &all->rcx, &all->rdx, &all->rbx, NULL,      &all->rbp, &all->rsi, &all->rdi,
        &all->r8,  &all->r9,  &all->r10, &all->r11, &all->r12, &all->r13, &all->r14, &all->r15,
    };

    return numbered[number];
}

struct jail_state {
    uint64_t access; /* the one for which it last yielded, as in jail_exits.h, or 0 */
    uint64_t answer;
    bool is_answered;
};

/* All that is saved of a vCPU is in here, so zeroing the structure wipes it. */
struct vcpu {
    _Alignas(PAGE_SIZE) uint8_t control_block[PAGE_SIZE]; /* the back end's */
    struct extended_state extended;
    uint64_t backend_words[BACKEND_WORDS];
    struct general_registers registers;
    uint64_t pending_interrupts[AMPHIBOX_VECTOR_COUNT / VECTORS_PER_WORD];
    uint64_t space;
    uint64_t tsc_offset;
    const struct cpu *last_cpu;
    struct jail_state jail;
    bool is_jail;   /* its domain's kind, as it was measured */
    bool is_debug;  /* likewise */
    bool shut_down; /* its state is undefined, so it must never run again */
};

_Static_assert(sizeof(struct vcpu) == 2UL * PAGE_SIZE, "thousands of vCPUs are reserved at boot");

enum os_state {
    OS_AWAITS_STARTUP,
    OS_STARTS, /* a SIPI has come */
    OS_RUNS,
};

/* Other CPUs use the volatile fields. */
struct cpu {
    _Alignas(PAGE_SIZE) uint8_t host_page[PAGE_SIZE]; /* the back end's */
    struct vcpu os;
    struct vcpu *current; /* whose registers the CPU holds */
    struct vcpu *next;    /* which runs when the present exit has been served */
    uint64_t number;
    uint64_t tsc_offset; /* from its TSC to the domains' clock */
    uint32_t os_exit_count;

    uint32_t apic_id;
    volatile uint32_t logical_id; /* these two as the OS set them in xAPIC mode */
    volatile bool is_in_cluster;

    volatile uint64_t active_space;
    volatile uint64_t space_users[AMPHIBOX_SPACE_COUNT]; /* a vCPU's address, or 0 if flushed */
    volatile uint64_t is_kicked;
    volatile bool has_stopped;

    volatile uint64_t os_has_nmi;
    volatile enum os_state os_state; /* changes under the lock */
    volatile uint64_t os_entry;
};

static inline bool in_os(const struct cpu *cpu)
{
    return cpu->current == &cpu->os;
}

#endif
