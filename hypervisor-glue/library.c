#include "library.h"

#include "memory.h"
#include "x86.h"

#define CANARY_OFFSET 0x28

/* The canary is a constant: it catches accidents, and no guest chooses a length. */
static const struct {
    uint8_t unused[CANARY_OFFSET];
    uint64_t canary;
} thread_block = {.canary = 0x6F62696870AD0A00};

SECRET static struct sse_state guest_sse;
SECRET static uint64_t guest_fs_base;

void library_enter(void)
{
    save_sse(&guest_sse);
    guest_fs_base = read_msr(MSR_FS_BASE);
    write_msr(MSR_FS_BASE, physical_address(&thread_block));
}

void library_leave(void)
{
    write_msr(MSR_FS_BASE, guest_fs_base);
    load_sse(&guest_sse);
}
