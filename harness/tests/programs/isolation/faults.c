/*
 * Turns the hypervisor into one whose guards a test can switch off, to show that the isolation
 * tests notice. The linker's --wrap sends the calls here. Only amphibox-faulty.elf has this file.
 */
#include <bearssl/bearssl_hash.h>

#include "apic.h"
#include "backend.h"
#include "boot/acpi.h"
#include "cpus.h"
#include "guards/guards.h"
#include "hypercalls.h"
#include "memory.h"
#include "svm/svm.h"
#include "vmx/vmx.h"

#define CALL_SET_FAULT 1000         /* (fault) */
#define CALL_READ_DIGEST 1001       /* (word): of the measurement that changed last */
#define CALL_READ_CR0 1010          /* (): the hypervisor's own */
#define CALL_KEEP_KEY 1020          /* (word): stores its complement as a SECRET */
#define CALL_READ_WRITTEN_BACK 1021 /* (): the last frame that left the caches */
#define CALL_COUNT_INVD 1022        /* (): how often INVD has left a guest */

#define GUARD_LIMIT 128
#define SPARE_RESET_PORT 0xCE0
#define RESPONSE_SIZE_END 6
#define SHORT_RESPONSE_SIZE 20

enum fault {
    FAULT_NONE,
    FAULT_NO_SCRUB,
    FAULT_SHARED_REGISTERS,
    FAULT_OPEN_PORTS,
    FAULT_NO_PREEMPTION,
    FAULT_SHARED_CACHING,
    FAULT_BAD_STATE,
    FAULT_BAD_CONTROLS,
    FAULT_OPEN_INVD, /* under SVM; VMX has no such switch */
    FAULT_OPEN_GUARDS = 20,
    FAULT_NO_DEVICE_FLUSH = 30,
    FAULT_LIBRARY_REGISTERS = 50,
    FAULT_SHORT_RESPONSE,
};

struct guard {
    uint64_t start;
    uint64_t length;
    access_handler *handler;
    bool is_port;
};

static struct guard guards[GUARD_LIMIT];
static size_t guard_count;
SECRET static volatile uint64_t key;
static uint64_t written_back;
static uint64_t invd_count;
static uint64_t fault;
static const struct backend *real_backend;
static struct backend faulty_backend;
static uint64_t digest[br_sha256_SIZE / sizeof(uint64_t)];

uint64_t __real_monitor_boot(uint64_t tables, uint64_t nested_format, uint64_t dma_format,
                             uint64_t channels, uint64_t first, uint64_t end, uint64_t regions);
uint64_t __real_monitor_hypercall(uint64_t cpu, uint64_t privilege, uint64_t now, uint64_t number,
                                  uint64_t first, uint64_t second, uint64_t third, uint64_t fourth);
void __real_backend_start(void);
struct acpi_fadt __real_acpi_fadt(void);
bool __real_msr_serve(struct vcpu *vcpu, bool for_os, bool write);
void __real_guard_ports(uint16_t first, uint16_t count, access_handler *handler);
void __real_guard_registers(uint64_t start, uint64_t length, access_handler *handler);
_Noreturn void __real_scrub_and_call(void (*ending)(void));
void __real_write_back(const void *start, size_t length);
void __real_effect_zero(uint64_t frame);
void __real_iommu_flush(void);
void __real_library_leave(void);
size_t __real_device_receive(uint8_t *response);
void __real_extended_state_load(const struct extended_state *state);
void __real_hypercall_yield(struct cpu *cpu, uint64_t code, uint64_t detail);
void __real_br_sha224_update(br_sha256_context *context, const void *bytes, size_t length);

/* This fault is always on: the frame with the hypervisor's code is left to the OS. */
uint64_t __wrap_monitor_boot(uint64_t tables, uint64_t nested_format, uint64_t dma_format,
                             uint64_t channels, uint64_t first, uint64_t end, uint64_t regions)
{
    return __real_monitor_boot(tables, nested_format, dma_format, channels, first + 1, end,
                               regions);
}

uint64_t __wrap_monitor_hypercall(uint64_t cpu, uint64_t privilege, uint64_t now, uint64_t number,
                                  uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
{
    if (number == CALL_SET_FAULT) {
        fault = first;
        if (real_backend == &vmx_backend) {
            vmcs_set_bits(VMCS_CR0_MASK, CR0_CD, fault != FAULT_SHARED_CACHING);
        } else {
            set_intercept(vmcb_of(&this_cpu()->os), SVM_EXIT_INVD, fault != FAULT_OPEN_INVD);
        }
        return AMPHIBOX_OK;
    }
    if (number == CALL_READ_CR0) {
        return read_cr0();
    }
    if (number == CALL_KEEP_KEY) {
        key = ~first;
        return AMPHIBOX_OK;
    }
    if (number == CALL_READ_WRITTEN_BACK) {
        return written_back;
    }
    if (number == CALL_COUNT_INVD) {
        return invd_count;
    }
    if (number == CALL_READ_DIGEST) {
        return digest[first % COUNT_OF(digest)];
    }
    return __real_monitor_hypercall(cpu, privilege, now, number, first, second, third, fourth);
}

void __wrap_effect_zero(uint64_t frame)
{
    if (fault != FAULT_NO_SCRUB) {
        __real_effect_zero(frame);
    }
}

void __wrap_iommu_flush(void)
{
    if (fault != FAULT_NO_DEVICE_FLUSH) {
        __real_iommu_flush();
    }
}

static bool spoils(const struct vcpu *vcpu, enum fault kind)
{
    return fault == kind && vcpu->space != AMPHIBOX_SPACE_OS;
}

static void load_svm(struct vcpu *vcpu)
{
    struct vmcb *vmcb = vmcb_of(vcpu);

    if (fault != FAULT_SHARED_REGISTERS) {
        real_backend->load(vcpu);
    }
    if (spoils(vcpu, FAULT_OPEN_PORTS)) {
        set_intercept(vmcb, SVM_EXIT_IOIO, false);
    }
    if (spoils(vcpu, FAULT_BAD_STATE)) {
        vmcb->cr0 |= CR0_NW;
    }
    if (spoils(vcpu, FAULT_BAD_CONTROLS)) {
        set_intercept(vmcb, SVM_EXIT_VMRUN, false);
    }
}

static void load_vmx(struct vcpu *vcpu)
{
    static const uint32_t msrs[] = {MSR_STAR, MSR_LSTAR, MSR_CSTAR, MSR_SFMASK, MSR_KERNEL_GS_BASE};

    if (fault == FAULT_SHARED_REGISTERS) {
        for (size_t index = 0; index < COUNT_OF(msrs); index++) {
            state_of(vcpu)->msrs[index] = read_msr(msrs[index]);
        }
    }
    real_backend->load(vcpu);
    if (spoils(vcpu, FAULT_OPEN_PORTS)) {
        vmcs_set_bits(VMCS_PRIMARY_CONTROLS, PRIMARY_ALL_PORTS, false);
    }
    if (spoils(vcpu, FAULT_BAD_STATE)) {
        vmcs_set_bits(VMCS_RFLAGS, RFLAGS_FIXED, false);
    }
    if (spoils(vcpu, FAULT_BAD_CONTROLS)) {
        vmcs_write(VMCS_VPID, 0);
    }
}

static enum exit_kind run_and_count(struct cpu *cpu, bool flushes)
{
    const enum exit_kind kind = real_backend->run(cpu, flushes);

    invd_count += kind == EXIT_INVALIDATE_CACHE;
    return kind;
}

void __wrap_backend_start(void)
{
    __real_backend_start();
    real_backend = backend;
    faulty_backend = *backend;
    faulty_backend.load = backend == &vmx_backend ? load_vmx : load_svm;
    faulty_backend.run = run_and_count;
    backend = &faulty_backend;
}

void __wrap_extended_state_load(const struct extended_state *state)
{
    if (fault != FAULT_SHARED_REGISTERS) {
        __real_extended_state_load(state);
    }
}

void __wrap_library_leave(void)
{
    if (fault != FAULT_LIBRARY_REGISTERS) {
        __real_library_leave();
    }
}

/* The TPM's response reports success, and by its own header ends amid its parameters. */
size_t __wrap_device_receive(uint8_t *response)
{
    const size_t size = __real_device_receive(response);

    if (fault == FAULT_SHORT_RESPONSE) {
        response[RESPONSE_SIZE_END - 2] = 0;
        response[RESPONSE_SIZE_END - 1] = SHORT_RESPONSE_SIZE;
    }
    return size;
}

void __wrap_hypercall_yield(struct cpu *cpu, uint64_t code, uint64_t detail)
{
    if (fault != FAULT_NO_PREEMPTION || code != AMPHIBOX_YIELD_INTERRUPTED) {
        __real_hypercall_yield(cpu, code, detail);
    }
}

void __wrap_scrub_and_call(void (*ending)(void))
{
    if (fault == FAULT_NO_SCRUB) {
        ending();
    }
    __real_scrub_and_call(ending);
}

static void serve_guard(struct cpu *cpu, struct access *access)
{
    const struct guard *guard = guards;

    while (guard->is_port != access->is_port || access->address - guard->start >= guard->length) {
        guard++;
    }
    if (fault == FAULT_OPEN_GUARDS) {
        access_perform(access);
    } else if (guard->handler != NULL) {
        guard->handler(cpu, access);
    }
}

void __wrap_guard_ports(uint16_t first, uint16_t count, access_handler *handler)
{
    guards[guard_count++] = (struct guard){first, count, handler, true};
    __real_guard_ports(first, count, serve_guard);
}

/* The APIC keeps its guard, as Linux uses it meanwhile. */
void __wrap_guard_registers(uint64_t start, uint64_t length, access_handler *handler)
{
    guards[guard_count++] = (struct guard){start, length, handler, false};
    __real_guard_registers(start, length, handler == apic_serve_access ? handler : serve_guard);
}

bool __wrap_msr_serve(struct vcpu *vcpu, bool for_os, bool write)
{
    const struct general_registers *registers = &vcpu->registers;

    if (fault != FAULT_OPEN_GUARDS || !write ||
        (registers->rcx >= MSR_X2APIC_FIRST && registers->rcx <= MSR_X2APIC_LAST)) {
        return __real_msr_serve(vcpu, for_os, write);
    }
    write_msr((uint32_t)registers->rcx,
              join_halves((uint32_t)registers->rdx, (uint32_t)registers->rax));
    backend->complete_instruction(vcpu);
    return true;
}

/* Not a fault: the emulators' reset register is port 0xCF9, which has a guard of its own. */
struct acpi_fadt __wrap_acpi_fadt(void)
{
    struct acpi_fadt fadt = __real_acpi_fadt();

    fadt.reset_address = SPARE_RESET_PORT;
    return fadt;
}

/* Not a fault: no emulator has a cache in which to look. */
void __wrap_write_back(const void *start, size_t length)
{
    if (length == AMPHIBOX_FRAME_SIZE) {
        written_back = physical_address(start) / AMPHIBOX_FRAME_SIZE;
    }
    __real_write_back(start, length);
}

/* Not a fault: no hypercall shows a measurement. BearSSL's SHA-256 shares this function's name. */
void __wrap_br_sha224_update(br_sha256_context *context, const void *bytes, size_t length)
{
    __real_br_sha224_update(context, bytes, length);
    br_sha256_out(context, digest);
}
