#include "linux-side/kvm/vcpu.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../hypervisor-glue/signature.h"
#include "../hypervisor-glue/x86.h"

#define LEAF_LIMIT 256
#define OWN_LEAF_COUNT 3
#define LEAF_RANGE_MASK 0xF0000000U
#define CPUID_COUNTERS 0xA
#define FEATURES_ECX_MONITOR BIT(3)
#define FEATURES_ECX_TSC_DEADLINE BIT(24)

#define CODE_SELECTOR 0x08
#define DATA_SELECTOR 0x10
#define TYPE_CODE 0xB
#define TYPE_DATA 0x3

/* A struct kvm_cpuid2, with its room. */
struct leaves {
    uint32_t count, padding;
    struct kvm_cpuid_entry2 entries[LEAF_LIMIT + OWN_LEAF_COUNT];
};

/* A guest that is not shown nesting, counters or KVM's own interfaces reaches less of KVM. */
static bool keep_leaf(struct kvm_cpuid_entry2 *leaf)
{
    if (leaf->function == CPUID_FEATURES) {
        leaf->ecx &= ~(FEATURES_ECX_VMX | FEATURES_ECX_X2APIC | FEATURES_ECX_MONITOR |
                       FEATURES_ECX_TSC_DEADLINE);
        leaf->ecx |= FEATURES_ECX_HYPERVISOR;
    }
    if (leaf->function == CPUID_EXTENDED_FEATURES) {
        leaf->ecx &= ~EXTENDED_ECX_SVM;
    }
    return leaf->function != CPUID_COUNTERS && leaf->function != CPUID_SVM &&
           (leaf->function & LEAF_RANGE_MASK) != AMPHIBOX_CPUID_SIGNATURE;
}

/*
 * A guest sets XCR0 itself. But QEMU's SVM does not intercept XSETBV, so KVM would put back its
 * first value on each entry, and XSAVE would then leave out the vector registers.
 */
static bool enable_components(int vcpu, const struct leaves *leaves)
{
    struct kvm_xcrs registers = {.nr_xcrs = 1};

    for (size_t index = 0; index < leaves->count; index++) {
        if (leaves->entries[index].function == CPUID_XSAVE && leaves->entries[index].index == 0) {
            registers.xcrs[0].value = leaves->entries[index].eax;
        }
    }
    return registers.xcrs[0].value == 0 || ioctl(vcpu, KVM_SET_XCRS, &registers) == 0;
}

static bool set_leaves(int vcpu, struct vcpu_order order)
{
    struct leaves leaves = {.count = LEAF_LIMIT};
    struct kvm_cpuid_entry2 *next = leaves.entries;
    const int kilohertz = ioctl(vcpu, KVM_GET_TSC_KHZ, 0);

    if (kilohertz < 0 || ioctl(order.system, KVM_GET_SUPPORTED_CPUID, &leaves) != 0) {
        return false;
    }
    for (size_t index = 0; index < leaves.count; index++) {
        *next = leaves.entries[index];
        next += keep_leaf(next);
    }
    *next++ = (struct kvm_cpuid_entry2){.function = AMPHIBOX_CPUID_SIGNATURE,
                                        .eax = AMPHIBOX_CPUID_PLATFORM,
                                        .ebx = AMPHIBOX_SIGNATURE_EBX,
                                        .ecx = AMPHIBOX_SIGNATURE_ECX};
    *next++ = (struct kvm_cpuid_entry2){.function = AMPHIBOX_CPUID_INTERFACE,
                                        .eax = AMPHIBOX_INTERFACE_VERSION,
                                        .ebx = order.is_debug ? AMPHIBOX_DOMAIN_IS_DEBUG : 0,
                                        .edx = (uint32_t)kilohertz};
    *next++ = (struct kvm_cpuid_entry2){.function = AMPHIBOX_CPUID_PLATFORM,
                                        .eax = AMPHIBOX_PLATFORM_KVM};
    leaves.count = (uint32_t)(next - leaves.entries);

    struct kvm_enable_cap strictness = {.cap = KVM_CAP_ENFORCE_PV_FEATURE_CPUID, .args = {1}};

    return ioctl(vcpu, KVM_SET_CPUID2, &leaves) == 0 && enable_components(vcpu, &leaves) &&
           ioctl(vcpu, KVM_ENABLE_CAP, &strictness) == 0;
}

static struct kvm_segment flat_segment(uint16_t selector, uint8_t type)
{
    return (struct kvm_segment){.limit = UINT32_MAX,
                                .selector = selector,
                                .type = type,
                                .present = 1,
                                .db = 1,
                                .s = 1,
                                .g = 1};
}

static bool set_registers(int vcpu, struct vcpu_order order)
{
    struct kvm_regs general = {.rip = order.entry, .rbx = order.number, .rflags = RFLAGS_FIXED};
    struct kvm_sregs special;

    if (ioctl(vcpu, KVM_GET_SREGS, &special) != 0) {
        return false;
    }
    special.cs = flat_segment(CODE_SELECTOR, TYPE_CODE);
    special.ss = flat_segment(DATA_SELECTOR, TYPE_DATA);
    special.ds = special.es = special.fs = special.gs = special.ss;
    special.gdt = special.idt = (struct kvm_dtable){0};
    special.cr0 = CR0_PE | CR0_ET;
    return ioctl(vcpu, KVM_SET_SREGS, &special) == 0 && ioctl(vcpu, KVM_SET_REGS, &general) == 0;
}

/* The guest's TSC is this process's, so a deadline means the same on both sides. */
static bool set_clock(int vcpu, struct vcpu_order order)
{
    const uint64_t offset = 0;
    const struct kvm_device_attr attribute = {
        .group = KVM_VCPU_TSC_CTRL, .attr = KVM_VCPU_TSC_OFFSET, .addr = (uintptr_t)&offset};
    const struct {
        uint32_t count, padding;
        struct kvm_msr_entry entry;
    } number = {.count = 1, .entry = {.index = MSR_TSC_AUX, .data = order.number}};

    errno = ENOTSUP;
    return ioctl(vcpu, KVM_SET_MSRS, &number) == 1 &&
           ioctl(vcpu, KVM_SET_DEVICE_ATTR, &attribute) == 0;
}

int kvm_vcpu_create(struct vcpu_handle *vcpu, struct vcpu_order order)
{
    const int size = ioctl(order.system, KVM_GET_VCPU_MMAP_SIZE, 0);
    const int descriptor = size < 0 ? -1 : ioctl(order.machine, KVM_CREATE_VCPU, order.number);
    void *shared = MAP_FAILED;

    if (descriptor < 0) {
        return errno;
    }
    if (set_leaves(descriptor, order) && set_registers(descriptor, order) &&
        set_clock(descriptor, order)) {
        shared = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    }
    if (shared == MAP_FAILED) {
        const int error = errno;

        close(descriptor);
        return error;
    }
    *vcpu = (struct vcpu_handle){shared, (size_t)size, descriptor};
    return 0;
}

void kvm_vcpu_destroy(struct vcpu_handle *vcpu)
{
    if (vcpu->shared != NULL) {
        munmap(vcpu->shared, vcpu->shared_size);
        close(vcpu->descriptor);
        vcpu->shared = NULL;
    }
}
