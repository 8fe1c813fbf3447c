/* The instructions that only this back end uses. SDM vol. 3, "VMX Instruction Reference". */
#ifndef AMPHIBOX_VMX_INSTRUCTIONS_H
#define AMPHIBOX_VMX_INSTRUCTIONS_H

#include "vmx/vmcs.h"

#define NO_VMCS UINT64_MAX
#define INVALIDATE_ONE_CONTEXT 1UL

/* An instruction that did nothing would leave a guest with another's state or translations. */
#define CHECKED(instruction) instruction "; jbe vmx_instruction_failed"

/* False if VMXON fails. In enter.S. */
bool vmx_on(uint64_t region);

static inline uint64_t vmcs_current(void)
{
    uint64_t address;

    __asm__ volatile("vmptrst %0" : "=m"(address));
    return address;
}

static inline void vmcs_select(uint64_t address)
{
    __asm__ volatile(CHECKED("vmptrld %0") : : "m"(address) : "cc", "memory");
}

/* Afterwards the CPU holds nothing of that VMCS, and will not write to it. */
static inline void vmcs_release(uint64_t address)
{
    __asm__ volatile(CHECKED("vmclear %0") : : "m"(address) : "cc", "memory");
}

static inline uint64_t vmcs_read(uint64_t field)
{
    uint64_t value;

    __asm__ volatile(CHECKED("vmread %1, %0") : "=r"(value) : "r"(field) : "cc");
    return value;
}

static inline void vmcs_write(uint64_t field, uint64_t value)
{
    __asm__ volatile(CHECKED("vmwrite %1, %0") : : "r"(field), "r"(value) : "cc");
}

/* Does nothing if the CPU has no such field. */
static inline void vmcs_try_to_zero(uint64_t field)
{
    __asm__ volatile("vmwrite %1, %0" : : "r"(field), "r"(0UL) : "cc");
}

static inline void vmcs_set_bits(uint64_t field, uint64_t bits, bool set)
{
    vmcs_write(field, set ? vmcs_read(field) | bits : vmcs_read(field) & ~bits);
}

struct invalidation {
    uint64_t context;
    uint64_t unused;
};

static inline void invalidate_ept(uint64_t pointer)
{
    const struct invalidation operand = {.context = pointer};

    __asm__ volatile(CHECKED("invept %0, %1") : : "m"(operand), "r"(INVALIDATE_ONE_CONTEXT) : "cc");
}

static inline void invalidate_vpid(uint64_t vpid)
{
    const struct invalidation operand = {.context = vpid};

    __asm__ volatile(CHECKED("invvpid %0, %1")
                     :
                     : "m"(operand), "r"(INVALIDATE_ONE_CONTEXT)
                     : "cc");
}

/* The operand of SIDT and LGDT, after three unused halfwords. */
struct table_pointer {
    uint16_t unused[3];
    uint16_t limit;
    uint64_t base;
};

static inline uint64_t read_idt_base(void)
{
    struct table_pointer pointer = {0};

    __asm__ volatile("sidt (%0)" : : "r"(&pointer.limit) : "memory");
    return pointer.base;
}

static inline void load_task(uint64_t gdt, uint16_t size, uint16_t selector)
{
    const struct table_pointer pointer = {.limit = size - 1, .base = gdt};

    __asm__ volatile("lgdt (%0); ltr %1" : : "r"(&pointer.limit), "m"(selector) : "memory");
}

/* An exit for an NMI blocks further ones until an IRET. This calls the hypervisor's own handler,
 * which has one. In enter.S. */
void take_nmi(void);

#endif
