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
    EXIT_PORT,
    EXIT_INTERRUPT, /* a physical one, which stays pending for the OS */
    EXIT_NMI,       /* a physical one, which has been consumed. No guest can block it */
    EXIT_EXCEPTION, /* one that can recur for ever; it is delivered at the next entry */
    EXIT_HALT,
    EXIT_INVALIDATE_CACHE, /* INVD */
    EXIT_NESTED_FAULT,
    EXIT_DISPENSABLE, /* WBINVD, or a move of a debug register: a system can do without */
    EXIT_FORBIDDEN,   /* any other instruction that is intercepted */
    EXIT_SHUTDOWN,    /* a triple fault, or a state that the CPU refuses to run */
    EXIT_INIT,
};

/* What the last EXIT_PORT or EXIT_NESTED_FAULT tried. */
struct attempt {
    uint64_t address; /* a port, or a guest-physical address */
    unsigned width;   /* of a port's access, in bytes */
    bool is_write;
    bool is_string;  /* INS or OUTS */
    bool is_operand; /* a nested fault that no fetch, page walk or event's delivery caused */
};

/* Where a vCPU starts, in ring 0, with interrupts off. Outside real mode its segments are flat. */
struct start_state {
    uint64_t entry;
    uint64_t page_table; /* 64-bit mode with this root, or if 0, a mode without paging */
    uint64_t gdt_base;
    uint16_t gdt_limit;
    uint16_t code_selector;
    uint16_t data_selector;
    bool real_mode; /* as after a SIPI: `entry` is a page below 1 MiB, and the rest is zero */
};

/* A vCPU's registers as it would see them. */
struct guest_view {
    uint64_t rip;
    uint64_t rsp;
    uint64_t rflags;
    uint64_t cr0;
    uint64_t cr3;
    uint64_t cr4;
    uint64_t efer;
    enum code_bits code_bits;
    unsigned privilege;
};

struct backend {
    uint64_t nested_format;    /* an AMPHIBOX_FORMAT_ value */
    uint64_t xsave_components; /* guests can enable no others */

    /* Once, before all else. Refuses to boot if the CPU lacks a feature. */
    void (*start)(void);

    /* On each CPU. Turns the extension on. No interrupt reaches the hypervisor afterwards. */
    void (*start_cpu)(struct cpu *cpu);

    /* From now on, each access by the OS that touches the port is an EXIT_PORT. */
    void (*intercept_port)(uint16_t port);

    /* Each fills in a zeroed vCPU that is not loaded. The OS keeps its devices and interrupts. */
    void (*prepare_os)(struct vcpu *vcpu, const struct start_state *start);
    void (*prepare_domain)(struct vcpu *vcpu, const struct start_state *start);

    /* These two come before the vCPU is loaded. */
    void (*set_space)(struct vcpu *vcpu, uint64_t space, uint64_t root);
    /* A vCPU holds one interrupt until it accepts it. False if the place is taken. */
    bool (*offer_interrupt)(struct vcpu *vcpu, unsigned vector);

    /* Halts until a physical NMI has come that no call has reported, and consumes it. */
    void (*wait_for_nmi)(struct cpu *cpu);

    /*
     * Move the registers that entries and exits leave in the CPU, other than the extended state.
     * A load applies the TSC's offset. A loaded vCPU must be saved before it is zeroed, or loaded
     * by another CPU.
     */
    void (*load)(struct vcpu *vcpu);
    void (*save)(struct vcpu *vcpu);

    /*
     * Runs the CPU's current vCPU until its next exit, if told to with none of the translations
     * that this CPU has cached for its space. This and all below need it loaded.
     */
    enum exit_kind (*run)(struct cpu *cpu, bool must_flush);

    /* The OS holds one NMI, until it has returned from the one before. */
    void (*offer_nmi)(struct vcpu *vcpu);

    struct attempt (*attempt)(const struct vcpu *vcpu);
    struct guest_view (*view)(const struct vcpu *vcpu);
    bool (*interrupt_is_due)(const struct vcpu *vcpu);
    void (*set_efer)(struct vcpu *vcpu, uint64_t efer);

    /*
     * Each settles the instruction that caused the last exit. Only the caller knows its length
     * after a nested fault. An error code, if any, is zero.
     */
    void (*complete_instruction)(struct vcpu *vcpu);
    void (*skip_instruction)(struct vcpu *vcpu, unsigned length);
    void (*raise_exception)(struct vcpu *vcpu, unsigned vector);
};

extern const struct backend svm_backend;
extern const struct backend vmx_backend;
extern const struct backend *backend;

/* Where entry.S sends an NMI that the hypervisor itself takes. */
extern void (*nmi_handler)(void);

/* Chooses the back end for this machine's CPUs and starts it, or refuses to boot. */
void backend_start(void);

#endif
