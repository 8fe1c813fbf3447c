#include "extended_state.h"

#include "backend.h"
#include "console.h"
#include "x86.h"

#define MXCSR_RESET 0x1F80

/*
 * Every component that a guest could enable is switched, whatever it has enabled. A disabled
 * component keeps its content, which the next guest could enable and read.
 */
static uint64_t all_components;
static uint32_t whole_size;

void extended_state_start(void)
{
    if (!(read_cpuid(CPUID_FEATURES, 0).ecx & FEATURES_ECX_XSAVE)) {
        refuse_boot("the CPU lacks XSAVE");
    }
    if (!(read_cpuid(CPUID_EXTENDED_FEATURES, 0).edx & EXTENDED_EDX_RDTSCP)) {
        refuse_boot("the CPU lacks RDTSCP");
    }

    const struct cpuid_result xsave = read_cpuid(CPUID_XSAVE, 0);

    all_components = join_halves(xsave.edx, xsave.eax) & backend->xsave_components;
    write_cr4(read_cr4() | CR4_OSFXSR | CR4_OSXSAVE);
    write_xcr0(all_components);
    whole_size = read_cpuid(CPUID_XSAVE, 0).ebx;
    if (whole_size > XSAVE_AREA_SIZE) {
        refuse_boot("the CPU's XSAVE state is larger than a vCPU's save area");
    }
}

uint64_t extended_state_components(void)
{
    return all_components;
}

uint32_t extended_state_size(void)
{
    return whole_size;
}

/* SDM vol. 1, 13.3: AVX needs SSE, and AVX-512's three parts need each other and AVX. */
bool extended_state_enable(uint64_t components)
{
    const uint64_t needed = XCR0_X87 | (components & XCR0_AVX ? XCR0_SSE : 0) |
                            (components & XCR0_AVX_512 ? XCR0_AVX_512 | XCR0_AVX : 0);

    if ((components & needed) != needed || (components & ~all_components)) {
        return false;
    }
    write_xcr0(components);
    return true;
}

/* A zero XSAVE header resets every component, but MXCSR is always read from memory. */
void extended_state_prepare(struct extended_state *state, uint64_t number)
{
    state->area.mxcsr = MXCSR_RESET;
    state->xcr0 = XCR0_X87;
    state->tsc_aux = number;
}

void extended_state_save(struct extended_state *state)
{
    state->cr2 = read_cr2();
    state->tsc_aux = read_msr(MSR_TSC_AUX);
    state->xcr0 = read_xcr0();
    if (state->xcr0 != all_components) {
        write_xcr0(all_components);
    }
    save_components(&state->area);
}

/*
 * Unless an x87 exception is pending, XRSTOR on older AMD CPUs keeps the pointers to the last x87
 * instruction and operand, which are the previous guest's. FNINIT clears them.
 */
void extended_state_load(const struct extended_state *state)
{
    __asm__ volatile("fninit");
    load_components(&state->area);
    if (state->xcr0 != all_components) {
        write_xcr0(state->xcr0);
    }
    write_msr(MSR_TSC_AUX, state->tsc_aux);
    write_cr2(state->cr2);
}
