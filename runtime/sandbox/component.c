/* Takes the host's orders. It moves memory itself, and hands calls to the server in ring 3. */
#include "sandbox/component.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "common/component.h"
#include "sandbox/boundary/slots.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/tasks/internal.h"

#define EXCEPTION_PROTECTION 13
#define INSTRUCTION_LIMIT 15
#define OPCODE_ESCAPE 0x0f
#define REX_MASK 0xf0
#define REX 0x40

_Static_assert(AMPHIBOX_VCPU_COUNT *LANE_MESSAGE_LIMIT <= AMPHIBOX_FRAME_SIZE, "they share one");

struct lane {
    struct thread *thread;
    char *message;
    struct marshal_frame frame; /* of the latest order */
    uint64_t sequence;
    uint64_t *outcome; /* where its words go; null unless it was a call or a resumption */
};

/* For the lane that has the lock. */
struct workspace {
    _Alignas(uint64_t) uint8_t request[PAYLOAD_LIMIT];
    _Alignas(uint64_t) uint8_t reply[PAYLOAD_LIMIT];
    uint8_t kept[KEPT_LIMIT];
};

bool is_component;

static struct lane lanes[AMPHIBOX_VCPU_COUNT];
static struct workspace *workspace;
static bool fault_was_privileged;

void component_start(void)
{
    is_component = manifest_next(RECORD_COMPONENT, NULL) != NULL;
    if (!is_component) {
        return;
    }
    char *messages = frame_allocate();

    workspace = runtime_allocate(sizeof *workspace);
    if (messages == NULL || workspace == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    for (unsigned number = 0; number < cpu_count; number++) {
        slot_withhold(LANE_SLOT(number));
        lanes[number].message = messages + number * LANE_MESSAGE_LIMIT;
        lanes[number].frame = (struct marshal_frame){
            .fields = form_fields,
            .request = workspace->request,
            .reply = workspace->reply,
            .kept = workspace->kept,
        };
    }
}

/* The host may leave this vCPU here for as long as it likes. */
static void send_outcome(struct lane *lane, int64_t result)
{
    const struct outcome_header header = {~lane->sequence, result};
    const uint64_t slot = LANE_SLOT(this_cpu->number);
    const size_t size =
        lane->frame.arguments != NULL ? marshal_reply(&lane->frame, (uint64_t)result) : 0;

    memcpy(lane->message, &header, sizeof header);
    memcpy(lane->message + sizeof header, workspace->reply, size);
    signals_park(true);
    runtime_unlock();
    if (hypercall(AMPHIBOX_CALL_REQUEST, slot, physical_address(lane->message),
                  sizeof header + size, LANE_MESSAGE_LIMIT) != AMPHIBOX_OK) {
        finish(ENDING_BAD_ORDER, 0);
    }
    runtime_lock();
    signals_park(false);
    this_cpu->charged_until = clock_now();
}

static enum order_name receive_order(struct lane *lane)
{
    struct marshal_frame *frame = &lane->frame;
    struct order_header header;

    memcpy(&header, lane->message, sizeof header);
    atomic_signal_fence(memory_order_seq_cst);
    if (header.name >= ORDER_COUNT || header.size > PIECE_LIMIT) {
        finish(ENDING_BAD_ORDER, 0);
    }
    lane->sequence = header.sequence;
    lane->outcome = NULL;
    frame->arguments = orders[header.name].arguments;
    frame->returns = orders[header.name].returns;
    memcpy(frame->values, header.values, sizeof frame->values);
    memcpy(frame->request, lane->message + sizeof header, header.size);
    if (unmarshal_request(frame, header.size, header.capacity, (uintptr_t)frame->request,
                          (uintptr_t)frame->reply, (uintptr_t)frame->cells) != MARSHAL_OK) {
        finish(ENDING_BAD_ORDER, 0);
    }
    return (enum order_name)header.name;
}

static int64_t move_memory(enum order_name name, const uint64_t *words)
{
    if (name == ORDER_STORE) {
        return user_write(words[0], (const void *)words[1], words[2]);
    }
    return user_read((void *)words[1], words[0], words[2]) == 0 ? (int64_t)words[2] : -EFAULT;
}

static int64_t hand_over(struct lane *lane, enum order_name name, uint64_t place)
{
    const uint64_t *words = lane->frame.words;
    const size_t size = name == ORDER_CALL ? words[2] : 0;
    struct server_order order;

    lane->outcome = (uint64_t *)words[name == ORDER_CALL ? 3 : 1];
    order.target = words[0];
    memcpy(order.words, (const void *)words[1], size);
    if (user_write(place, &order, sizeof order.target + size) != 0) {
        return -EFAULT;
    }
    return name;
}

/*
 * Any thread may call back, to the host thread that runs its vCPU. But only the lane's own can take
 * a call then: another could be preempted in it, and the outcomes would come out of order.
 */
static int64_t exchange(int64_t result, uint64_t place)
{
    struct lane *lane = &lanes[this_cpu->number];

    if (lane->outcome != NULL &&
        user_read(lane->outcome, place + offsetof(struct server_order, words),
                  OUTCOME_WORDS * sizeof(uint64_t)) != 0) {
        return -EFAULT;
    }
    forward_settle();
    while (!thread_is_recalled()) {
        send_outcome(lane, result);

        const enum order_name name = receive_order(lane);

        if (name == ORDER_STORE || name == ORDER_FETCH) {
            result = move_memory(name, lane->frame.words);
        } else if (name == ORDER_CALL && current_thread() != lane->thread) {
            result = -EDEADLK;
        } else {
            return hand_over(lane, name, place);
        }
    }
    return -EINTR;
}

int64_t component_call(uint32_t number, const uint64_t *argument)
{
    if (!is_component || current_process() != first_process) {
        return -ENOSYS;
    }
    if (number == COMPONENT_EXCHANGE) {
        return exchange((int64_t)argument[0], argument[1]);
    }
    if (number != COMPONENT_JOIN || argument[0] >= cpu_count || lanes[argument[0]].thread != NULL) {
        return -ENOSYS;
    }
    lanes[argument[0]].thread = current_thread();
    signals_park(argument[0] != 0);
    thread_set_affinity(current_thread(), VCPU_BIT(argument[0]));
    return 0;
}

/* APM vol. 3, appendix A. Each list is a string of opcodes. */
static bool is_privileged(const uint8_t *code)
{
    static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3";
    static const char plain[] = "\x6c\x6d\x6e\x6f\xcd\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xf4\xfa\xfb";
    static const char escaped[] = "\x00\x01\x06\x07\x08\x09\x20\x21\x22\x23\x30\x32\x33\x35";

    while ((*code & REX_MASK) == REX || memchr(prefixes, *code, sizeof prefixes - 1) != NULL) {
        code++;
    }
    return *code == OPCODE_ESCAPE ? memchr(escaped, code[1], sizeof escaped - 1) != NULL
                                  : memchr(plain, *code, sizeof plain - 1) != NULL;
}

void component_note_fault(const struct registers *registers)
{
    uint8_t code[INSTRUCTION_LIMIT + 2] = {0};

    fault_was_privileged =
        is_component && registers->vector == EXCEPTION_PROTECTION &&
        current_process() == first_process &&
        space_peek(first_process->space, code, registers->rip, INSTRUCTION_LIMIT) > 0 &&
        is_privileged(code);
}

void component_end_thread(const struct thread *thread)
{
    const struct process *process = thread->process;

    if (!is_component || process != first_process) {
        return;
    }
    if (process->is_ending) {
        const bool is_fault = process->ending == ENDING_SIGNAL && process->code == SIGSEGV;

        sandbox_end(is_fault && fault_was_privileged ? ENDING_PRIVILEGED : process->ending,
                    process->code);
    }
    for (const struct lane *lane = lanes; lane < lanes + cpu_count; lane++) {
        if (lane->thread == thread) {
            sandbox_end(ENDING_EXIT, 0);
        }
    }
}
