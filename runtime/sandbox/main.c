/* Start-up, and what to do each time the program enters the runtime. */
#include <errno.h>

#include "common/path.h"
#include "sandbox/attestation.h"
#include "sandbox/component.h"
#include "sandbox/debug.h"
#include "sandbox/files.h"
#include "sandbox/forward.h"
#include "sandbox/handlers.h"
#include "sandbox/host_processes.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/routing.h"
#include "sandbox/secure_folders.h"
#include "sandbox/tasks/turns.h"

/* APM vol. 2, 8.4.2. */
#define FAULT_ON_WRITE 0x2
#define FAULT_ON_FETCH 0x10

extern const char image_end[];

static const struct manifest *manifest;

bool jit_allowed;

const char *manifest_next(enum record_kind kind, const char *previous)
{
    return records_next(manifest->records, manifest->records_size, kind, previous);
}

struct registers *runtime_main(void)
{
    cpu_start();
    clock_start();
    paging_start();
    manifest = direct_pointer(page_ceiling((uintptr_t)image_end - RUNTIME_BASE));
    if (!manifest_is_valid(manifest, physical_address(manifest))) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    debug_start();

    /* gdb expects every thread to stand still when one does. */
    cpus_start(manifest_next(RECORD_GDB, NULL) != NULL ? 1 : (unsigned)manifest->vcpu_count);

    const void *program = direct_pointer(manifest->program_address);

    pages_start(manifest->program_address + manifest->program_size, manifest->frame_limit);
    component_start();
    routing_start(manifest);
    secure_folders_find();
    tasks_start();
    identity_start();
    current_process()->descriptors = descriptors_start();
    current_process()->folder = folder_start();
    if (attestation_start()) {
        secure_folders_attest();
    }
    jit_allowed = manifest_next(RECORD_ALLOW_JIT, NULL) != NULL;

    struct node *first_file = view_start(program, manifest->program_size);

    host_processes_provide();
    secure_folders_start();
    routing_open_streams();
    execute_first(first_file);
    handlers_start();

    struct registers *registers = program_registers();

    prepare_return(NO_CALL);
    return registers;
}

void further_cpu_main(void)
{
    runtime_lock();
    cpu_start();
}

static inline int64_t dispatch(uint32_t number, const uint64_t *argument)
{
    if (number >= FIRST_SERVICE) {
        return component_call(number, argument);
    }
    const struct row *row = &rows[number];

    call_counts[number]++;
    if (row->handler != NULL) {
        return row->handler(argument);
    }
    if (row->forwarded) {
        return forward_as_made(number, argument, row->result);
    }
    return row->result != 0 ? row->result : -ENOSYS;
}

static int64_t system_call(uint32_t number, const struct registers *registers)
{
    const uint64_t argument[ARGUMENT_COUNT] = {registers->rdi, registers->rsi, registers->rdx,
                                               registers->r10, registers->r8,  registers->r9};

    if (!is_observed) {
        return dispatch(number, argument);
    }
    debug_call(number, argument);

    int64_t result = dispatch(number, argument);

    debug_return(number, argument, result);
    return result;
}

static void page_fault(const struct registers *registers)
{
    uint64_t address;
    int access = PROT_READ;

    __asm__ volatile("mov %%cr2, %0" : "=r"(address));
    if ((registers->error & FAULT_ON_WRITE) != 0) {
        access = PROT_WRITE;
    } else if ((registers->error & FAULT_ON_FETCH) != 0) {
        access = PROT_EXEC;
    }
    memory_fault(address, access);
}

static void exception(const struct registers *registers)
{
    component_note_fault(registers);
    switch (registers->vector) {
    case EXCEPTION_PAGE_FAULT:
        page_fault(registers);
        break;
    case EXCEPTION_DIVIDE:
        signal_fault(SIGFPE, FPE_INTDIV, registers->rip);
        break;
    case EXCEPTION_X87:
    case EXCEPTION_SIMD:
        signal_fault(SIGFPE, FPE_FLTUNK, registers->rip);
        break;
    case EXCEPTION_DEBUG:
        signal_fault(SIGTRAP, TRAP_TRACE, registers->rip);
        break;
    case EXCEPTION_BREAKPOINT:
        signal_fault(SIGTRAP, SI_KERNEL, 0);
        break;
    case EXCEPTION_INVALID_OPCODE:
        signal_fault(SIGILL, ILL_ILLOPN, registers->rip);
        break;
    case EXCEPTION_NOT_PRESENT:
    case EXCEPTION_STACK:
    case EXCEPTION_ALIGNMENT:
        signal_fault(SIGBUS, SI_KERNEL, 0);
        break;
    default:
        signal_fault(SIGSEGV, SI_KERNEL, 0);
    }
}

int64_t call_persist(int64_t result)
{
    if (result != -EINTR) {
        return result;
    }
    program_registers()->rip -= SYSCALL_INSTRUCTION_SIZE;
    return (int64_t)program_registers()->rax;
}

static inline bool is_undisturbed(void)
{
    return !thread_is_recalled() && signals_are_quiet(&current_thread()->signals);
}

static __attribute__((cold, noinline)) void attend_to_thread(struct registers *registers,
                                                             int64_t interrupted_call)
{
    do {
        debug_hold();
        thread_obey_recall();
        signals_deliver(registers, interrupted_call);
        interrupted_call = NO_CALL;
    } while (thread_is_recalled() || debug_pause());
}

static inline __attribute__((always_inline)) void leave(struct registers *registers,
                                                        int64_t interrupted_call, uint64_t duty)
{
    if (interrupted_call != NO_CALL || is_observed || !is_undisturbed()) {
        attend_to_thread(registers, interrupted_call);
        duty = next_duty();
    }

    /* A signal can name any address, and IRET to one that is not canonical faults in ring 0. */
    if (registers->rip > USER_END) {
        process_end(ENDING_SIGNAL, SIGSEGV);
    }
    scheduler_leave(duty);
}

void prepare_return(int64_t interrupted_call)
{
    leave(program_registers(), interrupted_call, next_duty());
}

void handle_system_call(struct registers *registers)
{
    int64_t interrupted_call = NO_CALL;

    scheduler_enter();
    if (is_observed) {
        debug_takes_trap(registers);
    }
    if (cpu_count > 1 && signal_is_ready()) {
        /* Another vCPU has sent it. It goes first, or a fork could escape a kill of its group. */
        registers->rip -= SYSCALL_INSTRUCTION_SIZE;
    } else {
        uint32_t number = (uint32_t)registers->rax;
        int64_t result = system_call(number, registers);

        registers->rax = (uint64_t)result;
        interrupted_call = result == -EINTR ? (int64_t)number : NO_CALL;
    }
    leave(registers, interrupted_call, scheduler_preempt());
}

void handle_event(struct registers *registers)
{
    if (registers->cs != SELECTOR_PROGRAM_CODE) {
        finish(ENDING_RUNTIME_FAULT, registers->vector);
    }
    scheduler_enter();

    bool is_for_gdb = is_observed && debug_takes_trap(registers);

    if (registers->vector == AMPHIBOX_TIMER_VECTOR) {
        cpu_timer_fired();
    } else if (!is_for_gdb) {
        exception(registers);
    }
    scheduler_preempt();
    prepare_return(NO_CALL);
}
