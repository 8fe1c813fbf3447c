/* The parts of x86-64 that both vendors share. "APM" is the AMD64 Architecture Programmer's
 * Manual, and "SDM" Intel's Software Developer's Manual. The constants are also for assembly. */
#ifndef AMPHIBOX_X86_H
#define AMPHIBOX_X86_H

#ifdef __ASSEMBLER__
#define BIT(position) (1 << (position))
#else
#define BIT(position) (1ULL << (position))
#endif

#define PAGE_SIZE 4096
#define BYTE_BITS 8

#define CR0_PE BIT(0)
#define CR0_MP BIT(1)
#define CR0_ET BIT(4)
#define CR0_NE BIT(5)
#define CR0_WP BIT(16)
#define CR0_NW BIT(29)
#define CR0_CD BIT(30)
#define CR0_PG BIT(31)

#define CR4_PAE BIT(5)
#define CR4_MCE BIT(6)
#define CR4_OSFXSR BIT(9)
#define CR4_LA57 BIT(12)
#define CR4_VMXE BIT(13)
#define CR4_OSXSAVE BIT(18)
#define CR4_PKE BIT(22)

#define EFER_SCE BIT(0)
#define EFER_LME BIT(8)
#define EFER_LMA BIT(10)
#define EFER_NXE BIT(11)
#define EFER_SVME BIT(12)

#define RFLAGS_FIXED BIT(1)
#define RFLAGS_TF BIT(8)
#define RFLAGS_IF BIT(9)
#define RFLAGS_RF BIT(16)

#define DR6_RESET 0xFFFF0FF0
#define DR6_BREAKPOINTS 0xF
#define DR6_SINGLE_STEP BIT(14)
#define DR7_RESET 0x400
#define PAT_RESET 0x0007040600070406

#define PAGE_PRESENT BIT(0)
#define PAGE_WRITABLE BIT(1)
#define PAGE_UNCACHED (BIT(3) | BIT(4)) /* under the reset value of PAT */
#define PAGE_LARGE BIT(7)
#define PAGE_ADDRESS 0x000FFFFFFFFFF000
#define PAGE_NO_EXECUTE_BIT 63
#define PAGE_TABLE_ENTRIES 512

/* Flat ring-0 segments, already marked as accessed. APM vol. 2, 4.7 and 4.8. */
#define DESCRIPTOR_CODE_32 0x00CF9B000000FFFF
#define DESCRIPTOR_CODE_64 0x00AF9B000000FFFF
#define DESCRIPTOR_DATA 0x00CF93000000FFFF

/* A descriptor's bits 47:40 and 55:52, side by side. */
#define SEGMENT_CODE_16 0x09B
#define SEGMENT_CODE_32 0xC9B
#define SEGMENT_CODE_64 0xA9B
#define SEGMENT_DATA_16 0x093
#define SEGMENT_DATA 0xC93
#define SEGMENT_BUSY_TASK 0x08B
#define SEGMENT_LONG BIT(9)
#define SEGMENT_BIG BIT(10)
#define SEGMENT_IN_PAGES BIT(11)
#define REAL_MODE_LIMIT 0xFFFF
#define REAL_MODE_SEGMENT_SHIFT 4

#define FXSAVE_AREA_SIZE 512
#define FXSAVE_ALIGNMENT 16

#define VECTOR_DEBUG 1
#define VECTOR_NMI 2
#define VECTOR_BREAKPOINT 3
#define VECTOR_OVERFLOW 4
#define VECTOR_INVALID_OPCODE 6
#define VECTOR_GENERAL_PROTECTION 13
#define VECTOR_ALIGNMENT_CHECK 17
#define EXCEPTION_COUNT 32

/* An event to inject, or one that an exit cut short. APM vol. 2, 15.20; VMX has the same format. */
#define EVENT_VECTOR_MASK 0xFFULL
#define EVENT_TYPE_MASK 0x700ULL
#define EVENT_TYPE_NMI 0x200ULL
#define EVENT_TYPE_EXCEPTION 0x300ULL
#define EVENT_TYPE_SOFTWARE 0x400ULL
#define EVENT_HAS_ERROR_CODE BIT(11)
#define EVENT_VALID BIT(31)

#define MSR_APIC_BASE 0x1B
#define MSR_FEATURE_CONTROL 0x3A
#define MSR_SPEC_CTRL 0x48
#define MSR_PRED_CMD 0x49
#define MSR_MICROCODE_REVISION 0x8B
#define MSR_FLUSH_CMD 0x10B
#define MSR_TSX_CTRL 0x122
#define MSR_MISC_FEATURES 0x140
#define MSR_SYSENTER_CS 0x174
#define MSR_SYSENTER_EIP 0x176
#define MSR_MCG_STATUS 0x17A
#define MSR_MCG_CTL 0x17B
#define MSR_POWER_CONTROL 0x1FC
#define MSR_MTRR_FIRST 0x200
#define MSR_MTRR_LAST 0x26F
#define MSR_PAT 0x277
#define MSR_CORRECTED_ERRORS_FIRST 0x280
#define MSR_CORRECTED_ERRORS_LAST 0x29F
#define MSR_MTRR_DEFAULT_TYPE 0x2FF
#define MSR_MACHINE_CHECK_FIRST 0x400
#define MSR_MACHINE_CHECK_LAST 0x47F
#define MSR_VMX_FIRST 0x480
#define MSR_VMX_LAST 0x493
#define MSR_TSC_DEADLINE 0x6E0
#define MSR_X2APIC_FIRST 0x800
#define MSR_X2APIC_LAST 0x8FF
#define MSR_XSS 0xDA0
#define MSR_EFER 0xC0000080
#define MSR_STAR 0xC0000081
#define MSR_LSTAR 0xC0000082
#define MSR_CSTAR 0xC0000083
#define MSR_SFMASK 0xC0000084
#define MSR_FS_BASE 0xC0000100
#define MSR_GS_BASE 0xC0000101
#define MSR_KERNEL_GS_BASE 0xC0000102
#define MSR_TSC_AUX 0xC0000103
#define MSR_NB_CFG 0xC001001F
#define MSR_VM_CR 0xC0010114
#define MSR_VM_HSAVE_PA 0xC0010117

#define CPUID_FEATURES 0x1
#define CPUID_STRUCTURED_FEATURES 0x7
#define CPUID_XSAVE 0xD
#define CPUID_EXTENDED_LIMIT 0x80000000
#define CPUID_EXTENDED_FEATURES 0x80000001
#define CPUID_CAPACITIES 0x80000008
#define CPUID_SVM 0x8000000A

#define FEATURES_ECX_VMX BIT(5)
#define FEATURES_ECX_X2APIC BIT(21)
#define FEATURES_ECX_XSAVE BIT(26)
#define FEATURES_ECX_HYPERVISOR BIT(31)
#define FEATURES_EDX_APIC BIT(9)
#define FEATURES_EDX_PAT BIT(16)
#define FEATURES_EDX_CLFLUSH BIT(19)
#define STRUCTURED_EBX_INVPCID BIT(10)
#define XSAVE_EAX_XSAVES BIT(3)
#define STRUCTURED_EBX_CLFLUSHOPT BIT(23)
#define EXTENDED_ECX_SVM BIT(2)
#define EXTENDED_EDX_NO_EXECUTE BIT(20)
#define EXTENDED_EDX_RDTSCP BIT(27)
#define EXTENDED_EDX_LONG_MODE BIT(29)
#define CAPACITIES_EBX_RDPRU BIT(4)

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HALF_WORD_BITS 32

enum code_bits {
    CODE_16 = 16,
    CODE_32 = 32,
    CODE_64 = 64
};

struct cpuid_result {
    uint32_t eax;
    uint32_t ebx;
    uint32_t ecx;
    uint32_t edx;
};

static inline uint64_t join_halves(uint32_t high, uint32_t low)
{
    return (uint64_t)high << HALF_WORD_BITS | low;
}

static inline uint32_t high_half(uint64_t word)
{
    return (uint32_t)(word >> HALF_WORD_BITS);
}

static inline enum code_bits code_bits_of(uint64_t efer, unsigned code_attributes)
{
    if ((efer & EFER_LMA) && (code_attributes & SEGMENT_LONG)) {
        return CODE_64;
    }
    return code_attributes & SEGMENT_BIG ? CODE_32 : CODE_16;
}

/* CompCert's inline assembly cannot name an operand's register, so what needs that is in x86.S. */
void query_cpuid(uint32_t leaf, uint32_t subleaf, struct cpuid_result *result);

static inline struct cpuid_result read_cpuid(uint32_t leaf, uint32_t subleaf)
{
    struct cpuid_result result;

    query_cpuid(leaf, subleaf, &result);
    return result;
}

/* Past its last leaf, an Intel CPU repeats that one. */
static inline struct cpuid_result read_known_cpuid(uint32_t leaf, uint32_t subleaf)
{
    const struct cpuid_result none = {0};

    return leaf <= read_cpuid(leaf & CPUID_EXTENDED_LIMIT, 0).eax ? read_cpuid(leaf, subleaf)
                                                                  : none;
}

/* Gives read_NAME and write_NAME. */
#define REGISTER_ACCESSORS(name)                                                                   \
    static inline uint64_t read_##name(void)                                                       \
    {                                                                                              \
        uint64_t value;                                                                            \
                                                                                                   \
        __asm__ volatile("mov %%" #name ", %0" : "=r"(value));                                     \
        return value;                                                                              \
    }                                                                                              \
                                                                                                   \
    static inline void write_##name(uint64_t value)                                                \
    {                                                                                              \
        __asm__ volatile("mov %0, %%" #name : : "r"(value) : "memory");                            \
    }

REGISTER_ACCESSORS(cr0)
REGISTER_ACCESSORS(cr2)
REGISTER_ACCESSORS(cr3)
REGISTER_ACCESSORS(cr4)
REGISTER_ACCESSORS(dr6)

uint64_t read_msr(uint32_t number);
void write_msr(uint32_t number, uint64_t value);

/* False if the write faults. In entry.S. */
bool try_write_msr(uint32_t number, uint64_t value);

/* Unlike RDTSC, this waits for the instructions before it. */
uint64_t read_tsc(void);

uint64_t read_xcr0(void);
void write_xcr0(uint64_t value);

/* These take every component that XCR0 enables. */
void save_components(void *xsave_area);
void load_components(const void *xsave_area);

/* With room to align the area, as CompCert aligns a local variable to 8 bytes at most. */
struct sse_state {
    uint8_t bytes[FXSAVE_AREA_SIZE + FXSAVE_ALIGNMENT];
};

void save_sse(struct sse_state *state);
void load_sse(const struct sse_state *state);

static inline uint64_t read_stack_pointer(void)
{
    uint64_t pointer;

    __asm__("mov %%rsp, %0" : "=r"(pointer));
    return pointer;
}

/* No access to memory passes any of the next three. The first two give the word's old value. */
uint64_t exchange_word(volatile uint64_t *word, uint64_t value);
uint64_t fetch_and_add(volatile uint64_t *word, uint64_t value);

static inline void fence(void)
{
    __asm__ volatile("mfence; lfence" : : : "memory");
}

static inline void relax(void)
{
    __asm__ volatile("pause" : : : "memory");
}

static inline void write_back_caches(void)
{
    __asm__ volatile("wbinvd" : : : "memory");
}

static inline _Noreturn void halt(void)
{
    for (;;) {
        __asm__ volatile("cli; hlt");
    }
}

/* With an empty interrupt table, any exception is one. */
static inline _Noreturn void triple_fault(void)
{
    const uint64_t empty_table_pointer[2] = {0};

    __asm__ volatile("lidt (%0); ud2" : : "r"(empty_table_pointer) : "memory");
    halt();
}

static inline void invalidate_page(uint64_t address)
{
    __asm__ volatile("invlpg (%0)" : : "r"(address) : "memory");
}

uint8_t read_port(uint16_t port);
uint32_t read_wide_port(uint16_t port);
void write_port(uint16_t port, uint8_t value);

#endif
#endif
