/*
 * Page tables (APM vol. 2, 5.3.3). A page that holds data is always present: without ENTRY_USER it
 * stands for PROT_NONE. Every root shares the runtime's three entries in its upper half.
 *
 * Other vCPUs walk the tables while they change, so each entry changes by one store, and is cleared
 * before its page is freed. translations.c deals with what they have cached.
 */
#include "sandbox/memory/internal.h"

#define TABLE_ENTRIES 512
#define GROUP_ENTRIES 8 /* most are empty, so a search tests this many at once */
#define PAGE_SHIFT 12
#define LEVEL_SHIFT 9
#define LEAF_TABLE_SHIFT (PAGE_SHIFT + LEVEL_SHIFT)
#define ROOT_SHIFT 39
#define ENTRY_ADDRESS UINT64_C(0x000ffffffffff000)
#define DIRECT_TABLE_COUNT (AMPHIBOX_PAGE_COUNT / TABLE_ENTRIES)

/* Set from the start, so no vCPU ever writes an entry, and a change needs no atomic exchange. */
#define ENTRY_ACCESSED UINT64_C(0x20)
#define ENTRY_DIRTY UINT64_C(0x40)
#define ENTRY_IN_USE (ENTRY_PRESENT | ENTRY_ACCESSED)

/* Visits the present pages of a range, in time that a vast reservation does not raise. */
struct cursor {
    const struct space *space;
    uint64_t address, end;
    uint64_t *entry; /* that of `address`, or null before the first */
};

static _Alignas(PAGE_SIZE) uint64_t direct_upper[TABLE_ENTRIES];
static _Alignas(PAGE_SIZE) uint64_t direct_lower[AMPHIBOX_PAGE_COUNT];
static _Alignas(PAGE_SIZE) uint64_t heap_upper[TABLE_ENTRIES];

static size_t table_index(uint64_t address, unsigned shift)
{
    return (address >> shift) % TABLE_ENTRIES;
}

static void *entry_target(uint64_t entry)
{
    return direct_pointer(entry & ENTRY_ADDRESS);
}

static void store(uint64_t *entry, uint64_t value)
{
    *(volatile uint64_t *)entry = value;
}

/* Gives what it led to. */
static void *clear(uint64_t *entry)
{
    void *target = entry_target(*entry);

    store(entry, 0);
    return target;
}

void paging_start(void)
{
    const uint64_t data = ENTRY_IN_USE | ENTRY_WRITABLE | ENTRY_NO_EXECUTE;

    for (uint64_t page = 0; page < AMPHIBOX_PAGE_COUNT; page++) {
        direct_lower[page] = page * AMPHIBOX_FRAME_SIZE | data | ENTRY_LARGE | ENTRY_DIRTY;
    }
    for (size_t table = 0; table < DIRECT_TABLE_COUNT; table++) {
        direct_upper[table] = physical_address(&direct_lower[table * TABLE_ENTRIES]) | data;
    }
    root_table[table_index(DIRECT_BASE, ROOT_SHIFT)] = physical_address(direct_upper) | data;
    root_table[table_index(HEAP_BASE, ROOT_SHIFT)] = physical_address(heap_upper) | data;
}

bool paging_create(struct space *space)
{
    space->root_table = page_create(USE_RUNTIME, root_table);
    return space->root_table != NULL;
}

/*
 * The next entry in use from `*address` on among those that cover 1 << `level` bytes, or null.
 * It advances the address to there.
 */
static uint64_t *seek(const struct space *space, uint64_t *address, uint64_t end, unsigned level)
{
    uint64_t *table = space->root_table;
    unsigned shift = ROOT_SHIFT;

    while (*address < end) {
        size_t index = table_index(*address, shift);

        if (table[index] == 0) {
            *address = ((*address >> shift) + 1) << shift;
            if (index == TABLE_ENTRIES - 1) {
                table = space->root_table;
                shift = ROOT_SHIFT;
            }
        } else if (shift == level) {
            return &table[index];
        } else {
            table = entry_target(table[index]);
            shift -= LEVEL_SHIFT;
        }
    }
    return NULL;
}

static inline bool advance(struct cursor *cursor)
{
    while (cursor->entry != NULL) {
        cursor->address += PAGE_SIZE;
        cursor->entry++;
        if (cursor->address >= cursor->end || (uintptr_t)cursor->entry % PAGE_SIZE == 0) {
            break;
        }
        if (*cursor->entry != 0) {
            return true;
        }
    }
    cursor->entry = seek(cursor->space, &cursor->address, cursor->end, PAGE_SHIFT);
    return cursor->entry != NULL;
}

static uint64_t *create_entry(struct space *space, uint64_t address)
{
    uint64_t *table = space->root_table;

    for (unsigned shift = ROOT_SHIFT; shift > PAGE_SHIFT; shift -= LEVEL_SHIFT) {
        uint64_t *entry = &table[table_index(address, shift)];

        if (*entry == 0) {
            void *lower = page_allocate();

            if (lower == NULL) {
                return NULL;
            }
            store(entry, physical_address(lower) | ENTRY_IN_USE | ENTRY_WRITABLE | ENTRY_USER);
        }
        table = entry_target(*entry);
    }
    return &table[table_index(address, PAGE_SHIFT)];
}

static uint64_t with_protection(uint64_t address, uint64_t entry, int protection)
{
    entry = (entry & ENTRY_ADDRESS) | ENTRY_IN_USE | ENTRY_DIRTY;
    if (protection != PROT_NONE && address < USER_END) {
        entry |= ENTRY_USER;
    }
    if ((protection & PROT_WRITE) != 0) {
        entry |= ENTRY_WRITABLE;
    }
    return (protection & PROT_EXEC) != 0 ? entry : entry | ENTRY_NO_EXECUTE;
}

static uint64_t descend(uint64_t entry, uint64_t address, unsigned shift)
{
    return entry != 0 ? ((const uint64_t *)entry_target(entry))[table_index(address, shift)] : 0;
}

char *paging_lookup(const struct space *space, uint64_t address, int access)
{
    uint64_t entry = address < USER_END ? space->root_table[table_index(address, ROOT_SHIFT)] : 0;

    entry = descend(entry, address, LEAF_TABLE_SHIFT + LEVEL_SHIFT);
    entry = descend(entry, address, LEAF_TABLE_SHIFT);
    entry = descend(entry, address, PAGE_SHIFT);
    if (entry == 0 || (access != PROT_NONE && (entry & ENTRY_USER) == 0) ||
        (access == PROT_WRITE && (entry & ENTRY_WRITABLE) == 0) ||
        (access == PROT_EXEC && (entry & ENTRY_NO_EXECUTE) != 0)) {
        return NULL;
    }
    return entry_target(entry);
}

/* A translation that only lacks a right may stay: at worst it causes one idle fault. */
bool paging_map(struct space *space, uint64_t address, const void *page, int protection)
{
    uint64_t *entry = create_entry(space, address);

    if (entry == NULL) {
        page_free(page);
        return false;
    }
    /* The old page goes first, or one vCPU could write the new while another reads the old. */
    if (*entry != 0 && entry_target(*entry) != page) {
        translations_free_page(space, clear(entry));
        translations_drop(space, address, address + PAGE_SIZE);
    } else if (*entry != 0) {
        page_free(page);
    }
    store(entry, with_protection(address, physical_address(page), protection));
    return true;
}

static uint64_t rights_of(uint64_t entry)
{
    return (entry ^ ENTRY_NO_EXECUTE) & (ENTRY_USER | ENTRY_WRITABLE | ENTRY_NO_EXECUTE);
}

void paging_protect(struct space *space, uint64_t start, uint64_t end, int protection)
{
    uint64_t lost = 0;
    uint64_t gained = 0;

    for (struct cursor cursor = {space, start, end, NULL}; advance(&cursor);) {
        uint64_t old = *cursor.entry;
        int allowed = (old & ENTRY_WRITABLE) != 0 ? protection : without_writing(protection);

        store(cursor.entry, with_protection(cursor.address, old, allowed));
        lost |= rights_of(old) & ~rights_of(*cursor.entry);
        gained |= rights_of(*cursor.entry) & ~rights_of(old);
    }
    if (lost != 0) {
        translations_drop(space, start, end);
    } else if (gained != 0) {
        translations_drop_here(space, start, end);
    }
}

static inline bool group_is_empty(const uint64_t *group)
{
    return (group[0] | group[1] | group[2] | group[3] | group[4] | group[5] | group[6] |
            group[7]) == 0;
}

static bool is_empty(const uint64_t *table)
{
    for (size_t index = 0; index < TABLE_ENTRIES; index += GROUP_ENTRIES) {
        if (!group_is_empty(&table[index])) {
            return false;
        }
    }
    return true;
}

/* Frees the empty tables over a range that has no page left. The heap's uppermost is a variable. */
static bool prune(struct space *space, uint64_t start, uint64_t end)
{
    unsigned top_level = start < USER_END ? ROOT_SHIFT : ROOT_SHIFT - LEVEL_SHIFT;
    bool has_freed = false;

    for (unsigned level = LEAF_TABLE_SHIFT; level <= top_level; level += LEVEL_SHIFT) {
        uint64_t span = UINT64_C(1) << level;
        uint64_t address = start;

        for (uint64_t *entry; (entry = seek(space, &address, end, level)) != NULL;) {
            bool is_covered = address % span == 0 && end - address >= span;

            if (is_covered || is_empty(entry_target(*entry))) {
                translations_free_table(space, clear(entry));
                has_freed = true;
            }
            address += span - address % span;
        }
    }
    return has_freed;
}

void paging_discard(struct space *space, uint64_t start, uint64_t end)
{
    bool has_changed = false;

    for (struct cursor cursor = {space, start, end, NULL}; advance(&cursor);) {
        translations_free_page(space, clear(cursor.entry));
        has_changed = true;
    }
    if (prune(space, start, end) || has_changed) {
        translations_drop(space, start, end);
    }
}

/* Frees a table, and with `free_lower` what its first entries lead to. */
static inline void free_table(const uint64_t *table, size_t count, void (*free_lower)(const void *))
{
    for (const uint64_t *group = table; group < table + count; group += GROUP_ENTRIES) {
        if (group_is_empty(group)) {
            continue;
        }
        for (size_t index = 0; index < GROUP_ENTRIES; index++) {
            if (group[index] != 0) {
                free_lower(entry_target(group[index]));
            }
        }
    }
    page_free(table);
}

static void free_leaf_table(const void *table)
{
    free_table(table, TABLE_ENTRIES, page_free);
}

static void free_middle_table(const void *table)
{
    free_table(table, TABLE_ENTRIES, free_leaf_table);
}

static void free_upper_table(const void *table)
{
    free_table(table, TABLE_ENTRIES, free_middle_table);
}

void paging_destroy(struct space *space)
{
    if (space == current_space()) {
        space_activate(NULL);
    }
    if (space_is_live_elsewhere(space)) {
        paging_discard(space, 0, USER_END + PAGE_SIZE);
    }
    free_table(space->root_table, TABLE_ENTRIES / 2, free_upper_table);
}

bool paging_copy(struct space *from, struct space *to, const struct region *region)
{
    uint64_t kept = region->backing == BACKING_SHARED ? UINT64_MAX : ~(uint64_t)ENTRY_WRITABLE;
    uint64_t table_end = 0;
    uint64_t *table = NULL;

    for (struct cursor cursor = {from, region->start, region->end, NULL}; advance(&cursor);) {
        if (table == NULL || cursor.address >= table_end) {
            uint64_t table_start = cursor.address >> LEAF_TABLE_SHIFT << LEAF_TABLE_SHIFT;

            table_end = table_start + TABLE_ENTRIES * PAGE_SIZE;
            table = create_entry(to, table_start);
            if (table == NULL) {
                return false;
            }
        }
        store(cursor.entry, *cursor.entry & kept);
        table[table_index(cursor.address, PAGE_SHIFT)] = *cursor.entry;
        page_hold(entry_target(*cursor.entry));
    }
    return true;
}

bool paging_move(struct space *space, uint64_t start, uint64_t end, uint64_t destination)
{
    uint64_t distance = destination - start;

    for (struct cursor cursor = {space, start, end, NULL}; advance(&cursor);) {
        uint64_t *entry = create_entry(space, cursor.address + distance);

        if (entry == NULL) {
            paging_discard(space, destination, end + distance);
            return false;
        }
        store(entry, *cursor.entry);
        page_hold(entry_target(*entry));
    }
    paging_discard(space, start, end);
    return true;
}

uint64_t paging_count(const struct space *space, uint64_t start, uint64_t end)
{
    uint64_t count = 0;

    for (struct cursor cursor = {space, start, end, NULL}; advance(&cursor);) {
        count++;
    }
    return count;
}
