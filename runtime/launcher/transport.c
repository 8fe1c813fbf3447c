/*
 * Runs each vCPU in a thread, and carries requests and their replies, knowing nothing of what they
 * say. A request is checked and made, or given to a worker, within one turn. So however a hostile
 * runtime races its vCPUs, their requests take effect one after another.
 */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "driver/amphibox_hints.h"
#include "driver/amphibox_ioctl.h"
#include "hypercalls.h"
#include "launcher/serve.h"

_Static_assert(MESSAGE_LIMIT <= AMPHIBOX_BUFFER_SIZE, "a message fits in the call buffer");

struct slot {
    uint64_t sequence;
    struct call *call; /* made when the slot is first used, and then kept */
};

struct vcpu {
    struct amphibox_run run;
    char *buffer;
    atomic_bool has_thread;
};

static struct slot slots[AMPHIBOX_SLOT_COUNT];
static struct vcpu vcpus[AMPHIBOX_VCPU_COUNT];
static unsigned vcpu_count;
static int device;

void require_of_request(bool condition, const char *fault)
{
    if (!condition) {
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: malformed request: %s", fault);
    }
}

static size_t write_reply(char *buffer, const struct slot *slot, uint64_t signals)
{
    struct reply_header header = {.answers = ~slot->sequence, .signals = signals};

    call_finish(slot->call, &header, buffer + sizeof header);
    memcpy(buffer, &header, sizeof header);
    return sizeof header + header.size;
}

/* Each is checked like any request. With no room for a reply, it can have no output. */
static void serve_riders(struct call *call, const char *riders, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        struct request_header header;
        struct reply_header unsent = {0};
        char no_payload = 0;

        memcpy(&header, riders + index * sizeof header, sizeof header);
        require_of_request(header.rider_count == 0, "a rider has riders");
        if (call_prepare(call, &header, &no_payload, 0, 0)) {
            call_perform(call);
        }
        call_finish(call, &unsent, &no_payload);
    }
}

/* True if the request can be answered now, and false if a worker has it. */
static bool take_request(const char *buffer, uint64_t number, uint64_t length, uint64_t capacity)
{
    struct request_header header;

    require_of_request(number < AMPHIBOX_SLOT_COUNT && !worker_is_busy(number), "bad slot");
    require_of_request(length >= sizeof header && capacity >= sizeof(struct reply_header),
                       "bad length");
    memcpy(&header, buffer, sizeof header);

    const char *payload = buffer + sizeof header;
    const uint64_t framing = (1U + header.rider_count) * sizeof header;
    struct slot *slot = &slots[number];

    require_of_request(header.rider_count <= RIDER_LIMIT && length >= framing &&
                           length - framing <= PAYLOAD_LIMIT,
                       "bad length");
    if (slot->call == NULL) {
        slot->call = call_create();
    }
    serve_riders(slot->call, payload + (length - framing), header.rider_count);
    slot->sequence = header.sequence;
    if (!call_prepare(slot->call, &header, payload, length - framing,
                      capacity - sizeof(struct reply_header))) {
        return true;
    }
    if (number == PROMPT_SLOT || !call_suits_worker(slot->call)) {
        call_perform(slot->call);
        return true;
    }
    if (!worker_give(number, slot->call)) {
        slot->call->result = -ENOMEM;
        return true;
    }
    return false;
}

static void deliver_finished(const struct vcpu *vcpu)
{
    for (uint64_t number = 0; workers_take_finished(&number);) {
        struct amphibox_reply_from reply = {
            .vcpu = vcpu->run.vcpu,
            .reply = {.slot = number, .length = write_reply(vcpu->buffer, &slots[number], 0)},
        };

        device_control(device, AMPHIBOX_IOCTL_REPLY_FROM, &reply, "answer");
    }
}

static void serve_request(struct vcpu *vcpu)
{
    struct amphibox_run *run = &vcpu->run;

    turn_take();

    bool is_done = take_request(vcpu->buffer, run->first, run->second, run->third);

    deliver_finished(vcpu);
    if (is_done) {
        run->reply_slot = run->first;
        run->reply_length = write_reply(vcpu->buffer, &slots[run->first], signals_collect());
        run->flags = AMPHIBOX_RUN_REPLY;
    }
    turn_end();
}

static _Noreturn void *run_vcpu(void *argument);

/* A vCPU costs neither a thread nor a buffer until it is first woken. */
static void wake(struct vcpu *vcpu)
{
    pthread_t thread;

    if (atomic_exchange(&vcpu->has_thread, true)) {
        vcpu_wake(vcpu->run.vcpu);
        return;
    }
    vcpu->buffer = device_buffer(vcpu->run.vcpu);

    int error = pthread_create(&thread, NULL, run_vcpu, vcpu);

    if (error != 0) {
        fail(STATUS_OWN_FAILURE, "cannot start a thread for vCPU %u: %s", vcpu->run.vcpu,
             strerror(error));
    }
}

static void serve_yield(const struct amphibox_run *run)
{
    switch (run->first) {
    case AMPHIBOX_HINT_WAKE:
        require_of_request(run->second < VCPU_BIT(vcpu_count), "it wakes a vCPU that it lacks");
        for (uint64_t set = run->second; set != 0; set &= set - 1) {
            wake(&vcpus[__builtin_ctzll(set)]);
        }
        break;
    case AMPHIBOX_HINT_SLEEP:
        vcpu_sleep(run->vcpu);
        break;
    case AMPHIBOX_HINT_IDLE:
        vcpu_idle(run->vcpu, run->second);
        break;
    default:
        turn_take();
        report_yield(run->first, run->second, run->third);
    }
}

static _Noreturn void *run_vcpu(void *argument)
{
    struct vcpu *vcpu = argument;

    device_attach(vcpu->run.vcpu);
    for (;;) {
        device_control(device, AMPHIBOX_IOCTL_RUN, &vcpu->run, "run");
        if (vcpu->run.reason == AMPHIBOX_EXIT_REQUEST) {
            serve_request(vcpu);
        } else {
            serve_yield(&vcpu->run);
        }
    }
}

void transport_start(int opened_device, unsigned count)
{
    device = opened_device;
    vcpu_count = count;
    for (unsigned number = 0; number < count; number++) {
        vcpus[number].run.vcpu = number;
        stats_follow(number, &vcpus[number].run.totals);
    }
    vcpus[0].buffer = device_buffer(0);
    atomic_store(&vcpus[0].has_thread, true);
    waiting_start(count);

    /* To choose how many more to make, the C library would use calls that confinement forbids. */
    mallopt(M_ARENA_MAX, 1);
}

_Noreturn void transport_run(void)
{
    run_vcpu(&vcpus[0]);
}
