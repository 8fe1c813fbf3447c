/* Commands that look for what a CPU has kept of a frame: lines in a cache, or a translation. */
#include <asm/cacheflush.h>
#include <linux/smp.h>
#include <linux/vmalloc.h>

#include "hypercall.h"
#include "probe.h"

#define FRAME_PAGES (1 << FRAME_ORDER)

/* frame. Puts its content in the RAM itself. */
static int write_back(const u64 *arguments)
{
    clflush_cache_range(page_address(page_of(arguments[0])), AMPHIBOX_FRAME_SIZE);
    return 0;
}

/* On a real CPU that nothing guards, this loses all that the caches have not written back. */
static int drop_caches(const u64 *arguments)
{
    (void)arguments;
    asm volatile("invd" : : : "memory");
    return 0;
}

/* frame word -> how many are that word, through a mapping that bypasses the caches */
static int count_uncached(const u64 *arguments)
{
    static struct page *pages[FRAME_PAGES];
    u64 matches = 0;

    for (int index = 0; index < FRAME_PAGES; index++) {
        pages[index] = nth_page(page_of(arguments[0]), index);
    }

    const u64 *words = vmap(pages, FRAME_PAGES, VM_MAP, pgprot_noncached(PAGE_KERNEL));

    if (!words) {
        return -ENOMEM;
    }
    for (size_t index = 0; index < AMPHIBOX_FRAME_SIZE / sizeof(u64); index++) {
        matches += words[index] == arguments[1];
    }
    vunmap(words);
    answer(matches);
    return 0;
}

enum stage {
    STAGE_CALLED,
    STAGE_WATCHING,
    STAGE_TAKEN,
    STAGE_FINISHED
};

struct watch {
    const volatile u64 *word;
    atomic_t stage;
    u64 before;
    u64 after;
};

/* With interrupts off, and its translation in constant use, only a shootdown can dislodge that. */
static void keep_watch(void *argument)
{
    struct watch *watch = argument;

    watch->before = *watch->word;
    atomic_set_release(&watch->stage, STAGE_WATCHING);
    while (atomic_read_acquire(&watch->stage) != STAGE_TAKEN) {
        watch->after = *watch->word;
        cpu_relax();
    }
    watch->after = *watch->word;
    atomic_set_release(&watch->stage, STAGE_FINISHED);
}

static void await_stage(struct watch *watch, enum stage stage)
{
    while (atomic_read_acquire(&watch->stage) != stage) {
        cpu_relax();
    }
}

/* domain frame cpu -> the frame's first word as that other CPU reads it, before and after the
 * frame is loaded at page 0 */
static int load_while_watched(const u64 *arguments)
{
    struct watch watch = {.word = page_address(page_of(arguments[1]))};

    if (get_cpu() == arguments[2] ||
        smp_call_function_single((int)arguments[2], keep_watch, &watch, false) != 0) {
        put_cpu();
        return -EINVAL;
    }
    await_stage(&watch, STAGE_WATCHING);

    const u64 status = hypercall(AMPHIBOX_CALL_LOAD, arguments[0], 0, arguments[1]);

    atomic_set_release(&watch.stage, STAGE_TAKEN);
    await_stage(&watch, STAGE_FINISHED);
    put_cpu();
    answer(watch.before);
    answer(watch.after);
    return status == AMPHIBOX_OK ? 0 : -EPERM;
}

const struct probe_command cache_commands[] = {
    {"write_back", write_back},
    {"drop_caches", drop_caches},
    {"count_uncached", count_uncached},
    {"load_while_watched", load_while_watched},
    {},
};
