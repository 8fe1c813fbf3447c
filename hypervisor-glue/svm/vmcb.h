/* The virtual machine control block and its codes: APM vol. 2, appendices B and C. */
#ifndef AMPHIBOX_SVM_VMCB_H
#define AMPHIBOX_SVM_VMCB_H

#include <stddef.h>
#include <stdint.h>

#include "x86.h"

enum svm_exit_code {
    SVM_EXIT_DEBUG_REGISTER = 0x20, /* all from here up to the next */
    SVM_EXIT_EXCEPTION = 0x40,      /* plus the vector */
    SVM_EXIT_INTR = 0x60,
    SVM_EXIT_NMI = 0x61,
    SVM_EXIT_INIT = 0x63,
    SVM_EXIT_RDPMC = 0x6F,
    SVM_EXIT_CPUID = 0x72,
    SVM_EXIT_IRET = 0x74,
    SVM_EXIT_INVD = 0x76,
    SVM_EXIT_HLT = 0x78,
    SVM_EXIT_INVLPGA = 0x7A,
    SVM_EXIT_IOIO = 0x7B,
    SVM_EXIT_MSR = 0x7C,
    SVM_EXIT_FERR_FREEZE = 0x7E,
    SVM_EXIT_SHUTDOWN = 0x7F,
    SVM_EXIT_VMRUN = 0x80,
    SVM_EXIT_VMMCALL = 0x81,
    SVM_EXIT_VMLOAD = 0x82,
    SVM_EXIT_VMSAVE = 0x83,
    SVM_EXIT_STGI = 0x84,
    SVM_EXIT_CLGI = 0x85,
    SVM_EXIT_SKINIT = 0x86,
    SVM_EXIT_WBINVD = 0x89,
    SVM_EXIT_MONITOR = 0x8A,
    SVM_EXIT_MWAIT = 0x8B,
    SVM_EXIT_RDPRU = 0x8E,
    SVM_EXIT_NPF = 0x400,
    SVM_EXIT_INVALID = -1,
};

/* The intercept bits lie in the order of their exit codes. */
#define INTERCEPTS_PER_WORD 32
#define INTERCEPT_WORDS 6
#define INTERCEPT_WORD_DEBUG_REGISTERS 1

#define TLB_KEEP 0
#define TLB_FLUSH_ALL 1
#define TLB_FLUSH_GUEST 3

#define VIRTUAL_INTERRUPT_PENDING BIT(8)
#define VIRTUAL_INTERRUPT_IGNORE_TPR BIT(20)
#define VIRTUAL_INTERRUPT_MASKING BIT(24)
#define INTERRUPT_SHADOW BIT(0)
#define NESTED_PAGING BIT(0)

/* The first word of exit information. APM vol. 2, 15.10.2 and 15.25.6. */
#define PORT_IS_READ BIT(0)
#define PORT_IS_STRING BIT(2)
#define PORT_WIDTH_SHIFT 4
#define PORT_WIDTH_MASK 7
#define PORT_NUMBER_SHIFT 16
#define NESTED_FAULT_WRITE BIT(1)
#define NESTED_FAULT_FETCH BIT(4)
#define NESTED_FAULT_IN_WALK BIT(33)

enum nmi_blocking {
    NMI_UNBLOCKED,
    NMI_BLOCKED,
    NMI_RETURNING,
};

struct vmcb_segment {
    uint16_t selector;
    uint16_t attributes;
    uint32_t limit;
    uint64_t base;
};

struct vmcb {
    uint32_t intercepts[INTERCEPT_WORDS];
    uint8_t unused_018[0x040 - 0x018];
    uint64_t port_map;
    uint64_t msr_map;
    uint64_t tsc_offset;
    uint32_t asid;
    uint32_t tlb_control;
    uint32_t virtual_interrupt;
    uint32_t virtual_vector;
    uint64_t interrupt_state;
    int32_t exit_code; /* the low half, as QEMU does not extend SVM_EXIT_INVALID's sign */
    uint32_t exit_code_high;
    uint64_t exit_information[2];
    uint64_t interrupted_event;
    uint64_t nested_control;
    uint8_t unused_098[0x0A8 - 0x098];
    uint64_t injected_event;
    uint64_t nested_root;
    uint64_t extension_control;
    uint64_t clean_bits; /* always zero: the CPU may cache nothing */
    uint64_t next_rip;
    uint8_t unused_0d0[0x3E0 - 0x0D0];

    /* The CPU leaves these 32 bytes to the host. */
    uint64_t iret_address;
    enum nmi_blocking nmi_blocking;
    uint32_t nmi_is_pending;
    uint64_t dr6_before_step;
    uint64_t unused_3f8;

    struct vmcb_segment es;
    struct vmcb_segment cs;
    struct vmcb_segment ss;
    struct vmcb_segment ds;
    struct vmcb_segment fs;
    struct vmcb_segment gs;
    struct vmcb_segment gdtr;
    struct vmcb_segment ldtr;
    struct vmcb_segment idtr;
    struct vmcb_segment tr;
    uint8_t unused_4a0[0x4CB - 0x4A0];
    uint8_t privilege;
    uint32_t unused_4cc;
    uint64_t efer;
    uint8_t unused_4d8[0x548 - 0x4D8];
    uint64_t cr4;
    uint64_t cr3;
    uint64_t cr0;
    uint64_t dr7;
    uint64_t dr6;
    uint64_t rflags;
    uint64_t rip;
    uint8_t unused_580[0x5D8 - 0x580];
    uint64_t rsp;
    uint8_t unused_5e0[0x5F8 - 0x5E0];
    uint64_t rax;
    uint8_t unused_600[0x668 - 0x600];
    uint64_t pat;
    uint8_t unused_670[PAGE_SIZE - 0x670];
};

_Static_assert(offsetof(struct vmcb, asid) == 0x058, "VMCB layout");
_Static_assert(offsetof(struct vmcb, exit_code) == 0x070, "VMCB layout");
_Static_assert(offsetof(struct vmcb, nested_control) == 0x090, "VMCB layout");
_Static_assert(offsetof(struct vmcb, next_rip) == 0x0C8, "VMCB layout");
_Static_assert(offsetof(struct vmcb, tr) == 0x490, "VMCB layout");
_Static_assert(offsetof(struct vmcb, efer) == 0x4D0, "VMCB layout");
_Static_assert(offsetof(struct vmcb, rip) == 0x578, "VMCB layout");
_Static_assert(offsetof(struct vmcb, pat) == 0x668, "VMCB layout");
_Static_assert(sizeof(struct vmcb) == PAGE_SIZE, "VMCB layout");

#endif
