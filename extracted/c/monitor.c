/* The monitor: the only code that changes ownership or page tables. Generated from
 * extracted/Monitor by `make generate`: do not edit. */

#include "monitor.h"

_Static_assert(sizeof(1UL) == sizeof(uint64_t), "a literal is a word");

#define PHYSICAL_LIMIT AMPHIBOX_WORD(0x2000000000)
#define NPT_LINK AMPHIBOX_WORD(0x27)
#define EPT_LINK AMPHIBOX_WORD(0x107)
#define AMD_VI_LINK AMPHIBOX_WORD(0x6000000000000021)
#define AMD_VI_NEXT_LEVEL AMPHIBOX_WORD(512)
#define VT_D_LINK AMPHIBOX_WORD(0x3)
#define FIRST_OS_DIRECTORY AMPHIBOX_WORD(260)
#define OS_DIRECTORIES AMPHIBOX_WORD(128)
#define FIRST_DOMAIN_DIRECTORY AMPHIBOX_WORD(516)
#define DOMAIN_DIRECTORIES AMPHIBOX_WORD(8)
#define TABLE_ENTRIES AMPHIBOX_WORD(512)
#define TABLE_SIZE AMPHIBOX_WORD(4096)
#define MIDDLE_LEVEL AMPHIBOX_WORD(3)
#define DIRECTORY_LEVEL AMPHIBOX_WORD(2)
#define FIRST_MIDDLE_TABLE AMPHIBOX_WORD(130)
#define OWNER_HYPERVISOR AMPHIBOX_WORD(0)
#define OWNER_SINK AMPHIBOX_WORD(1)
#define OWNER_OS AMPHIBOX_WORD(3)
#define OWNER_GUARDED AMPHIBOX_WORD(6)
#define OWNER_DEVICE AMPHIBOX_WORD(2)
#define NPT_LEAF AMPHIBOX_WORD(0xe7)
#define EPT_LEAF AMPHIBOX_WORD(0x3b7)
#define AMD_VI_LEAF AMPHIBOX_WORD(0x7000000000000061)
#define VT_D_LEAF AMPHIBOX_WORD(0x83)
#define PHASE_FREE AMPHIBOX_WORD(0)
#define NO_ADDRESS AMPHIBOX_WORD(0x200000000)
#define NO_FRAME AMPHIBOX_WORD(65536)
#define NO_DOMAIN AMPHIBOX_WORD(128)
#define PHASE_BUILDING AMPHIBOX_WORD(1)
#define OWNER_PRIVATE AMPHIBOX_WORD(4)
#define OWNER_TAGS AMPHIBOX_WORD(8)
#define PHASE_READY AMPHIBOX_WORD(2)
#define PHASE_RUNNING AMPHIBOX_WORD(3)
#define PHASE_STOPPED AMPHIBOX_WORD(4)
#define OWNER_LENT AMPHIBOX_WORD(5)
#define TABLE_COUNT AMPHIBOX_WORD(1540)

uint64_t region_base[256];
uint64_t region_length[256];
uint64_t region_type[256];
static uint64_t platform_table_base;
static uint64_t platform_nested_format;
static uint64_t platform_dma_format;
static uint64_t platform_channels;
static uint64_t sink_frame;
_Alignas(TABLE_SIZE) volatile uint64_t page_tables[1540][512];
static uint64_t frame_owner[65536];
static uint64_t domain_phase[128];
static uint64_t domain_kind[128];
static uint64_t domain_vcpus[128];
static uint64_t frame_at[128][4096];
static uint64_t reply_address[128][512];
static uint64_t reply_capacity[128][512];
static uint64_t vcpu_busy[128][16];
static uint64_t vcpu_deadline[128][16];
static uint64_t cpu_domain[64];
static uint64_t cpu_vcpu[64];
static uint64_t cpu_buffer[64];
static uint64_t cpu_buffer_size[64];

#ifdef MONITOR_TRACING
#define TRACE monitor_trace
#else
#define TRACE(kind, first, second, third, fourth)
#endif

static void write_entry(uint64_t row, uint64_t column, uint64_t word)
{
    TRACE(MONITOR_TRACE_WRITE_ENTRY, row, column, word, 0);
    page_tables[row][column] = word;
}

static void set_owner(uint64_t row, uint64_t word)
{
    TRACE(MONITOR_TRACE_SET_OWNER, row, word, 0, 0);
    frame_owner[row] = word;
}

static void perform_flush(uint64_t space)
{
    TRACE(MONITOR_TRACE_FLUSH, space, 0, 0, 0);
    effect_flush(space);
}

static void perform_zero(uint64_t frame)
{
    TRACE(MONITOR_TRACE_ZERO, frame, 0, 0, 0);
    effect_zero(frame);
}

static void perform_copy(uint64_t destination, uint64_t source, uint64_t length)
{
    TRACE(MONITOR_TRACE_COPY, destination, source, length, 0);
    effect_copy(destination, source, length);
}

static void perform_hash_start(uint64_t domain)
{
    TRACE(MONITOR_TRACE_HASH_START, domain, 0, 0, 0);
    effect_hash_start(domain);
}

static void perform_hash_word(uint64_t domain, uint64_t word)
{
    TRACE(MONITOR_TRACE_HASH_WORD, domain, word, 0, 0);
    effect_hash_word(domain, word);
}

static void perform_hash_frame(uint64_t domain, uint64_t frame)
{
    TRACE(MONITOR_TRACE_HASH_FRAME, domain, frame, 0, 0);
    effect_hash_frame(domain, frame);
}

static void perform_wipe_vcpu(uint64_t domain, uint64_t vcpu)
{
    TRACE(MONITOR_TRACE_WIPE_VCPU, domain, vcpu, 0, 0);
    effect_wipe_vcpu(domain, vcpu);
}

static void perform_start_vcpu(uint64_t domain, uint64_t vcpu, uint64_t entry)
{
    TRACE(MONITOR_TRACE_START_VCPU, domain, vcpu, entry, 0);
    effect_start_vcpu(domain, vcpu, entry);
}

static void perform_inject(uint64_t domain, uint64_t vcpu, uint64_t vector)
{
    TRACE(MONITOR_TRACE_INJECT, domain, vcpu, vector, 0);
    effect_inject(domain, vcpu, vector);
}

static void perform_enter(uint64_t domain, uint64_t vcpu, uint64_t space, uint64_t root)
{
    TRACE(MONITOR_TRACE_ENTER, domain, vcpu, space, root);
    effect_enter(domain, vcpu, space, root);
}

static void perform_leave(uint64_t reason, uint64_t first, uint64_t second, uint64_t third)
{
    TRACE(MONITOR_TRACE_LEAVE, reason, first, second, third);
    effect_leave(reason, first, second, third);
}

static void perform_send(uint64_t domain, uint64_t channel, uint64_t address, uint64_t length)
{
    TRACE(MONITOR_TRACE_SEND, domain, channel, address, length);
    effect_send(domain, channel, address, length);
}

static void perform_receive(uint64_t domain, uint64_t channel, uint64_t address, uint64_t capacity)
{
    TRACE(MONITOR_TRACE_RECEIVE, domain, channel, address, capacity);
    effect_receive(domain, channel, address, capacity);
}

static void perform_answer(uint64_t domain, uint64_t vcpu, uint64_t word)
{
    TRACE(MONITOR_TRACE_ANSWER, domain, vcpu, word, 0);
    effect_answer(domain, vcpu, word);
}

/* Whether usable RAM reaches beyond the owner table. */
static uint64_t ram_exceeds_limit(uint64_t region_count)
{
    for (uint64_t region = 0; region < region_count; region++) {
        const uint64_t base = region_base[region];
        if (region_type[region] == AMPHIBOX_USABLE_RAM && (base > PHYSICAL_LIMIT ||
            region_length[region] > PHYSICAL_LIMIT - base)) {
            return 1UL;
        }
    }
    return 0UL;
}

/* Whether one region of usable RAM holds the whole frame. */
static uint64_t lies_in_ram(uint64_t frame, uint64_t region_count)
{
    const uint64_t start = frame * AMPHIBOX_FRAME_SIZE;
    for (uint64_t region = 0; region < region_count; region++) {
        const uint64_t base = region_base[region];
        if (region_type[region] == AMPHIBOX_USABLE_RAM && base <= start &&
            start - base + AMPHIBOX_FRAME_SIZE <= region_length[region]) {
            return 1UL;
        }
    }
    return 0UL;
}

/* Whether a region that is not usable RAM overlaps the frame. */
static uint64_t touches_other_memory(uint64_t frame, uint64_t region_count)
{
    const uint64_t start = frame * AMPHIBOX_FRAME_SIZE;
    for (uint64_t region = 0; region < region_count; region++) {
        const uint64_t base = region_base[region];
        if (region_type[region] != AMPHIBOX_USABLE_RAM && base < start + AMPHIBOX_FRAME_SIZE &&
            (start < base || start - base < region_length[region])) {
            return 1UL;
        }
    }
    return 0UL;
}

/* Whether the frame is fit to be given, lent or used as a buffer. */
static uint64_t is_wholly_ram(uint64_t frame, uint64_t region_count)
{
    const uint64_t covered = lies_in_ram(frame, region_count);
    if (covered == 0UL) {
        return 0UL;
    }
    const uint64_t touched = touches_other_memory(frame, region_count);
    return 1UL - touched;
}

/* The format of a space's page tables. */
static uint64_t space_format(uint64_t space)
{
    if (space == AMPHIBOX_SPACE_DMA) {
        return platform_dma_format;
    }
    return platform_nested_format;
}

/* The flags of an entry that leads to a table of the given level. */
static uint64_t link_flags(uint64_t format, uint64_t next_level)
{
    if (format == AMPHIBOX_FORMAT_NPT) {
        return NPT_LINK;
    }
    if (format == AMPHIBOX_FORMAT_EPT) {
        return EPT_LINK;
    }
    if (format == AMPHIBOX_FORMAT_AMD_VI) {
        return AMD_VI_LINK + next_level * AMD_VI_NEXT_LEVEL;
    }
    return VT_D_LINK;
}

/* The number of a space's first directory. */
static uint64_t space_directories(uint64_t space)
{
    if (space < AMPHIBOX_SPACE_FIRST_DOMAIN) {
        return FIRST_OS_DIRECTORY + space * OS_DIRECTORIES;
    }
    return FIRST_DOMAIN_DIRECTORY + (space - AMPHIBOX_SPACE_FIRST_DOMAIN) * DOMAIN_DIRECTORIES;
}

/* Fills a table with links to count tables from first on, and leaves its other entries empty. */
static void link_table(uint64_t table, uint64_t first, uint64_t count, uint64_t flags)
{
    for (uint64_t index = 0; index < TABLE_ENTRIES; index++) {
        if (index < count) {
            write_entry(table, index, platform_table_base + (first + index) * TABLE_SIZE + flags);
        } else {
            write_entry(table, index, 0UL);
        }
    }
}

/* Writes the root and the middle table of every space. They never change again. */
static void set_up_spaces(void)
{
    for (uint64_t space = 0; space < AMPHIBOX_SPACE_COUNT; space++) {
        const uint64_t format = space_format(space);
        const uint64_t to_middle = link_flags(format, MIDDLE_LEVEL);
        const uint64_t to_directory = link_flags(format, DIRECTORY_LEVEL);
        const uint64_t first = space_directories(space);
        const uint64_t middle = FIRST_MIDDLE_TABLE + space;
        link_table(space, middle, 1UL, to_middle);
        if (space < AMPHIBOX_SPACE_FIRST_DOMAIN) {
            link_table(middle, first, OS_DIRECTORIES, to_directory);
        } else {
            link_table(middle, first, DOMAIN_DIRECTORIES, to_directory);
        }
    }
}

/* Whether a guarded region overlaps the frame. */
static uint64_t touches_guarded_region(uint64_t frame, uint64_t region_count)
{
    const uint64_t start = frame * AMPHIBOX_FRAME_SIZE;
    for (uint64_t region = 0; region < region_count; region++) {
        const uint64_t base = region_base[region];
        if (region_type[region] == AMPHIBOX_REGION_GUARDED && base < start + AMPHIBOX_FRAME_SIZE &&
            (start < base || start - base < region_length[region])) {
            return 1UL;
        }
    }
    return 0UL;
}

/* Who has the frame when Linux starts. */
static uint64_t owner_at_boot(uint64_t frame, uint64_t hypervisor_first, uint64_t region_count)
{
    if (hypervisor_first <= frame && frame < sink_frame) {
        return OWNER_HYPERVISOR;
    }
    if (frame == sink_frame) {
        return OWNER_SINK;
    }
    const uint64_t ram = is_wholly_ram(frame, region_count);
    if (ram != 0UL) {
        return OWNER_OS;
    }
    const uint64_t guarded = touches_guarded_region(frame, region_count);
    if (guarded != 0UL) {
        return OWNER_GUARDED;
    }
    return OWNER_DEVICE;
}

/* The flags of an entry that maps a frame. */
static uint64_t leaf_flags(uint64_t format)
{
    if (format == AMPHIBOX_FORMAT_NPT) {
        return NPT_LEAF;
    }
    if (format == AMPHIBOX_FORMAT_EPT) {
        return EPT_LEAF;
    }
    if (format == AMPHIBOX_FORMAT_AMD_VI) {
        return AMD_VI_LEAF;
    }
    return VT_D_LEAF;
}

/* Maps a page of a space to a frame. */
static void map_frame(uint64_t space, uint64_t page, uint64_t frame)
{
    const uint64_t first = space_directories(space);
    const uint64_t format = space_format(space);
    const uint64_t flags = leaf_flags(format);
    write_entry(first + page / TABLE_ENTRIES, page % TABLE_ENTRIES,
        frame * AMPHIBOX_FRAME_SIZE + flags);
}

/* Leaves a page of a space unmapped. */
static void clear_page(uint64_t space, uint64_t page)
{
    const uint64_t first = space_directories(space);
    write_entry(first + page / TABLE_ENTRIES, page % TABLE_ENTRIES, 0UL);
}

/* Gives every frame its owner, and maps it for the OS and for devices. */
static void set_up_frames(uint64_t hypervisor_first, uint64_t region_count)
{
    for (uint64_t frame = 0; frame < AMPHIBOX_FRAME_COUNT; frame++) {
        const uint64_t owner = owner_at_boot(frame, hypervisor_first, region_count);
        set_owner(frame, owner);
        if (owner == OWNER_HYPERVISOR) {
            map_frame(AMPHIBOX_SPACE_OS, frame, sink_frame);
            map_frame(AMPHIBOX_SPACE_DMA, frame, sink_frame);
        } else {
            if (owner == OWNER_GUARDED) {
                clear_page(AMPHIBOX_SPACE_OS, frame);
                clear_page(AMPHIBOX_SPACE_DMA, frame);
            } else {
                map_frame(AMPHIBOX_SPACE_OS, frame, frame);
                map_frame(AMPHIBOX_SPACE_DMA, frame, frame);
            }
        }
    }
}

/* Marks a domain free, with no request and no timer. */
static void free_domain_record(uint64_t domain)
{
    domain_phase[domain] = PHASE_FREE;
    domain_kind[domain] = 0UL;
    domain_vcpus[domain] = 0UL;
    for (uint64_t slot = 0; slot < AMPHIBOX_SLOT_COUNT; slot++) {
        reply_address[domain][slot] = NO_ADDRESS;
        reply_capacity[domain][slot] = 0UL;
    }
    for (uint64_t vcpu = 0; vcpu < AMPHIBOX_VCPU_COUNT; vcpu++) {
        vcpu_deadline[domain][vcpu] = 0UL;
    }
}

/* Leaves every domain free and empty. */
static void set_up_domains(void)
{
    for (uint64_t domain = 0; domain < AMPHIBOX_DOMAIN_COUNT; domain++) {
        free_domain_record(domain);
        for (uint64_t vcpu = 0; vcpu < AMPHIBOX_VCPU_COUNT; vcpu++) {
            vcpu_busy[domain][vcpu] = 0UL;
        }
        for (uint64_t page = 0; page < AMPHIBOX_PAGE_COUNT; page++) {
            frame_at[domain][page] = NO_FRAME;
            clear_page(AMPHIBOX_SPACE_FIRST_DOMAIN + domain, page);
        }
    }
}

/* Records that the CPU runs the OS. */
static void forget_visit(uint64_t cpu)
{
    cpu_domain[cpu] = NO_DOMAIN;
    cpu_vcpu[cpu] = 0UL;
    cpu_buffer[cpu] = 0UL;
    cpu_buffer_size[cpu] = 0UL;
}

/* Starts to build a domain under a free number. Its kind and debug flag open its measurement. */
static uint64_t hypercall_create(uint64_t domain, uint64_t kind, uint64_t debug)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT || kind > AMPHIBOX_KIND_JAIL || debug > 1UL) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (domain_phase[domain] != PHASE_FREE) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    domain_phase[domain] = PHASE_BUILDING;
    domain_kind[domain] = kind;
    domain_vcpus[domain] = 0UL;
    perform_hash_start(domain);
    perform_hash_word(domain, kind);
    perform_hash_word(domain, debug);
    return AMPHIBOX_OK;
}

/* From here on, the OS and its devices find the target where they look for the frame. */
static void redirect_os(uint64_t frame, uint64_t target)
{
    map_frame(AMPHIBOX_SPACE_OS, frame, target);
    map_frame(AMPHIBOX_SPACE_DMA, frame, target);
    perform_flush(AMPHIBOX_SPACE_OS);
    perform_flush(AMPHIBOX_SPACE_DMA);
}

/* Puts a frame at a page of a domain. */
static void attach_frame(uint64_t domain, uint64_t page, uint64_t frame)
{
    frame_at[domain][page] = frame;
    map_frame(AMPHIBOX_SPACE_FIRST_DOMAIN + domain, page, frame);
}

/* Makes a frame private to a sandbox that is being built, and measures its place and content. */
static uint64_t hypercall_load(uint64_t domain, uint64_t page, uint64_t frame)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT || page >= AMPHIBOX_PAGE_COUNT ||
        frame >= AMPHIBOX_FRAME_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (domain_phase[domain] != PHASE_BUILDING) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    if (domain_kind[domain] == AMPHIBOX_KIND_JAIL) {
        return AMPHIBOX_ERROR_WRONG_KIND;
    }
    if (frame_owner[frame] != OWNER_OS) {
        return AMPHIBOX_ERROR_NOT_OWNER;
    }
    if (frame_at[domain][page] != NO_FRAME) {
        return AMPHIBOX_ERROR_ADDRESS_IN_USE;
    }
    redirect_os(frame, sink_frame);
    perform_hash_word(domain, AMPHIBOX_RECORD_LOAD);
    perform_hash_word(domain, page);
    set_owner(frame, OWNER_PRIVATE + OWNER_TAGS * domain);
    perform_hash_frame(domain, frame);
    attach_frame(domain, page, frame);
    return AMPHIBOX_OK;
}

/* Closes a domain's measurement and readies its vCPUs to start at the entry point. */
static uint64_t hypercall_launch(uint64_t domain, uint64_t entry, uint64_t vcpus)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT || entry >= AMPHIBOX_ENTRY_LIMIT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (vcpus == 0UL || vcpus > AMPHIBOX_VCPU_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (domain_phase[domain] != PHASE_BUILDING) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    domain_phase[domain] = PHASE_READY;
    domain_vcpus[domain] = vcpus;
    perform_hash_word(domain, AMPHIBOX_RECORD_LAUNCH);
    perform_hash_word(domain, entry);
    perform_hash_word(domain, vcpus);
    for (uint64_t vcpu = 0; vcpu < vcpus; vcpu++) {
        perform_start_vcpu(domain, vcpu, entry);
    }
    return AMPHIBOX_OK;
}

/* Zeroes a frame and makes it private to a sandbox that has run, at an unused page. */
static uint64_t hypercall_grant(uint64_t domain, uint64_t page, uint64_t frame)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT || page >= AMPHIBOX_PAGE_COUNT ||
        frame >= AMPHIBOX_FRAME_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (domain_phase[domain] != PHASE_RUNNING) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    if (domain_kind[domain] == AMPHIBOX_KIND_JAIL) {
        return AMPHIBOX_ERROR_WRONG_KIND;
    }
    if (frame_owner[frame] != OWNER_OS) {
        return AMPHIBOX_ERROR_NOT_OWNER;
    }
    if (frame_at[domain][page] != NO_FRAME) {
        return AMPHIBOX_ERROR_ADDRESS_IN_USE;
    }
    redirect_os(frame, sink_frame);
    perform_zero(frame);
    set_owner(frame, OWNER_PRIVATE + OWNER_TAGS * domain);
    attach_frame(domain, page, frame);
    return AMPHIBOX_OK;
}

/* Shares a frame of the OS with a jail. */
static uint64_t hypercall_lend(uint64_t domain, uint64_t page, uint64_t frame)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT || page >= AMPHIBOX_PAGE_COUNT ||
        frame >= AMPHIBOX_FRAME_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    const uint64_t phase = domain_phase[domain];
    if (phase == PHASE_FREE || phase == PHASE_STOPPED) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    if (domain_kind[domain] != AMPHIBOX_KIND_JAIL) {
        return AMPHIBOX_ERROR_WRONG_KIND;
    }
    if (frame_owner[frame] != OWNER_OS) {
        return AMPHIBOX_ERROR_NOT_OWNER;
    }
    if (frame_at[domain][page] != NO_FRAME) {
        return AMPHIBOX_ERROR_ADDRESS_IN_USE;
    }
    set_owner(frame, OWNER_LENT + OWNER_TAGS * domain);
    attach_frame(domain, page, frame);
    return AMPHIBOX_OK;
}

/* Runs a vCPU on this CPU until it leaves. Its request, if it makes one, goes to the buffer. */
static uint64_t hypercall_run(uint64_t cpu, uint64_t now, uint64_t domain, uint64_t vcpu,
    uint64_t buffer, uint64_t size)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    const uint64_t phase = domain_phase[domain];
    if (phase != PHASE_READY && phase != PHASE_RUNNING) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    if (vcpu >= domain_vcpus[domain]) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (vcpu_busy[domain][vcpu] != 0UL) {
        return AMPHIBOX_ERROR_BUSY;
    }
    if (buffer >= PHYSICAL_LIMIT || size > AMPHIBOX_FRAME_SIZE - buffer % AMPHIBOX_FRAME_SIZE) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (frame_owner[buffer / AMPHIBOX_FRAME_SIZE] != OWNER_OS) {
        return AMPHIBOX_ERROR_NOT_OWNER;
    }
    const uint64_t deadline = vcpu_deadline[domain][vcpu];
    const uint64_t space = AMPHIBOX_SPACE_FIRST_DOMAIN + domain;
    domain_phase[domain] = PHASE_RUNNING;
    vcpu_busy[domain][vcpu] = 1UL;
    cpu_domain[cpu] = domain;
    cpu_vcpu[cpu] = vcpu;
    cpu_buffer[cpu] = buffer;
    cpu_buffer_size[cpu] = size;
    if (deadline != 0UL && deadline <= now) {
        vcpu_deadline[domain][vcpu] = 0UL;
        perform_inject(domain, vcpu, AMPHIBOX_TIMER_VECTOR);
    }
    perform_enter(domain, vcpu, space, platform_table_base + space * TABLE_SIZE);
    return AMPHIBOX_OK;
}

/* Answers an outstanding request with no more bytes than it allowed, and frees its slot. */
static uint64_t hypercall_reply(uint64_t domain, uint64_t slot, uint64_t source, uint64_t length)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT || slot >= AMPHIBOX_SLOT_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (domain_phase[domain] != PHASE_RUNNING) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    const uint64_t address = reply_address[domain][slot];
    if (address >= NO_ADDRESS) {
        return AMPHIBOX_ERROR_NO_REQUEST;
    }
    if (length > reply_capacity[domain][slot]) {
        return AMPHIBOX_ERROR_TOO_LONG;
    }
    if (source >= PHYSICAL_LIMIT || length > AMPHIBOX_FRAME_SIZE - source % AMPHIBOX_FRAME_SIZE) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (frame_owner[source / AMPHIBOX_FRAME_SIZE] != OWNER_OS) {
        return AMPHIBOX_ERROR_NOT_OWNER;
    }
    const uint64_t frame = frame_at[domain][address / AMPHIBOX_FRAME_SIZE];
    if (frame >= NO_FRAME) {
        return AMPHIBOX_ERROR_NOT_MAPPED;
    }
    reply_address[domain][slot] = NO_ADDRESS;
    reply_capacity[domain][slot] = 0UL;
    perform_copy(frame * AMPHIBOX_FRAME_SIZE + address % AMPHIBOX_FRAME_SIZE, source, length);
    return AMPHIBOX_OK;
}

/* Makes an interrupt pending for a jail's vCPU. */
static uint64_t hypercall_interrupt(uint64_t domain, uint64_t vcpu, uint64_t vector)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (vector < AMPHIBOX_FIRST_INTERRUPT_VECTOR || vector >= AMPHIBOX_VECTOR_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (domain_phase[domain] != PHASE_RUNNING) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    if (domain_kind[domain] != AMPHIBOX_KIND_JAIL) {
        return AMPHIBOX_ERROR_WRONG_KIND;
    }
    if (vcpu >= domain_vcpus[domain]) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (vcpu_busy[domain][vcpu] != 0UL) {
        return AMPHIBOX_ERROR_BUSY;
    }
    perform_inject(domain, vcpu, vector);
    return AMPHIBOX_OK;
}

/* Whether a CPU is running the domain. */
static uint64_t has_busy_vcpu(uint64_t domain)
{
    for (uint64_t vcpu = 0; vcpu < AMPHIBOX_VCPU_COUNT; vcpu++) {
        if (vcpu_busy[domain][vcpu] != 0UL) {
            return 1UL;
        }
    }
    return 0UL;
}

/* Stops a domain for good. None of its vCPUs may be on a CPU. */
static uint64_t hypercall_stop(uint64_t domain)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    const uint64_t phase = domain_phase[domain];
    if (phase == PHASE_FREE || phase == PHASE_STOPPED) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    const uint64_t running = has_busy_vcpu(domain);
    if (running != 0UL) {
        return AMPHIBOX_ERROR_BUSY;
    }
    domain_phase[domain] = PHASE_STOPPED;
    return AMPHIBOX_OK;
}

/* From here on, no CPU reaches the frame that was at a page of a domain. */
static void detach_page(uint64_t domain, uint64_t page)
{
    frame_at[domain][page] = NO_FRAME;
    clear_page(AMPHIBOX_SPACE_FIRST_DOMAIN + domain, page);
    perform_flush(AMPHIBOX_SPACE_FIRST_DOMAIN + domain);
}

/* Takes a frame from a sandbox, zeroes it, and only then shows it to the OS. */
static void return_private_frame(uint64_t domain, uint64_t page, uint64_t frame)
{
    detach_page(domain, page);
    perform_zero(frame);
    set_owner(frame, OWNER_OS);
    redirect_os(frame, frame);
}

/* Takes one frame back: from a jail at any time, or zeroed from a sandbox that is stopped. */
static uint64_t hypercall_reclaim(uint64_t domain, uint64_t page)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT || page >= AMPHIBOX_PAGE_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    const uint64_t frame = frame_at[domain][page];
    if (frame >= NO_FRAME) {
        return AMPHIBOX_ERROR_NOT_MAPPED;
    }
    if (domain_kind[domain] == AMPHIBOX_KIND_JAIL) {
        detach_page(domain, page);
        set_owner(frame, OWNER_OS);
        return AMPHIBOX_OK;
    }
    if (domain_phase[domain] != PHASE_STOPPED) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    return_private_frame(domain, page, frame);
    return AMPHIBOX_OK;
}

/* Whether the domain still maps a frame. */
static uint64_t has_frames(uint64_t domain)
{
    for (uint64_t page = 0; page < AMPHIBOX_PAGE_COUNT; page++) {
        if (frame_at[domain][page] != NO_FRAME) {
            return 1UL;
        }
    }
    return 0UL;
}

/* Frees the number of a stopped domain that has no frames left, and wipes its registers. */
static uint64_t hypercall_destroy(uint64_t domain)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (domain_phase[domain] != PHASE_STOPPED) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    const uint64_t holding = has_frames(domain);
    if (holding != 0UL) {
        return AMPHIBOX_ERROR_BUSY;
    }
    free_domain_record(domain);
    for (uint64_t vcpu = 0; vcpu < AMPHIBOX_VCPU_COUNT; vcpu++) {
        perform_wipe_vcpu(domain, vcpu);
    }
    perform_hash_start(domain);
    perform_flush(AMPHIBOX_SPACE_FIRST_DOMAIN + domain);
    return AMPHIBOX_OK;
}

/* Returns this CPU to the OS, with a reason and three words. */
static void leave_vcpu(uint64_t cpu, uint64_t reason, uint64_t first, uint64_t second,
    uint64_t third)
{
    vcpu_busy[cpu_domain[cpu]][cpu_vcpu[cpu]] = 0UL;
    forget_visit(cpu);
    perform_leave(reason, first, second, third);
}

/* Copies length bytes to the call buffer and returns to the OS. A reply of at most capacity bytes
 * may then overwrite them. */
static uint64_t hypercall_request(uint64_t cpu, uint64_t slot, uint64_t address, uint64_t length,
    uint64_t capacity)
{
    const uint64_t domain = cpu_domain[cpu];
    const uint64_t buffer = cpu_buffer[cpu];
    if (domain_kind[domain] == AMPHIBOX_KIND_JAIL) {
        return AMPHIBOX_ERROR_WRONG_KIND;
    }
    if (slot >= AMPHIBOX_SLOT_COUNT || address >= NO_ADDRESS) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (length > AMPHIBOX_FRAME_SIZE - address % AMPHIBOX_FRAME_SIZE) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (capacity > AMPHIBOX_FRAME_SIZE - address % AMPHIBOX_FRAME_SIZE) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (reply_address[domain][slot] != NO_ADDRESS) {
        return AMPHIBOX_ERROR_BUSY;
    }
    const uint64_t frame = frame_at[domain][address / AMPHIBOX_FRAME_SIZE];
    if (frame >= NO_FRAME) {
        return AMPHIBOX_ERROR_NOT_MAPPED;
    }
    if (length > cpu_buffer_size[cpu]) {
        return AMPHIBOX_ERROR_TOO_LONG;
    }
    if (frame_owner[buffer / AMPHIBOX_FRAME_SIZE] != OWNER_OS) {
        return AMPHIBOX_ERROR_NOT_OWNER;
    }
    reply_address[domain][slot] = address;
    reply_capacity[domain][slot] = capacity;
    perform_copy(buffer, frame * AMPHIBOX_FRAME_SIZE + address % AMPHIBOX_FRAME_SIZE, length);
    leave_vcpu(cpu, AMPHIBOX_EXIT_REQUEST, slot, length, capacity);
    return AMPHIBOX_OK;
}

/* Returns to the OS with two words and the deadline of this vCPU's timer. */
static uint64_t hypercall_yield(uint64_t cpu, uint64_t code, uint64_t detail)
{
    const uint64_t deadline = vcpu_deadline[cpu_domain[cpu]][cpu_vcpu[cpu]];
    leave_vcpu(cpu, AMPHIBOX_EXIT_YIELDED, code, detail, deadline);
    return AMPHIBOX_OK;
}

/* Gives the frame at a page back, zeroed, and returns to the OS. */
static uint64_t hypercall_release(uint64_t cpu, uint64_t page)
{
    const uint64_t domain = cpu_domain[cpu];
    if (domain_kind[domain] == AMPHIBOX_KIND_JAIL) {
        return AMPHIBOX_ERROR_WRONG_KIND;
    }
    if (page >= AMPHIBOX_PAGE_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    const uint64_t frame = frame_at[domain][page];
    if (frame >= NO_FRAME) {
        return AMPHIBOX_ERROR_NOT_MAPPED;
    }
    return_private_frame(domain, page, frame);
    leave_vcpu(cpu, AMPHIBOX_EXIT_RELEASED, page, 0UL, 0UL);
    return AMPHIBOX_OK;
}

/* Sets the timer of one of the caller's vCPUs, or clears it with 0. The first run at or after the
 * deadline delivers the timer's interrupt. */
static uint64_t hypercall_set_timer(uint64_t cpu, uint64_t vcpu, uint64_t deadline)
{
    const uint64_t domain = cpu_domain[cpu];
    if (vcpu >= domain_vcpus[domain]) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    vcpu_deadline[domain][vcpu] = deadline;
    return AMPHIBOX_OK;
}

/* Drops the caller's cached translations on every CPU. */
static uint64_t hypercall_flush(uint64_t cpu)
{
    perform_flush(AMPHIBOX_SPACE_FIRST_DOMAIN + cpu_domain[cpu]);
    return AMPHIBOX_OK;
}

/* Sends length bytes to a channel of the hypervisor, whose answer of at most capacity bytes
 * overwrites them. */
static uint64_t hypercall_exchange(uint64_t cpu, uint64_t channel, uint64_t address,
    uint64_t length, uint64_t capacity)
{
    const uint64_t domain = cpu_domain[cpu];
    if (domain_kind[domain] == AMPHIBOX_KIND_JAIL) {
        return AMPHIBOX_ERROR_WRONG_KIND;
    }
    if (channel > AMPHIBOX_CHANNEL_CONSOLE) {
        return AMPHIBOX_ERROR_UNAVAILABLE;
    }
    if (channel == AMPHIBOX_CHANNEL_MICRO_TPM && platform_channels % 2UL == 0UL) {
        return AMPHIBOX_ERROR_UNAVAILABLE;
    }
    if (channel == AMPHIBOX_CHANNEL_CONSOLE && platform_channels / 2UL % 2UL == 0UL) {
        return AMPHIBOX_ERROR_UNAVAILABLE;
    }
    if (address >= NO_ADDRESS) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (length > AMPHIBOX_FRAME_SIZE - address % AMPHIBOX_FRAME_SIZE) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (capacity > AMPHIBOX_FRAME_SIZE - address % AMPHIBOX_FRAME_SIZE) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    const uint64_t frame = frame_at[domain][address / AMPHIBOX_FRAME_SIZE];
    if (frame >= NO_FRAME) {
        return AMPHIBOX_ERROR_NOT_MAPPED;
    }
    const uint64_t physical = frame * AMPHIBOX_FRAME_SIZE + address % AMPHIBOX_FRAME_SIZE;
    perform_send(domain, channel, physical, length);
    perform_receive(domain, channel, physical, capacity);
    return AMPHIBOX_OK;
}

/* Ends the access for which a jail's vCPU last yielded. If that was a read, it gets the word. */
static uint64_t hypercall_answer(uint64_t domain, uint64_t vcpu, uint64_t word)
{
    if (domain >= AMPHIBOX_DOMAIN_COUNT) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (domain_phase[domain] != PHASE_RUNNING) {
        return AMPHIBOX_ERROR_WRONG_STATE;
    }
    if (domain_kind[domain] != AMPHIBOX_KIND_JAIL) {
        return AMPHIBOX_ERROR_WRONG_KIND;
    }
    if (vcpu >= domain_vcpus[domain]) {
        return AMPHIBOX_ERROR_BAD_ARGUMENT;
    }
    if (vcpu_busy[domain][vcpu] != 0UL) {
        return AMPHIBOX_ERROR_BUSY;
    }
    perform_answer(domain, vcpu, word);
    return AMPHIBOX_OK;
}

/* Checks the platform and builds all tables. Call it once, before any guest runs, with the memory
 * map in the region arrays. The hypervisor has the frames from hypervisor_first up to
 * hypervisor_end, which is the sink. */
uint64_t monitor_boot(uint64_t table_base, uint64_t nested_format, uint64_t dma_format,
    uint64_t channels, uint64_t hypervisor_first, uint64_t hypervisor_end, uint64_t region_count)
{
    if (region_count > AMPHIBOX_REGION_COUNT) {
        return AMPHIBOX_ERROR_MAP_TOO_LARGE;
    }
    const uint64_t too_much_ram = ram_exceeds_limit(region_count);
    if (too_much_ram != 0UL) {
        return AMPHIBOX_ERROR_MAP_TOO_LARGE;
    }
    if (nested_format != AMPHIBOX_FORMAT_NPT && nested_format != AMPHIBOX_FORMAT_EPT) {
        return AMPHIBOX_ERROR_BAD_PLATFORM;
    }
    if (dma_format != AMPHIBOX_FORMAT_AMD_VI && dma_format != AMPHIBOX_FORMAT_VT_D) {
        return AMPHIBOX_ERROR_BAD_PLATFORM;
    }
    if (hypervisor_first >= hypervisor_end || hypervisor_end >= AMPHIBOX_FRAME_COUNT) {
        return AMPHIBOX_ERROR_BAD_PLATFORM;
    }
    if (table_base % TABLE_SIZE != 0UL || table_base > PHYSICAL_LIMIT) {
        return AMPHIBOX_ERROR_BAD_PLATFORM;
    }
    if (table_base < hypervisor_first * AMPHIBOX_FRAME_SIZE) {
        return AMPHIBOX_ERROR_BAD_PLATFORM;
    }
    if (table_base + TABLE_COUNT * TABLE_SIZE > hypervisor_end * AMPHIBOX_FRAME_SIZE) {
        return AMPHIBOX_ERROR_BAD_PLATFORM;
    }
    const uint64_t sink_is_ram = is_wholly_ram(hypervisor_end, region_count);
    if (sink_is_ram == 0UL) {
        return AMPHIBOX_ERROR_BAD_PLATFORM;
    }
    platform_table_base = table_base;
    platform_nested_format = nested_format;
    platform_dma_format = dma_format;
    platform_channels = channels;
    sink_frame = hypervisor_end;
    set_up_spaces();
    set_up_frames(hypervisor_first, region_count);
    set_up_domains();
    for (uint64_t cpu = 0; cpu < AMPHIBOX_CPU_COUNT; cpu++) {
        forget_visit(cpu);
    }
    return AMPHIBOX_OK;
}

/* Performs a hypercall and returns its status. Only one CPU may be in it at a time. The CPU's
 * number is below AMPHIBOX_CPU_COUNT, privilege is the caller's ring, and now is a clock that no
 * guest can set. */
uint64_t monitor_hypercall(uint64_t cpu, uint64_t privilege, uint64_t now, uint64_t number,
    uint64_t argument0, uint64_t argument1, uint64_t argument2, uint64_t argument3)
{
    if (privilege != 0UL) {
        return AMPHIBOX_ERROR_NOT_PRIVILEGED;
    }
    if (number == AMPHIBOX_CALL_CREATE) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_create(argument0, argument1, argument2);
        return status;
    }
    if (number == AMPHIBOX_CALL_LOAD) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_load(argument0, argument1, argument2);
        return status;
    }
    if (number == AMPHIBOX_CALL_LAUNCH) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_launch(argument0, argument1, argument2);
        return status;
    }
    if (number == AMPHIBOX_CALL_GRANT) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_grant(argument0, argument1, argument2);
        return status;
    }
    if (number == AMPHIBOX_CALL_LEND) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_lend(argument0, argument1, argument2);
        return status;
    }
    if (number == AMPHIBOX_CALL_RUN) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_run(cpu, now, argument0, argument1, argument2, argument3);
        return status;
    }
    if (number == AMPHIBOX_CALL_REPLY) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_reply(argument0, argument1, argument2, argument3);
        return status;
    }
    if (number == AMPHIBOX_CALL_INTERRUPT) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_interrupt(argument0, argument1, argument2);
        return status;
    }
    if (number == AMPHIBOX_CALL_STOP) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_stop(argument0);
        return status;
    }
    if (number == AMPHIBOX_CALL_RECLAIM) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_reclaim(argument0, argument1);
        return status;
    }
    if (number == AMPHIBOX_CALL_DESTROY) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_destroy(argument0);
        return status;
    }
    if (number == AMPHIBOX_CALL_REQUEST) {
        if (cpu_domain[cpu] >= NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_request(cpu, argument0, argument1, argument2, argument3);
        return status;
    }
    if (number == AMPHIBOX_CALL_YIELD) {
        if (cpu_domain[cpu] >= NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_yield(cpu, argument0, argument1);
        return status;
    }
    if (number == AMPHIBOX_CALL_RELEASE) {
        if (cpu_domain[cpu] >= NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_release(cpu, argument0);
        return status;
    }
    if (number == AMPHIBOX_CALL_SET_TIMER) {
        if (cpu_domain[cpu] >= NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_set_timer(cpu, argument0, argument1);
        return status;
    }
    if (number == AMPHIBOX_CALL_FLUSH) {
        if (cpu_domain[cpu] >= NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_flush(cpu);
        return status;
    }
    if (number == AMPHIBOX_CALL_EXCHANGE) {
        if (cpu_domain[cpu] >= NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_exchange(cpu, argument0, argument1, argument2, argument3);
        return status;
    }
    if (number == AMPHIBOX_CALL_ANSWER) {
        if (cpu_domain[cpu] != NO_DOMAIN) {
            return AMPHIBOX_ERROR_WRONG_CALLER;
        }
        const uint64_t status = hypercall_answer(argument0, argument1, argument2);
        return status;
    }
    return AMPHIBOX_ERROR_UNKNOWN_CALL;
}
