/*
 * Runs a vCPU on KVM, and turns its exits into calls of the monitor, as the glue does.
 *
 * KVM keeps Linux's interrupts to itself, so a timer stands in for Linux's tick. Its signal is
 * blocked except within KVM_RUN, so it needs no handler and cuts no other call short.
 */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "../hypervisor-glue/signature.h"
#include "../hypervisor-glue/x86.h"
#include "driver/amphibox_hints.h"
#include "driver/amphibox_totals.h"
#include "linux-side/kvm/internal.h"

#define TICK_SIGNAL (SIGRTMAX - 1)
#define TICK_NANOSECONDS 4000000
#define CR4_GLOBAL_PAGES BIT(7)

/* Besides the codes of a yield. */
#define STEP_GOES_ON 0
#define STEP_CALLS UINT64_MAX

static uint64_t busy_cpus = BIT(OS_CPU);

static sigset_t only_ticks(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, TICK_SIGNAL);
    return set;
}

static void drop_ticks(void)
{
    const sigset_t set = only_ticks();

    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0) {
    }
}

int vcpu_prepare(struct vcpu *vcpu)
{
    const struct __attribute__((packed)) {
        uint32_t size;
        uint64_t blocked;
    } mask = {sizeof mask.blocked, ~BIT(TICK_SIGNAL - 1)};

    vcpu->handle.shared->kvm_valid_regs = KVM_SYNC_X86_REGS;
    return ioctl(vcpu->handle.descriptor, KVM_SET_SIGNAL_MASK, &mask) == 0 ? 0 : errno;
}

int kvm_domain_attach(struct kvm_domain *domain, unsigned vcpu)
{
    const struct timespec period = {.tv_nsec = TICK_NANOSECONDS};
    const sigset_t set = only_ticks();
    struct vcpu *attached = &domain->vcpus[vcpu];
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    sigset_t former;

    attached->thread = gettid();
    event._sigev_un._tid = attached->thread;
    if (timer_create(CLOCK_MONOTONIC, &event, &attached->ticks) != 0) {
        return errno;
    }
    pthread_sigmask(SIG_BLOCK, &set, &former);
    attached->had_ticks_blocked = sigismember(&former, TICK_SIGNAL);
    timer_settime(attached->ticks, 0, &(struct itimerspec){period, period}, NULL);
    return 0;
}

/* A kick is sent under the lock, which its vCPU then takes in order to leave. So none is late. */
void kvm_domain_detach(struct kvm_domain *domain, unsigned vcpu)
{
    const sigset_t set = only_ticks();

    timer_delete(domain->vcpus[vcpu].ticks);
    drop_ticks();
    if (!domain->vcpus[vcpu].had_ticks_blocked) {
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    }
}

void vcpu_kick(const struct vcpu *vcpu)
{
    if (atomic_load(&vcpu->is_inside)) {
        tgkill(getpid(), vcpu->thread, TICK_SIGNAL);
    }
}

/* KVM has no request for this, but it drops a vCPU's translations when its CR4 is changed. */
static bool flush(int descriptor)
{
    struct kvm_sregs special;

    if (ioctl(descriptor, KVM_GET_SREGS, &special) != 0) {
        return false;
    }
    struct kvm_sregs changed = special;

    changed.cr4 ^= CR4_GLOBAL_PAGES;
    return ioctl(descriptor, KVM_SET_SREGS, &changed) == 0 &&
           ioctl(descriptor, KVM_SET_SREGS, &special) == 0;
}

/* Gives 0 or an error number. */
static int enter(struct vcpu *vcpu)
{
    const struct kvm_interrupt timer = {AMPHIBOX_TIMER_VECTOR};
    const int descriptor = vcpu->handle.descriptor;
    struct kvm_run *shared = vcpu->handle.shared;

    if (atomic_exchange(&vcpu->must_flush, false) && !flush(descriptor)) {
        return errno;
    }
    if (vcpu->timer_is_due && shared->ready_for_interrupt_injection) {
        vcpu->timer_is_due = ioctl(descriptor, KVM_INTERRUPT, &timer) != 0;
    }
    shared->request_interrupt_window = vcpu->timer_is_due;
    return ioctl(descriptor, KVM_RUN, 0) == 0 ? 0 : errno;
}

static uint64_t classify(struct vcpu *vcpu)
{
    const struct kvm_run *shared = vcpu->handle.shared;

    switch (shared->exit_reason) {
    case KVM_EXIT_IO:
        return shared->io.port == AMPHIBOX_HYPERCALL_PORT &&
                       shared->io.direction == KVM_EXIT_IO_OUT && shared->io.count == 1
                   ? STEP_CALLS
                   : AMPHIBOX_YIELD_FORBIDDEN;
    case KVM_EXIT_IRQ_WINDOW_OPEN:
    case KVM_EXIT_SET_TPR:
        return STEP_GOES_ON;
    case KVM_EXIT_HLT:
        return vcpu->timer_is_due && shared->if_flag ? STEP_GOES_ON : AMPHIBOX_YIELD_HALTED;
    case KVM_EXIT_MMIO:
    case KVM_EXIT_INTERNAL_ERROR: /* code outside every slot, or an access that KVM cannot decode */
        return AMPHIBOX_YIELD_BAD_ACCESS;
    case KVM_EXIT_SHUTDOWN:
    case KVM_EXIT_FAIL_ENTRY:
        return AMPHIBOX_YIELD_SHUTDOWN;
    default:
        return AMPHIBOX_YIELD_FORBIDDEN;
    }
}

/* Another entry would complete a refused access, so there is none. */
static uint64_t step(struct vcpu *vcpu)
{
    if (vcpu->ending != 0) {
        return vcpu->ending;
    }
    atomic_store(&vcpu->is_inside, true);

    const int error = enter(vcpu);

    atomic_store(&vcpu->is_inside, false);
    if (error == EINTR) {
        drop_ticks();
        return AMPHIBOX_YIELD_INTERRUPTED;
    }
    const uint64_t code = error == 0 ? classify(vcpu) : AMPHIBOX_YIELD_SHUTDOWN;

    if (code != STEP_GOES_ON && code != STEP_CALLS && code != AMPHIBOX_YIELD_HALTED) {
        vcpu->ending = code;
    }
    return code;
}

/* It has the lock but while the vCPU runs. */
static void stay(uint64_t cpu, struct vcpu *vcpu, struct amphibox_run *run)
{
    struct kvm_run *shared = vcpu->handle.shared;
    struct kvm_regs *registers = &shared->s.regs.regs;

    for (run->reason = 0; run->reason == 0;) {
        monitor_unlock();

        const uint64_t code = step(vcpu);

        monitor_lock();
        if (code == STEP_CALLS) {
            const struct hypercall made = {
                registers->rax, {registers->rdi, registers->rsi, registers->rdx, registers->rcx}};

            registers->rax = monitor_call(cpu, made, run);
            shared->kvm_dirty_regs = KVM_SYNC_X86_REGS;
        } else if (code != STEP_GOES_ON) {
            monitor_call(cpu, (struct hypercall){AMPHIBOX_CALL_YIELD, {code}}, run);
        }
    }
}

static int visit(struct kvm_domain *domain, struct amphibox_run *run)
{
    if (busy_cpus == UINT64_MAX) {
        return EINTR;
    }
    const uint64_t cpu = (uint64_t)__builtin_ctzll(~busy_cpus);
    const struct hypercall entry = {AMPHIBOX_CALL_RUN,
                                    {domain->number, run->vcpu,
                                     domain_buffer_address(domain, run->vcpu),
                                     AMPHIBOX_BUFFER_SIZE}};
    int error = domain->failure;

    if (error == 0 && (run->flags & AMPHIBOX_RUN_REPLY) != 0) {
        error = domain_reply(domain, run->vcpu,
                             (struct amphibox_reply){run->reply_slot, run->reply_length});
        run->flags &= error == 0 ? ~AMPHIBOX_RUN_REPLY : UINT32_MAX;
    }
    if (error == 0 && (error = error_of(monitor_call(cpu, entry, run))) == 0) {
        busy_cpus |= BIT(cpu);
        stay(cpu, &domain->vcpus[run->vcpu], run);
        busy_cpus &= ~BIT(cpu);
        amphibox_count_exit(run, domain->frame_count);
    }
    return error;
}

/* True if the exit needs nothing from the caller. */
static bool settle(struct kvm_domain *domain, struct amphibox_run *run)
{
    const uint64_t code = run->reason == AMPHIBOX_EXIT_YIELDED ? run->first : 0;

    if (run->reason == AMPHIBOX_EXIT_RELEASED) {
        domain_drop_frame(domain, run->first);
        return true;
    }
    if (code == AMPHIBOX_YIELD_NEED_FRAME) {
        run->third = (uint64_t)domain_grant(domain, run->second);
        return run->third == 0;
    }
    for (unsigned number = 0; code == AMPHIBOX_HINT_KICK && number < AMPHIBOX_VCPU_COUNT;
         number++) {
        if ((run->second & BIT(number)) != 0) {
            vcpu_kick(&domain->vcpus[number]);
        }
    }
    return code == AMPHIBOX_HINT_KICK || code == AMPHIBOX_YIELD_INTERRUPTED;
}

int domain_run(struct kvm_domain *domain, struct amphibox_run *run)
{
    int error = domain->is_created && run->vcpu < AMPHIBOX_VCPU_COUNT ? 0 : EINVAL;

    monitor_lock();
    while (error == 0 && (error = visit(domain, run)) == 0 && settle(domain, run)) {
        error = (run->flags & AMPHIBOX_RUN_ONCE) != 0 ? EINTR : 0;
    }
    monitor_unlock();
    return error;
}
