#include "sandbox/bearssl.h"

#include <string.h>

#include "sandbox/machine.h"

#define CANARY_OFFSET 0x28

static struct {
    uint8_t unused[CANARY_OFFSET];
    uint64_t canary;
} thread_block;

/* The runtime's lock guards these. */
static struct vector_state program_vectors;
static uint64_t program_fs_base;
static unsigned depth;

void bearssl_enter(void)
{
    if (depth++ > 0) {
        return;
    }
    if (thread_block.canary == 0) {
        thread_block.canary = random_word();
    }
    vector_state_save(&program_vectors);
    program_fs_base = cpu_read_msr(MSR_FS_BASE);
    cpu_write_msr(MSR_FS_BASE, (uintptr_t)&thread_block);
}

void bearssl_leave(void)
{
    if (--depth == 0) {
        cpu_write_msr(MSR_FS_BASE, program_fs_base);
        vector_state_load(&program_vectors);
    }
}

/* BearSSL needs these of the C library. */

_Noreturn void __stack_chk_fail(void)
{
    finish(ENDING_RUNTIME_FAULT, EXCEPTION_STACK);
}

void *__memcpy_chk(void *destination, const void *source, size_t size, size_t capacity)
{
    if (size > capacity) {
        __stack_chk_fail();
    }
    return memcpy(destination, source, size);
}

void *__memset_chk(void *destination, int value, size_t size, size_t capacity)
{
    if (size > capacity) {
        __stack_chk_fail();
    }
    return memset(destination, value, size);
}
