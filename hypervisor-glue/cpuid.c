/* What CPUID shows to a guest: the real CPU, less what that guest may not use. Leaves and bits are
 * from APM vol. 3, appendix E, and SDM vol. 2, "CPUID". Hiding a feature is a courtesy; intercepts
 * do the denying. */
#include "cpuid.h"

#include "backend.h"
#include "boot/boot.h"
#include "cpus.h"
#include "image.h"
#include "iommu/iommu.h"
#include "signature.h"
#include "tsc.h"

#define CPUID_POWER 0x6
#define CPUID_COUNTERS 0xA
#define CPUID_SECOND_SIGNATURE 0x40000100
#define CPUID_HYPERVISOR_LAST 0x4FFFFFFF
#define CPUID_RELIABILITY 0x80000007
#define CPUID_SAMPLING 0x8000001B
#define CPUID_MEMORY_ENCRYPTION 0x8000001F
#define CPUID_EXTENDED_FEATURES_2 0x80000021
#define CPUID_PERFORMANCE_MONITORING 0x80000022
#define ANY_SUBLEAF UINT32_MAX
#define ALL_BITS UINT32_MAX

#define FEATURES_ECX_MONITOR BIT(3)
#define FEATURES_ECX_DEBUGGING (BIT(2) | BIT(4) | BIT(11) | BIT(15)) /* DTES64 DS-CPL SDBG PDCM */
#define FEATURES_ECX_SMX BIT(6)
#define FEATURES_ECX_POWER (BIT(7) | BIT(8)) /* EIST TM2 */
#define FEATURES_ECX_TSC_DEADLINE BIT(24)
#define FEATURES_ECX_OSXSAVE BIT(27)
#define FEATURES_EDX_DEBUG_EXTENSIONS BIT(2)
#define FEATURES_EDX_SYSENTER BIT(11)
#define FEATURES_EDX_MTRR BIT(12)
#define FEATURES_EDX_MACHINE_CHECK_BANKS BIT(14)
#define FEATURES_EDX_DEBUG_STORE BIT(21)
#define FEATURES_EDX_THERMAL (BIT(22) | BIT(29))
#define POWER_EAX_STEADY_APIC_TIMER BIT(2)
#define POWER_ECX_FREQUENCY_COUNTERS BIT(0)
#define STRUCTURED_EBX_TSC_ADJUST BIT(1)
#define STRUCTURED_EBX_SGX BIT(2)
#define STRUCTURED_EBX_CACHE_CONTROL (BIT(12) | BIT(15))
#define STRUCTURED_EBX_MPX BIT(14)
#define STRUCTURED_EBX_TRACE BIT(25)
#define STRUCTURED_ECX_OSPKE BIT(4)
#define STRUCTURED_ECX_SHADOW_STACK BIT(7)
#define STRUCTURED_ECX_SUPERVISOR_KEYS BIT(31)
#define STRUCTURED_ECX_USER_WAIT BIT(5)
#define STRUCTURED_ECX_KEYS (BIT(13) | BIT(23) | BIT(30)) /* TME, Key Locker, SGX's launch key */
#define STRUCTURED_ECX_BUS_LOCK_TRAP BIT(24)
#define STRUCTURED_ECX_ENQCMD BIT(29)
#define STRUCTURED_EDX_USER_INTERRUPTS BIT(5)
#define STRUCTURED_EDX_PCONFIG BIT(18)
#define STRUCTURED_EDX_BRANCH_RECORDS BIT(19)
#define STRUCTURED_EDX_BRANCH_TRACKING BIT(20)
#define STRUCTURED_EDX_AMX (BIT(22) | BIT(24) | BIT(25))
#define STRUCTURED_EDX_CORE_CAPABILITIES BIT(30)
#define XSAVE_EAX_FIRST_USE_FAULTS BIT(4)
#define XSAVE_COMPONENT_LIMIT 64

/* Subleaf 1 still grows, so these list what stays: instructions that need no new state or MSR. */
#define STRUCTURED_1_EAX_INSTRUCTIONS 0x00801CB7U
#define STRUCTURED_1_EDX_INSTRUCTIONS 0x00084430U

#define EXTENDED_ECX_SAMPLING BIT(10)
#define EXTENDED_ECX_SKINIT BIT(12)
#define EXTENDED_ECX_TRANSLATION_CACHE BIT(17)
#define EXTENDED_ECX_COUNTERS (BIT(23) | BIT(24) | BIT(28))
#define EXTENDED_ECX_BREAKPOINT_MASKS BIT(26)
#define EXTENDED_ECX_MONITORX BIT(29)
#define EXTENDED_EDX_FAST_FXSAVE BIT(25)
#define RELIABILITY_EBX_DEFERRED_ERRORS BIT(1)
#define RELIABILITY_EBX_SCALABLE_BANKS BIT(3)
#define CAPACITIES_EAX_ADDRESS_BITS 0xFFU
#define CAPACITIES_EBX_INVLPGB BIT(3)
#define CAPACITIES_EBX_MCOMMIT BIT(8)
#define CAPACITIES_EBX_WBNOINVD BIT(9)

/* Linux would ignore the fault of the write to EFER that turns it on, and drop its retpolines. */
#define EXTENDED_2_EAX_AUTOMATIC_IBRS BIT(8)

struct hidden_bits {
    uint32_t leaf;
    uint32_t subleaf;
    struct cpuid_result bits;
};

static const struct hidden_bits hidden_from_all[] = {
    {CPUID_FEATURES, ANY_SUBLEAF, {.ecx = FEATURES_ECX_VMX | FEATURES_ECX_SMX}},
    {CPUID_FEATURES, ANY_SUBLEAF, {.ecx = FEATURES_ECX_DEBUGGING, .edx = FEATURES_EDX_DEBUG_STORE}},
    {CPUID_FEATURES, ANY_SUBLEAF, {.ecx = FEATURES_ECX_POWER, .edx = FEATURES_EDX_THERMAL}},
    {CPUID_POWER, ANY_SUBLEAF, {.eax = (uint32_t)~POWER_EAX_STEADY_APIC_TIMER, .ebx = ALL_BITS}},
    {CPUID_POWER, ANY_SUBLEAF, {.ecx = (uint32_t)~POWER_ECX_FREQUENCY_COUNTERS, .edx = ALL_BITS}},
    {CPUID_COUNTERS, ANY_SUBLEAF, {ALL_BITS, ALL_BITS, ALL_BITS, ALL_BITS}},
    {CPUID_STRUCTURED_FEATURES, 0, {.ebx = STRUCTURED_EBX_TSC_ADJUST | STRUCTURED_EBX_SGX}},
    {CPUID_STRUCTURED_FEATURES, 0, {.ebx = STRUCTURED_EBX_CACHE_CONTROL | STRUCTURED_EBX_MPX}},
    {CPUID_STRUCTURED_FEATURES, 0, {.ebx = STRUCTURED_EBX_TRACE, .ecx = STRUCTURED_ECX_KEYS}},
    {CPUID_STRUCTURED_FEATURES, 0, {.ecx = STRUCTURED_ECX_USER_WAIT | STRUCTURED_ECX_ENQCMD}},
    {CPUID_STRUCTURED_FEATURES, 0, {.ecx = STRUCTURED_ECX_BUS_LOCK_TRAP}},
    {CPUID_STRUCTURED_FEATURES, 0, {.ecx = STRUCTURED_ECX_SHADOW_STACK}},
    {CPUID_STRUCTURED_FEATURES, 0, {.ecx = STRUCTURED_ECX_SUPERVISOR_KEYS}},
    {CPUID_STRUCTURED_FEATURES, 0, {.edx = STRUCTURED_EDX_USER_INTERRUPTS | STRUCTURED_EDX_AMX}},
    {CPUID_STRUCTURED_FEATURES, 0, {.edx = STRUCTURED_EDX_BRANCH_RECORDS | STRUCTURED_EDX_PCONFIG}},
    {CPUID_STRUCTURED_FEATURES, 0, {.edx = STRUCTURED_EDX_BRANCH_TRACKING}},
    {CPUID_STRUCTURED_FEATURES, 0, {.edx = STRUCTURED_EDX_CORE_CAPABILITIES}},
    {CPUID_STRUCTURED_FEATURES, 1, {.eax = ~STRUCTURED_1_EAX_INSTRUCTIONS, .ebx = ALL_BITS}},
    {CPUID_STRUCTURED_FEATURES, 1, {.edx = ~STRUCTURED_1_EDX_INSTRUCTIONS, .ecx = ALL_BITS}},
    {CPUID_XSAVE, 1, {.eax = XSAVE_EAX_FIRST_USE_FAULTS}},
    {CPUID_XSAVE, 1, {.ecx = ALL_BITS, .edx = ALL_BITS}}, /* supervisor components */
    {CPUID_EXTENDED_FEATURES, ANY_SUBLEAF, {.ecx = EXTENDED_ECX_SVM | EXTENDED_ECX_SKINIT}},
    {CPUID_EXTENDED_FEATURES, ANY_SUBLEAF, {.ecx = EXTENDED_ECX_SAMPLING | EXTENDED_ECX_COUNTERS}},
    {CPUID_EXTENDED_FEATURES, ANY_SUBLEAF, {.ecx = EXTENDED_ECX_TRANSLATION_CACHE}},
    {CPUID_EXTENDED_FEATURES, ANY_SUBLEAF, {.ecx = EXTENDED_ECX_BREAKPOINT_MASKS}},
    {CPUID_EXTENDED_FEATURES, ANY_SUBLEAF, {.edx = EXTENDED_EDX_FAST_FXSAVE}},
    {CPUID_RELIABILITY, ANY_SUBLEAF, {.ebx = RELIABILITY_EBX_DEFERRED_ERRORS}},
    {CPUID_RELIABILITY, ANY_SUBLEAF, {.ebx = RELIABILITY_EBX_SCALABLE_BANKS}},
    {CPUID_CAPACITIES, ANY_SUBLEAF, {.ebx = CAPACITIES_EBX_INVLPGB | CAPACITIES_EBX_MCOMMIT}},
    {CPUID_SVM, ANY_SUBLEAF, {ALL_BITS, ALL_BITS, ALL_BITS, ALL_BITS}},
    {CPUID_SAMPLING, ANY_SUBLEAF, {ALL_BITS, ALL_BITS, ALL_BITS, ALL_BITS}},
    {CPUID_MEMORY_ENCRYPTION, ANY_SUBLEAF, {ALL_BITS, ALL_BITS, ALL_BITS, ALL_BITS}},
    {CPUID_EXTENDED_FEATURES_2, ANY_SUBLEAF, {.eax = EXTENDED_2_EAX_AUTOMATIC_IBRS}},
    {CPUID_PERFORMANCE_MONITORING, ANY_SUBLEAF, {ALL_BITS, ALL_BITS, ALL_BITS, ALL_BITS}},
};

static const struct hidden_bits hidden_from_domains[] = {
    {CPUID_FEATURES, ANY_SUBLEAF, {.ecx = FEATURES_ECX_MONITOR}},
    {CPUID_FEATURES, ANY_SUBLEAF, {.ecx = FEATURES_ECX_X2APIC | FEATURES_ECX_TSC_DEADLINE}},
    {CPUID_FEATURES, ANY_SUBLEAF, {.edx = FEATURES_EDX_APIC | FEATURES_EDX_SYSENTER}},
    {CPUID_FEATURES, ANY_SUBLEAF, {.edx = FEATURES_EDX_MTRR | FEATURES_EDX_PAT}},
    {CPUID_FEATURES, ANY_SUBLEAF, {.edx = FEATURES_EDX_DEBUG_EXTENSIONS}},
    {CPUID_FEATURES, ANY_SUBLEAF, {.edx = FEATURES_EDX_MACHINE_CHECK_BANKS}},
    {CPUID_EXTENDED_FEATURES, ANY_SUBLEAF, {.ecx = EXTENDED_ECX_MONITORX}},
    {CPUID_CAPACITIES, ANY_SUBLEAF, {.ebx = CAPACITIES_EBX_RDPRU | CAPACITIES_EBX_WBNOINVD}},
};

static void hide(struct cpuid_result *result, uint32_t leaf, uint32_t subleaf,
                 const struct hidden_bits *rows, size_t count)
{
    for (const struct hidden_bits *row = rows; row < rows + count; row++) {
        if (row->leaf == leaf && (row->subleaf == ANY_SUBLEAF || row->subleaf == subleaf)) {
            result->eax &= ~row->bits.eax;
            result->ebx &= ~row->bits.ebx;
            result->ecx &= ~row->bits.ecx;
            result->edx &= ~row->bits.edx;
        }
    }
}

static uint32_t with_bit(uint32_t word, uint32_t bit, bool set)
{
    return set ? word | bit : word & ~bit;
}

/* Subleaves from 2 describe one component each. The sizes in EBX follow XCR0, the guest's still. */
static struct cpuid_result xsave_leaf(uint32_t subleaf)
{
    const uint64_t components = extended_state_components();
    struct cpuid_result result = {0};

    if (subleaf < XSAVE_COMPONENT_LIMIT && (components & BIT(subleaf))) {
        result = read_cpuid(CPUID_XSAVE, subleaf);
    }
    if (subleaf == 0) {
        result.eax = (uint32_t)components;
        result.ecx = extended_state_size();
        result.edx = high_half(components);
    }
    return result;
}

/* Two bits follow CR4, and the CPU now has the hypervisor's. */
static struct cpuid_result hardware_leaf(const struct vcpu *vcpu, bool for_os, uint32_t leaf,
                                         uint32_t subleaf)
{
    const uint64_t cr4 = backend->view(vcpu).cr4;
    struct cpuid_result result =
        leaf == CPUID_XSAVE ? xsave_leaf(subleaf) : read_known_cpuid(leaf, subleaf);

    hide(&result, leaf, subleaf, hidden_from_all, COUNT_OF(hidden_from_all));
    if (!for_os) {
        hide(&result, leaf, subleaf, hidden_from_domains, COUNT_OF(hidden_from_domains));
    }
    if (leaf == CPUID_FEATURES) {
        result.ecx = with_bit(result.ecx, FEATURES_ECX_OSXSAVE, cr4 & CR4_OSXSAVE);
        result.ecx |= FEATURES_ECX_HYPERVISOR;
    }
    if (leaf == CPUID_STRUCTURED_FEATURES && subleaf == 0) {
        result.ecx = with_bit(result.ecx, STRUCTURED_ECX_OSPKE, cr4 & CR4_PKE);
    }
    /* Firmware puts devices' registers beyond what Linux can reach. Told so, Linux moves them. */
    if (for_os && leaf == CPUID_CAPACITIES &&
        (result.eax & CAPACITIES_EAX_ADDRESS_BITS) > PHYSICAL_BITS) {
        result.eax = (result.eax & ~CAPACITIES_EAX_ADDRESS_BITS) | PHYSICAL_BITS;
    }
    return result;
}

/* Without interrupt remapping, Linux uses an x2APIC only under a hypervisor that it knows. This is
 * "KVMKVMKVM", with one further leaf, which offers no feature. */
static const struct cpuid_result known_signature = {CPUID_SECOND_SIGNATURE + 1, 0x4B4D564B,
                                                    0x564B4D56, 0x4D};

/* The other leaves of this range read as zero, so Linux finds no hypervisor beneath this one. */
static struct cpuid_result hypervisor_leaf(const struct vcpu *vcpu, bool for_os, uint32_t leaf)
{
    struct cpuid_result result = {0};

    if (leaf == AMPHIBOX_CPUID_SIGNATURE) {
        result.eax = AMPHIBOX_CPUID_EXITS;
        result.ebx = AMPHIBOX_SIGNATURE_EBX;
        result.ecx = AMPHIBOX_SIGNATURE_ECX;
        result.edx = AMPHIBOX_SIGNATURE_EDX;
    } else if (leaf == AMPHIBOX_CPUID_INTERFACE) {
        result.eax = AMPHIBOX_INTERFACE_VERSION;
        result.edx = tsc_kilohertz();
        if (for_os) {
            result.ebx = (uint32_t)frame_of(image_start);
            result.ecx = (uint32_t)frame_of(sink_start);
        } else if (vcpu->is_debug) {
            result.ebx = AMPHIBOX_DOMAIN_IS_DEBUG;
        }
    } else if (leaf == AMPHIBOX_CPUID_PLATFORM) {
        result.eax = iommu_protections() | (boot_options[OPTION_TPM] ? AMPHIBOX_PLATFORM_TPM : 0) |
                     (boot_options[OPTION_CONSOLE_SERIAL] ? AMPHIBOX_PLATFORM_SERIAL : 0) |
                     (boot_options[OPTION_CONSOLE_SCREEN] ? AMPHIBOX_PLATFORM_SCREEN : 0);
    } else if (for_os && leaf == AMPHIBOX_CPUID_EXITS) {
        result.eax = this_cpu()->os_exit_count;
    } else if (for_os && leaf == CPUID_SECOND_SIGNATURE && boot_options[OPTION_X2APIC]) {
        result = known_signature;
    }
    return result;
}

void cpuid_serve(struct vcpu *vcpu, bool for_os)
{
    struct general_registers *registers = &vcpu->registers;
    const uint32_t leaf = (uint32_t)registers->rax;
    const struct cpuid_result result =
        leaf >= AMPHIBOX_CPUID_SIGNATURE && leaf <= CPUID_HYPERVISOR_LAST
            ? hypervisor_leaf(vcpu, for_os, leaf)
            : hardware_leaf(vcpu, for_os, leaf, (uint32_t)registers->rcx);

    registers->rax = result.eax;
    registers->rbx = result.ebx;
    registers->rcx = result.ecx;
    registers->rdx = result.edx;
    backend->complete_instruction(vcpu);
}
