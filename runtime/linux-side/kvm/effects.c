/*
 * The monitor, and its effects as KVM performs them. KVM keeps its own nested tables, so each store
 * to a domain's leaf entry becomes a memory slot, and nothing else makes one.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "../hypervisor-glue/x86.h"
#include "linux-side/kvm/internal.h"
#include "monitor.h"

/* The monitor takes its tables to lie at address 0. The frame after them is its sink. */
#define SINK_FRAME (sizeof page_tables / AMPHIBOX_FRAME_SIZE + 1)
#define NO_CHANNELS 0

struct directory {
    bool is_a_domains;
    uint64_t domain, first_page;
};

struct kvm_domain *domains[AMPHIBOX_DOMAIN_COUNT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_booted;
static struct directory directories[COUNT_OF(page_tables)];
static char *frames[AMPHIBOX_FRAME_COUNT];
static struct amphibox_run *present_run;

void monitor_lock(void)
{
    pthread_mutex_lock(&lock);
}

void monitor_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static size_t table_behind(uint64_t entry)
{
    return (entry & PAGE_ADDRESS) / PAGE_SIZE;
}

/* Only leaf entries change after the boot. */
static void find_directories(uint64_t domain)
{
    const size_t middle = table_behind(page_tables[AMPHIBOX_SPACE_FIRST_DOMAIN + domain][0]);

    for (uint64_t page = 0; page < AMPHIBOX_PAGE_COUNT; page += PAGE_TABLE_ENTRIES) {
        directories[table_behind(page_tables[middle][page / PAGE_TABLE_ENTRIES])] =
            (struct directory){true, domain, page};
    }
}

static void boot(void)
{
    region_length[0] = AMPHIBOX_FRAME_COUNT * AMPHIBOX_FRAME_SIZE;
    region_type[0] = AMPHIBOX_USABLE_RAM;
    has_booted = monitor_boot(0, AMPHIBOX_FORMAT_NPT, AMPHIBOX_FORMAT_AMD_VI, NO_CHANNELS, 0,
                              SINK_FRAME, 1) == AMPHIBOX_OK &&
                 pthread_atfork(monitor_lock, monitor_unlock, monitor_unlock) == 0;
    for (uint64_t domain = 0; has_booted && domain < AMPHIBOX_DOMAIN_COUNT; domain++) {
        find_directories(domain);
    }
}

bool monitor_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, boot);
    return has_booted;
}

/* Only a runtime can open the port of hypercalls to its ring 3, so every caller counts as ring 0.
 */
uint64_t monitor_call(uint64_t cpu, struct hypercall call, struct amphibox_run *run)
{
    present_run = run;
    return monitor_hypercall(cpu, 0, __builtin_ia32_rdtsc(), call.number, call.arguments[0],
                             call.arguments[1], call.arguments[2], call.arguments[3]);
}

/* Aligned, so that KVM can map it as one page. */
static char *map_frame(void)
{
    char *room = mmap(NULL, 2 * AMPHIBOX_FRAME_SIZE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (room == MAP_FAILED) {
        return NULL;
    }
    const size_t before = -(uintptr_t)room % AMPHIBOX_FRAME_SIZE;
    char *start = room + before;

    if (before > 0) {
        munmap(room, before);
    }
    munmap(start + AMPHIBOX_FRAME_SIZE, AMPHIBOX_FRAME_SIZE - before);
    madvise(start, AMPHIBOX_FRAME_SIZE, MADV_HUGEPAGE);
    madvise(start, AMPHIBOX_FRAME_SIZE, MADV_DONTFORK);
    return start;
}

uint64_t frame_create(void)
{
    for (uint64_t frame = SINK_FRAME + 1; frame < AMPHIBOX_FRAME_COUNT; frame++) {
        if (frames[frame] == NULL) {
            frames[frame] = map_frame();
            return frames[frame] != NULL ? frame : NO_FRAME;
        }
    }
    return NO_FRAME;
}

void frame_destroy(uint64_t frame)
{
    munmap(frames[frame], AMPHIBOX_FRAME_SIZE);
    frames[frame] = NULL;
}

char *frame_bytes(uint64_t frame)
{
    return frames[frame];
}

static char *bytes_at(uint64_t address)
{
    return frames[address / AMPHIBOX_FRAME_SIZE] + address % AMPHIBOX_FRAME_SIZE;
}

static void note_failure(struct kvm_domain *domain, int error)
{
    if (domain->failure == 0) {
        domain->failure = error;
    }
}

/* A slot's number is its page's. KVM drops a slot's translations before it returns. */
static void set_slot(struct kvm_domain *domain, uint64_t page, uint64_t entry)
{
    struct kvm_userspace_memory_region slot = {.slot = (uint32_t)page,
                                               .guest_phys_addr = page * AMPHIBOX_FRAME_SIZE};

    if ((entry & PAGE_PRESENT) != 0) {
        slot.memory_size = AMPHIBOX_FRAME_SIZE;
        slot.userspace_addr = (uintptr_t)bytes_at(entry & PAGE_ADDRESS);
    }
    if (!domain->is_ending && ioctl(domain->machine, KVM_SET_USER_MEMORY_REGION, &slot) != 0) {
        note_failure(domain, errno);
    }
}

void monitor_trace(uint64_t kind, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
{
    (void)fourth;
    if (kind == MONITOR_TRACE_WRITE_ENTRY && directories[first].is_a_domains) {
        set_slot(domains[directories[first].domain], directories[first].first_page + second, third);
    }
}

/* A vCPU that is not inside flushes before it next enters. The OS's and the devices' tables lead
 * nowhere here, which is why this back end keeps no secret. */
void effect_flush(uint64_t space)
{
    if (space < AMPHIBOX_SPACE_FIRST_DOMAIN) {
        return;
    }
    struct vcpu *vcpus = domains[space - AMPHIBOX_SPACE_FIRST_DOMAIN]->vcpus;

    for (struct vcpu *vcpu = vcpus; vcpu < vcpus + AMPHIBOX_VCPU_COUNT; vcpu++) {
        atomic_store(&vcpu->must_flush, true);
        vcpu_kick(vcpu);
    }
    for (struct vcpu *vcpu = vcpus; vcpu < vcpus + AMPHIBOX_VCPU_COUNT; vcpu++) {
        while (atomic_load(&vcpu->is_inside) && atomic_load(&vcpu->must_flush)) {
            sched_yield();
        }
    }
}

/* Linux refuses to drop pages that the process has locked. */
void effect_zero(uint64_t frame)
{
    if (madvise(frames[frame], AMPHIBOX_FRAME_SIZE, MADV_DONTNEED) != 0) {
        memset(frames[frame], 0, AMPHIBOX_FRAME_SIZE);
    }
}

void effect_copy(uint64_t destination, uint64_t source, uint64_t length)
{
    memcpy(bytes_at(destination), bytes_at(source), length);
}

void effect_wipe_vcpu(uint64_t domain, uint64_t vcpu)
{
    kvm_vcpu_destroy(&domains[domain]->vcpus[vcpu].handle);
}

void effect_start_vcpu(uint64_t domain, uint64_t vcpu, uint64_t entry)
{
    struct kvm_domain *owner = domains[domain];
    const struct vcpu_order order = {owner->system, owner->machine, vcpu, entry, owner->is_debug};
    const int error = kvm_vcpu_create(&owner->vcpus[vcpu].handle, order);

    note_failure(owner, error != 0 ? error : vcpu_prepare(&owner->vcpus[vcpu]));
}

/* With no jail, the timer's is the only interrupt. */
void effect_inject(uint64_t domain, uint64_t vcpu, uint64_t vector)
{
    (void)vector;
    domains[domain]->vcpus[vcpu].timer_is_due = true;
}

void effect_leave(uint64_t reason, uint64_t first, uint64_t second, uint64_t third)
{
    present_run->reason = reason;
    present_run->first = first;
    present_run->second = second;
    present_run->third = third;
}

/* The thread whose `run` succeeds goes on to enter the vCPU. */
void effect_enter(uint64_t domain, uint64_t vcpu, uint64_t space, uint64_t root)
{
    (void)domain, (void)vcpu, (void)space, (void)root;
}

/* Nothing is measured, as nobody could believe the result. */
void effect_hash_start(uint64_t domain)
{
    (void)domain;
}

void effect_hash_word(uint64_t domain, uint64_t word)
{
    (void)domain, (void)word;
}

void effect_hash_frame(uint64_t domain, uint64_t frame)
{
    (void)domain, (void)frame;
}

/* The monitor asks for none of these without a channel or a jail. */
void effect_send(uint64_t domain, uint64_t channel, uint64_t address, uint64_t length)
{
    (void)channel, (void)address, (void)length;
    note_failure(domains[domain], ENOSYS);
}

void effect_receive(uint64_t domain, uint64_t channel, uint64_t address, uint64_t capacity)
{
    effect_send(domain, channel, address, capacity);
}

void effect_answer(uint64_t domain, uint64_t vcpu, uint64_t word)
{
    (void)vcpu, (void)word;
    note_failure(domains[domain], ENOSYS);
}
