/* A virtual CPU and the hypervisor beneath it. */
#ifndef AMPHIBOX_MACHINE_H
#define AMPHIBOX_MACHINE_H

#include "../hypervisor-glue/signature.h"
#include "common/protocol.h"
#include "sandbox/layout.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline uint64_t smaller(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

static inline uint64_t larger(uint64_t first, uint64_t second)
{
    return first > second ? first : second;
}

/* The general registers come in the order of Linux's signal context. */
struct registers {
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx;
    uint64_t vector, error;
    uint64_t rip, cs, rflags, rsp, ss;
};

_Static_assert(sizeof(struct registers) == 22 * sizeof(uint64_t), "entry.S pushes 22 words");

#define SYSCALL_INSTRUCTION_SIZE 2

#define FLAG_ALWAYS_SET UINT64_C(0x2)
#define FLAG_TRAP UINT64_C(0x100)
#define FLAG_INTERRUPTS UINT64_C(0x200)
#define FLAG_DIRECTION UINT64_C(0x400)
#define FLAG_NESTED_TASK UINT64_C(0x4000)
#define FLAG_ALIGNMENT_CHECK UINT64_C(0x40000)
#define FLAGS_ARITHMETIC UINT64_C(0x8d5)

enum exception {
    EXCEPTION_DIVIDE = 0,
    EXCEPTION_DEBUG = 1,
    EXCEPTION_BREAKPOINT = 3,
    EXCEPTION_INVALID_OPCODE = 6,
    EXCEPTION_NOT_PRESENT = 11,
    EXCEPTION_STACK = 12,
    EXCEPTION_PAGE_FAULT = 14,
    EXCEPTION_X87 = 16,
    EXCEPTION_ALIGNMENT = 17,
    EXCEPTION_SIMD = 19,
};

#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101

/* APM vol. 2, 11.5: the standard format of XSAVE, with room for AVX-512. */
struct vector_state {
    _Alignas(64) uint8_t x87_control[24];
    uint32_t mxcsr;
    uint32_t mxcsr_mask;
    uint8_t legacy_registers[432];
    uint32_t software[12];
    uint64_t components;
    uint64_t reserved[7];
    uint8_t extended[2112];
};

_Static_assert(offsetof(struct vector_state, software) == 464, "bytes left to software");
_Static_assert(offsetof(struct vector_state, components) == 512, "the XSAVE header");

/* The program's state that stays in the CPU while the runtime runs. */
struct cpu_context {
    struct vector_state vectors;
    uint64_t fs_base, gs_base;
};

/* cpu.c */

/* On each vCPU, the first before any other. */
void cpu_start(void);
uint64_t cpu_read_msr(uint32_t number);
void cpu_write_msr(uint32_t number, uint64_t value);
uint64_t cpu_features(void); /* AT_HWCAP */
uint64_t random_word(void);
void random_fill(void *buffer, size_t size);

/* Where entries from the program leave its registers, on the vCPU with this number. */
void cpu_set_entry_stack(unsigned number, void *top);

/* A context must start as zero. */
void cpu_context_save(struct cpu_context *context);
void cpu_context_load(struct cpu_context *context);
void cpu_context_reset(void);

uint64_t vector_state_components(void);
void vector_state_save(struct vector_state *state);
void vector_state_reset(void);

/* The state may come from the program: whatever would make XRSTOR fault is cleared first. */
void vector_state_load(struct vector_state *state);

static inline uint64_t cpu_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

/* The hypervisor keeps it in TSC_AUX, which a domain cannot write. */
static inline unsigned cpu_number(void)
{
    unsigned number;

    __builtin_ia32_rdtscp(&number);
    return number;
}

extern const uint32_t cpu_vendor; /* set by start.S */

static inline uint64_t hypercall(uint64_t number, uint64_t first, uint64_t second, uint64_t third,
                                 uint64_t fourth)
{
    if (cpu_vendor == AMPHIBOX_VENDOR_INTEL) {
        __asm__ volatile("vmcall"
                         : "+a"(number)
                         : "D"(first), "S"(second), "d"(third), "c"(fourth)
                         : "memory");
    } else if (cpu_vendor == AMPHIBOX_VENDOR_KVM) {
        __asm__ volatile("out %%al, %5"
                         : "+a"(number)
                         : "D"(first), "S"(second), "d"(third), "c"(fourth),
                           "N"(AMPHIBOX_HYPERCALL_PORT)
                         : "memory");
    } else {
        __asm__ volatile("vmmcall"
                         : "+a"(number)
                         : "D"(first), "S"(second), "d"(third), "c"(fourth)
                         : "memory");
    }
    return number;
}

/* Ends the sandbox. Linux may run it again, and then only hears the same once more. */
static inline _Noreturn void finish(enum ending ending, uint64_t code)
{
    for (;;) {
        hypercall(AMPHIBOX_CALL_YIELD, AMPHIBOX_YIELD_FINISHED,
                  (uint64_t)ending << ENDING_SHIFT | (code & ENDING_CODE_MASK), 0, 0);
    }
}

/* Called from entry.S. The first gives the registers with which the first program starts. */
struct registers *runtime_main(void);
void further_cpu_main(void);
void handle_system_call(struct registers *registers);
void handle_event(struct registers *registers);

/* entry.S */

/* What lies at the stack pointer of a thread that does not have the CPU. */
struct switch_frame {
    uint64_t r15, r14, r13, r12, rbp, rbx;
    void (*resume)(void);
};

void stack_switch(uintptr_t *saved_pointer, uintptr_t next_pointer);

/* Where a new thread resumes. Its registers lie just above its switch frame. */
void thread_entry(void);

extern char start_stack_top[];

#endif
