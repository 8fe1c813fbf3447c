/*
 * Gives frames to a domain, runs it and takes the frames back. Neither the launcher nor the domain
 * is trusted: neither ever names a frame or a domain number, and both are held to the frame limit.
 */
#include "domain.h"

#include <linux/gfp.h>
#include <linux/idr.h>
#include <linux/mm.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>
#include <linux/uaccess.h>

#include "amphibox_hints.h"
#include "amphibox_totals.h"
#include "hypercall.h"

#define FRAME_ORDER 9

/* The OOM killer cannot see a domain's frames, so domains leave Linux this part of its memory. */
#define RESERVE_FRACTION 16

static_assert(PAGE_SIZE << FRAME_ORDER == AMPHIBOX_FRAME_SIZE);
static_assert(AMPHIBOX_BUFFER_SIZE == AMPHIBOX_FRAME_SIZE);

static DEFINE_IDA(domain_numbers);

static int errno_of(u64 status)
{
    switch (status) {
    case AMPHIBOX_OK:
        return 0;
    case AMPHIBOX_ERROR_BUSY:
        return -EBUSY;
    case AMPHIBOX_ERROR_NOT_OWNER:
        return -EIO; /* Linux's allocator and the monitor disagree on what is RAM */
    default:
        return -EINVAL;
    }
}

/* Kernel memory is never moved or swapped. It is charged to the caller's control group. */
static struct page *allocate_frame(gfp_t flags)
{
    if (si_mem_available() < (long)(totalram_pages() / RESERVE_FRACTION)) {
        return NULL;
    }
    return alloc_pages(GFP_KERNEL_ACCOUNT | __GFP_COMP | __GFP_RETRY_MAYFAIL | __GFP_NOWARN | flags,
                       FRAME_ORDER);
}

static u64 address_of(const struct page *frame)
{
    return PFN_PHYS(page_to_pfn(frame));
}

void domain_initialize(struct domain *domain)
{
    mutex_init(&domain->lock);
    xa_init(&domain->frames);
}

struct page *domain_buffer(struct domain *domain)
{
    return smp_load_acquire(&domain->buffer);
}

static struct vcpu *vcpu_at(struct domain *domain, u64 number)
{
    return &domain->vcpus[array_index_nospec(number, AMPHIBOX_VCPU_COUNT)];
}

struct page *domain_buffer_of(struct domain *domain, u64 vcpu)
{
    struct page *own;

    if (vcpu >= AMPHIBOX_VCPU_COUNT) {
        return NULL;
    }
    own = smp_load_acquire(&vcpu_at(domain, vcpu)->buffer);
    return own ? own : domain_buffer(domain);
}

int domain_add_buffer(struct domain *domain, u64 vcpu)
{
    struct page *buffer;

    if (vcpu == 0) {
        return domain_buffer(domain) ? 0 : -EINVAL;
    }
    if (vcpu >= smp_load_acquire(&domain->vcpu_count)) {
        return -EINVAL;
    }
    buffer = allocate_frame(__GFP_ZERO);
    if (!buffer) {
        return -ENOMEM;
    }
    if (cmpxchg(&vcpu_at(domain, vcpu)->buffer, NULL, buffer)) {
        put_page(buffer);
    }
    return 0;
}

static int take_number(struct domain *domain, const struct amphibox_create *request)
{
    const int number = ida_alloc_max(&domain_numbers, AMPHIBOX_DOMAIN_COUNT - 1, GFP_KERNEL);
    int error;

    if (number < 0) {
        return number == -ENOSPC ? -EBUSY : number;
    }
    error = errno_of(hypercall(AMPHIBOX_CALL_CREATE, number, request->kind, request->debug));
    if (error) {
        ida_free(&domain_numbers, number);
        return error;
    }
    domain->number = number;
    return 0;
}

static int create_locked(struct domain *domain, const struct amphibox_create *request)
{
    struct page *buffer;
    int error;

    if (domain->buffer) {
        return -EINVAL;
    }
    buffer = allocate_frame(__GFP_ZERO);
    if (!buffer) {
        return -ENOMEM;
    }
    error = take_number(domain, request);
    if (error) {
        put_page(buffer);
        return error;
    }
    domain->is_jail = request->kind == AMPHIBOX_KIND_JAIL;
    domain->frame_limit = request->frame_limit;
    smp_store_release(&domain->buffer, buffer);
    return 0;
}

int domain_create(struct domain *domain, const struct amphibox_create *request)
{
    int error;

    if (request->frame_limit > AMPHIBOX_PAGE_COUNT) {
        return -EINVAL;
    }
    mutex_lock(&domain->lock);
    error = create_locked(domain, request);
    mutex_unlock(&domain->lock);
    return error;
}

/* The frame is recorded first, since that can fail and a gift cannot be undone. */
static int give_locked(struct domain *domain, u64 call, u64 page, struct page *frame)
{
    int error;

    if (page >= AMPHIBOX_PAGE_COUNT) {
        return -EINVAL;
    }
    if (domain->frame_count >= domain->frame_limit) {
        return -EDQUOT;
    }
    error = xa_insert(&domain->frames, page, frame, GFP_KERNEL_ACCOUNT);
    if (error) {
        return error == -EBUSY ? -EEXIST : error;
    }
    error =
        errno_of(hypercall(call, domain->number, page, address_of(frame) / AMPHIBOX_FRAME_SIZE));
    if (error) {
        xa_erase(&domain->frames, page);
        return error;
    }
    domain->frame_count++;
    return 0;
}

/* Gives the frame by a load, a grant or a loan, or else frees it. */
static int give_frame(struct domain *domain, u64 call, u64 page, struct page *frame)
{
    int error;

    mutex_lock(&domain->lock);
    error = give_locked(domain, call, page, frame);
    mutex_unlock(&domain->lock);
    if (error) {
        put_page(frame);
    }
    return error;
}

int domain_load(struct domain *domain, const struct amphibox_load *request)
{
    struct page *frame;

    if (!domain_buffer(domain) || request->length > AMPHIBOX_FRAME_SIZE) {
        return -EINVAL;
    }
    frame = allocate_frame(__GFP_ZERO);
    if (!frame) {
        return -ENOMEM;
    }
    if (copy_from_user(page_address(frame), u64_to_user_ptr(request->source), request->length)) {
        put_page(frame);
        return -EFAULT;
    }
    return give_frame(domain, AMPHIBOX_CALL_LOAD, request->page, frame);
}

int domain_lend(struct domain *domain, const struct amphibox_lend *request)
{
    struct page *frame;

    if (!domain_buffer(domain)) {
        return -EINVAL;
    }
    frame = allocate_frame(__GFP_ZERO);
    return frame ? give_frame(domain, AMPHIBOX_CALL_LEND, request->page, frame) : -ENOMEM;
}

/* The lock hides a frame whose loan is about to fail. Any other stays until the last close. */
struct page *domain_lent_frame(struct domain *domain, u64 page)
{
    struct page *frame;

    mutex_lock(&domain->lock);
    frame = domain->is_jail ? xa_load(&domain->frames, page) : NULL;
    mutex_unlock(&domain->lock);
    return frame;
}

/* The monitor lets only one launch succeed. */
int domain_launch(struct domain *domain, const struct amphibox_launch *request)
{
    int error;

    if (!domain_buffer(domain)) {
        return -EINVAL;
    }
    error =
        errno_of(hypercall(AMPHIBOX_CALL_LAUNCH, domain->number, request->entry, request->vcpus));
    if (!error) {
        smp_store_release(&domain->vcpu_count, request->vcpus);
    }
    return error;
}

int domain_reply(struct domain *domain, u64 vcpu, const struct amphibox_reply *request)
{
    const struct page *buffer = domain_buffer_of(domain, vcpu);
    const struct hypercall none = {0};
    struct hypercall reply = {AMPHIBOX_CALL_REPLY, {0}};

    if (!buffer) {
        return -EINVAL;
    }
    reply.arguments[0] = domain->number;
    reply.arguments[1] = request->slot;
    reply.arguments[2] = address_of(buffer);
    reply.arguments[3] = request->length;
    return errno_of(hypercall_pair(reply, none).status);
}

/* The hypervisor zeroes what is granted. */
static int grant_frame(struct domain *domain, u64 page)
{
    struct page *frame = allocate_frame(0);

    return frame ? give_frame(domain, AMPHIBOX_CALL_GRANT, page, frame) : -ENOMEM;
}

/*
 * Only the monitor can report a release, and it does so after the frame is Linux's again. Until the
 * frame is erased here, a grant at its page by another vCPU is refused, so it is the right one.
 */
static void free_released_frame(struct domain *domain, u64 page)
{
    struct page *frame;

    mutex_lock(&domain->lock);
    frame = xa_erase(&domain->frames, page);
    if (!WARN_ON_ONCE(!frame)) {
        domain->frame_count--;
        put_page(frame);
    }
    mutex_unlock(&domain->lock);
}

/* Interrupts stay on, so the one that ends a run is taken as soon as the hypercall returns. */
static int enter_domain(struct domain *domain, struct amphibox_run *request)
{
    const u64 buffer = address_of(domain_buffer_of(domain, request->vcpu));
    struct vcpu *vcpu = vcpu_at(domain, request->vcpu);
    const struct hypercall none = {0};
    const struct hypercall run = {AMPHIBOX_CALL_RUN,
                                  {domain->number, request->vcpu, buffer, AMPHIBOX_BUFFER_SIZE}};
    const struct hypercall reply = {
        AMPHIBOX_CALL_REPLY, {domain->number, request->reply_slot, buffer, request->reply_length}};
    struct hypercall_result result;

    /* Either a kick finds the CPU here, or the run finds the timer that was set before the kick. */
    smp_store_mb(vcpu->host, get_cpu() + 1);
    result = request->flags & AMPHIBOX_RUN_REPLY ? hypercall_pair(reply, run)
                                                 : hypercall_pair(run, none);
    WRITE_ONCE(vcpu->host, 0);
    put_cpu();
    if (result.made_second) {
        request->flags &= ~AMPHIBOX_RUN_REPLY;
    }
    if (result.status != AMPHIBOX_OK) {
        return errno_of(result.status);
    }
    request->reason = result.reason;
    request->first = result.first;
    request->second = result.second;
    request->third = result.third;
    return 0;
}

static void ignore_interrupt(void *unused)
{
    (void)unused;
}

/* Any interrupt ends a run. A domain can so disturb only the CPUs that are running it. */
static void kick(struct domain *domain, u64 set)
{
    unsigned int number;

    for (number = 0; number < AMPHIBOX_VCPU_COUNT; number++) {
        const unsigned int host = READ_ONCE(domain->vcpus[number].host);

        if ((set & BIT(number)) && host != 0) {
            smp_call_function_single((int)host - 1, ignore_interrupt, NULL, false);
        }
    }
}

/* True if the exit needs nothing from the launcher. The domain can forge any yield. */
static bool serve_exit(struct domain *domain, struct amphibox_run *request)
{
    if (request->reason == AMPHIBOX_EXIT_RELEASED) {
        free_released_frame(domain, request->first);
        return true;
    }
    if (request->reason != AMPHIBOX_EXIT_YIELDED) {
        return false;
    }
    if (request->first == AMPHIBOX_YIELD_NEED_FRAME) {
        request->third = -grant_frame(domain, request->second);
        return request->third == 0;
    }
    if (request->first == AMPHIBOX_HINT_KICK) {
        kick(domain, request->second);
        return true;
    }
    return request->first == AMPHIBOX_YIELD_INTERRUPTED;
}

int domain_run(struct domain *domain, struct amphibox_run *request)
{
    if (!domain_buffer_of(domain, request->vcpu) || domain->is_jail ||
        (request->flags & ~(AMPHIBOX_RUN_REPLY | AMPHIBOX_RUN_ONCE))) {
        return -EINVAL;
    }
    while (!signal_pending(current)) {
        const int error = enter_domain(domain, request);

        if (error) {
            return error;
        }
        amphibox_count_exit(request, READ_ONCE(domain->frame_count));
        if (!serve_exit(domain, request)) {
            return 0;
        }
        if (request->flags & AMPHIBOX_RUN_ONCE) {
            break;
        }
        cond_resched();
    }
    return -EINTR;
}

/* A jail makes no request, so its call buffer is empty. The last call before the run shares its
 * exit. */
int domain_run_jail(struct domain *domain, struct amphibox_run_jail *request)
{
    const struct page *buffer = domain_buffer(domain); /* first: it publishes the number */
    const struct hypercall none = {0};
    struct hypercall run = {AMPHIBOX_CALL_RUN, {domain->number, request->vcpu}};
    struct hypercall before = {AMPHIBOX_CALL_ANSWER,
                               {domain->number, request->vcpu, request->answer}};
    struct hypercall_result result = {AMPHIBOX_OK};

    if (!buffer || !domain->is_jail ||
        (request->flags & ~(AMPHIBOX_JAIL_ANSWER | AMPHIBOX_JAIL_INTERRUPT))) {
        return -EINVAL;
    }
    run.arguments[2] = address_of(buffer);
    if (request->flags & AMPHIBOX_JAIL_INTERRUPT) {
        if (request->flags & AMPHIBOX_JAIL_ANSWER) {
            result = hypercall_pair(before, none);
        }
        before.number = AMPHIBOX_CALL_INTERRUPT;
        before.arguments[2] = request->vector;
    }
    if (result.status == AMPHIBOX_OK) {
        result = request->flags ? hypercall_pair(before, run) : hypercall_pair(run, none);
    }
    if (result.status == AMPHIBOX_OK) {
        request->code = result.first;
        request->detail = result.second;
    }
    return errno_of(result.status);
}

static void free_buffers(struct domain *domain)
{
    const struct vcpu *vcpu;

    for (vcpu = domain->vcpus; vcpu < domain->vcpus + AMPHIBOX_VCPU_COUNT; vcpu++) {
        if (vcpu->buffer) {
            put_page(vcpu->buffer);
        }
    }
    put_page(domain->buffer);
}

/* Whatever the hypervisor does not give back is leaked, since freeing it would corrupt Linux. */
void domain_destroy(struct domain *domain)
{
    struct page *frame;
    unsigned long page;

    if (!domain->buffer) {
        return;
    }
    if (WARN_ON(hypercall(AMPHIBOX_CALL_STOP, domain->number, 0, 0) != AMPHIBOX_OK)) {
        return;
    }
    xa_for_each(&domain->frames, page, frame)
    {
        if (!WARN_ON(hypercall(AMPHIBOX_CALL_RECLAIM, domain->number, page, 0) != AMPHIBOX_OK)) {
            put_page(frame);
        }
        cond_resched();
    }
    xa_destroy(&domain->frames);
    free_buffers(domain);
    if (!WARN_ON(hypercall(AMPHIBOX_CALL_DESTROY, domain->number, 0, 0) != AMPHIBOX_OK)) {
        ida_free(&domain_numbers, domain->number);
    }
}
