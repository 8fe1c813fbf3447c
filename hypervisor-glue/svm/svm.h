/* Shared by the files of the SVM back end. */
#ifndef AMPHIBOX_SVM_SVM_H
#define AMPHIBOX_SVM_SVM_H

#include <stdbool.h>

#include "backend.h"
#include "svm/vmcb.h"

struct svm_features {
    uint32_t asid_count;
    bool saves_next_rip;
    bool flushes_by_asid;
};

extern struct svm_features svm_features;

static inline struct vmcb *vmcb_of(struct vcpu *vcpu)
{
    return (struct vmcb *)vcpu->control_block;
}

static inline const struct vmcb *read_only_vmcb_of(const struct vcpu *vcpu)
{
    return (const struct vmcb *)vcpu->control_block;
}

static inline void set_intercept(struct vmcb *vmcb, enum svm_exit_code code, bool is_on)
{
    uint32_t *word = &vmcb->intercepts[code / INTERCEPTS_PER_WORD];
    const uint32_t bit = (uint32_t)BIT(code % INTERCEPTS_PER_WORD);

    *word = is_on ? *word | bit : *word & ~bit;
}

/* The part of svm_backend that is in setup.c. */
void svm_start(void);
void svm_start_cpu(struct cpu *cpu);
void svm_intercept_port(uint16_t port);
void svm_prepare_os(struct vcpu *vcpu, const struct start_state *start);
void svm_prepare_domain(struct vcpu *vcpu, const struct start_state *start);

/* In nmi.c. The second precedes each entry. The third follows it, and may settle the exit. */
void svm_offer_nmi(struct vcpu *vcpu);
void svm_inject_nmi(struct cpu *cpu);
bool svm_track_nmi_blocking(struct vmcb *vmcb);

/* In enter.S. The second is the handler that ends the first. */
void svm_wait_for_nmi(struct cpu *cpu);
void svm_take_nmi(void);

/* VMSAVE and VMLOAD. In enter.S. */
void svm_save(struct vmcb *vmcb);
void svm_load(const struct vmcb *vmcb);

/* Executes VMRUN with the guest's general registers, but for RAX and RSP. In enter.S. */
void svm_enter(struct vmcb *vmcb, struct general_registers *registers);

_Static_assert(offsetof(struct general_registers, rbx) == sizeof(uint64_t) &&
                   offsetof(struct general_registers, r15) + sizeof(uint64_t) ==
                       sizeof(struct general_registers),
               "enter.S walks the registers from RBX to R15");

#endif
