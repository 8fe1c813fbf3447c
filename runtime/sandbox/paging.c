/*
 * The runtime's page tables (APM vol. 2, 5.3.3). A page that holds data is always present: without
 * ENTRY_USER it stands for PROT_NONE.
 */
#include "sandbox/memory.h"

#define TABLE_ENTRIES 512
#define PAGE_SHIFT 12
#define LEVEL_SHIFT 9
#define ROOT_SHIFT 39
#define ENTRY_BORROWED UINT64_C(0x200) /* a bit that the CPU leaves to software */
#define ENTRY_ADDRESS UINT64_C(0x000ffffffffff000)
#define DIRECT_TABLE_COUNT (AMPHIBOX_PAGE_COUNT / TABLE_ENTRIES)

extern uint64_t root_table[TABLE_ENTRIES];

static _Alignas(PAGE_SIZE) uint64_t direct_upper[TABLE_ENTRIES];
static _Alignas(PAGE_SIZE) uint64_t direct_lower[AMPHIBOX_PAGE_COUNT];

static size_t table_index(uint64_t address, unsigned shift)
{
    return (address >> shift) % TABLE_ENTRIES;
}

static void *entry_target(uint64_t entry)
{
    return direct_pointer(entry & ENTRY_ADDRESS);
}

static void invalidate(uint64_t address)
{
    __asm__ volatile("invlpg (%0)" : : "r"(address) : "memory");
}

void paging_start(void)
{
    const uint64_t data = ENTRY_PRESENT | ENTRY_WRITABLE | ENTRY_NO_EXECUTE;

    for (uint64_t page = 0; page < AMPHIBOX_PAGE_COUNT; page++) {
        direct_lower[page] = page * AMPHIBOX_FRAME_SIZE | data | ENTRY_LARGE;
    }
    for (size_t table = 0; table < DIRECT_TABLE_COUNT; table++) {
        direct_upper[table] = physical_address(&direct_lower[table * TABLE_ENTRIES]) | data;
    }
    root_table[table_index(DIRECT_BASE, ROOT_SHIFT)] = physical_address(direct_upper) | data;
    root_table[0] = 0;
    __asm__ volatile("mov %0, %%cr3" : : "r"(physical_address(root_table)) : "memory");
}

/* The last entry that a walk reaches. `shift` tells how much of the address space it covers. */
static uint64_t *walk(uint64_t address, unsigned *shift)
{
    uint64_t *entry = &root_table[table_index(address, ROOT_SHIFT)];

    for (*shift = ROOT_SHIFT; *shift > PAGE_SHIFT && *entry != 0;) {
        *shift -= LEVEL_SHIFT;
        entry = (uint64_t *)entry_target(*entry) + table_index(address, *shift);
    }
    return entry;
}

static uint64_t *create_entry(uint64_t address)
{
    for (;;) {
        unsigned shift;
        uint64_t *entry = walk(address, &shift);

        if (shift == PAGE_SHIFT) {
            return entry;
        }
        void *table = page_allocate();

        if (table == NULL) {
            finish(ENDING_OUT_OF_MEMORY, 0);
        }
        *entry = physical_address(table) | ENTRY_PRESENT | ENTRY_WRITABLE | ENTRY_USER;
    }
}

/* Advances to the next present page before `end`, in time that a vast reservation does not raise.
 */
static uint64_t *next_present(uint64_t *address, uint64_t end)
{
    while (*address < end) {
        unsigned shift;
        uint64_t *entry = walk(*address, &shift);

        if (*entry != 0) {
            return entry;
        }
        *address = ((*address >> shift) + 1) << shift;
    }
    return NULL;
}

static uint64_t with_protection(uint64_t entry, int protection)
{
    entry = (entry & (ENTRY_ADDRESS | ENTRY_BORROWED)) | ENTRY_PRESENT;
    if (protection != PROT_NONE) {
        entry |= ENTRY_USER;
    }
    if ((protection & PROT_WRITE) != 0 && (entry & ENTRY_BORROWED) == 0) {
        entry |= ENTRY_WRITABLE;
    }
    return (protection & PROT_EXEC) != 0 ? entry : entry | ENTRY_NO_EXECUTE;
}

char *paging_lookup(uint64_t address, int access)
{
    unsigned shift;
    uint64_t entry = address < USER_END ? *walk(address, &shift) : 0;

    if ((entry & ENTRY_USER) == 0 || (access == PROT_WRITE && (entry & ENTRY_WRITABLE) == 0) ||
        (access == PROT_EXEC && (entry & ENTRY_NO_EXECUTE) != 0)) {
        return NULL;
    }
    return entry_target(entry);
}

void paging_map(uint64_t address, const void *page, int protection, bool borrowed)
{
    uint64_t *entry = create_entry(address);
    bool replaces = *entry != 0;

    *entry = with_protection(physical_address(page) | (borrowed ? ENTRY_BORROWED : 0), protection);
    if (replaces) {
        invalidate(address);
    }
}

void paging_protect(uint64_t start, uint64_t end, int protection)
{
    for (uint64_t *entry; (entry = next_present(&start, end)) != NULL; start += PAGE_SIZE) {
        *entry = with_protection(*entry, protection);
        invalidate(start);
    }
}

void paging_discard(uint64_t start, uint64_t end)
{
    for (uint64_t *entry; (entry = next_present(&start, end)) != NULL; start += PAGE_SIZE) {
        if ((*entry & ENTRY_BORROWED) == 0) {
            page_free(entry_target(*entry));
        }
        *entry = 0;
        invalidate(start);
    }
}

void paging_move(uint64_t start, uint64_t end, uint64_t destination)
{
    uint64_t distance = destination - start;

    for (uint64_t *entry; (entry = next_present(&start, end)) != NULL; start += PAGE_SIZE) {
        *create_entry(start + distance) = *entry;
        *entry = 0;
        invalidate(start);
    }
}
