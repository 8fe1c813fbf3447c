/* All that the rest of the glue knows of a vendor's virtualization extension. */
#ifndef AMPHIBOX_BACKEND_H
#define AMPHIBOX_BACKEND_H

#include <stdbool.h>
#include <stdint.h>

#include "vcpu.h"

enum exit_kind {
    EXIT_SETTLED, /* the back end has dealt with it */
    EXIT_HYPERCALL,
    EXIT_CPUID,
    EXIT_READ_MSR,
    EXIT_WRITE_MSR,
    EXIT_INTERRUPT, /* a physical one, which stays pending for the OS */
    EXIT_EXCEPTION, /* one that can recur for ever; it is delivered at the next entry */
    EXIT_HALT,
    EXIT_INVALIDATE_CACHE, /* INVD */
    EXIT_NESTED_FAULT,
    EXIT_FORBIDDEN, /* any other instruction that is intercepted */
    EXIT_SHUTDOWN,  /* a triple fault, or a state that the CPU refuses to run */
    EXIT_INIT,
};

/* Where a vCPU starts, in ring 0, with flat segments and interrupts off. */
struct start_state {
    uint64_t entry;
    uint64_t page_table; /* 64-bit mode with this root, or if 0, 32-bit mode without paging */
    uint64_t gdt_base;
    uint16_t gdt_limit;
    uint16_t code_selector;
    uint16_t data_selector;
};

struct control_registers {
    uint64_t cr0;
    uint64_t cr4;
    uint64_t efer; /* as the guest should see it */
};

/* Turns the extension on, or refuses to boot. No interrupt reaches the hypervisor afterwards. */
void backend_start(void);

/* AMPHIBOX_FORMAT_ values for this vendor's CPUs and IOMMUs. */
uint64_t backend_nested_format(void);
uint64_t backend_dma_format(void);

/* Each fills in the control block of a zeroed vCPU. The OS keeps its devices and interrupts. */
void backend_prepare_os(struct vcpu *vcpu, const struct start_state *start);
void backend_prepare_domain(struct vcpu *vcpu, const struct start_state *start);

void backend_set_space(struct vcpu *vcpu, uint64_t space, uint64_t root);

/* No guest uses a translation that was cached for the space before this call. */
void backend_flush(uint64_t space);

/* Move the registers that entries and exits leave in the CPU, other than the extended state. */
void backend_save(struct vcpu *vcpu);
void backend_load(const struct vcpu *vcpu);

/* Runs the loaded vCPU until its next exit. */
enum exit_kind backend_run(struct vcpu *vcpu);

/* Each settles the instruction that caused the last exit. An error code, if any, is zero. */
void backend_complete_instruction(struct vcpu *vcpu);
void backend_raise_exception(struct vcpu *vcpu, unsigned vector);

/* The CPU holds one interrupt for a vCPU until that accepts it. False if the place is taken. */
bool backend_offer_interrupt(struct vcpu *vcpu, unsigned vector);
bool backend_interrupt_is_due(const struct vcpu *vcpu);

unsigned backend_privilege(const struct vcpu *vcpu);
struct control_registers backend_control_registers(const struct vcpu *vcpu);
void backend_set_efer(struct vcpu *vcpu, uint64_t efer);

#endif
