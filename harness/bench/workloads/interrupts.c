/* What an interrupt of the local timer takes from a loop that only reads the TSC, and how many
 * exits it causes. */
#include <cpuid.h>
#include <sched.h>

#include "all.h"
#include "signature.h"

#define TICK_NANOSECONDS 4000000 /* of Debian's kernel */
#define SHORTEST_GAP 500         /* far more than a turn of the loop, and less than any handler */
#define TURNS_PER_BATCH 4096
#define PADDING 32
#define TIMER_LABEL "LOC:"

static int cpu;
static uint64_t stolen_ticks;
static uint64_t interrupt_count;
static uint32_t exit_count;

static void stay_on_this_cpu(void)
{
    cpu_set_t only;

    cpu = sched_getcpu();
    require(cpu >= 0, "finding the CPU");
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    require(sched_setaffinity(0, sizeof only, &only) == 0, "keeping to one CPU");
}

/* The heading names the CPUs that are online, one for each column. */
static unsigned find_column(char *heading)
{
    unsigned column = 0;
    char *rest = NULL;

    for (const char *name = strtok_r(heading, " \n", &rest);;
         name = strtok_r(NULL, " \n", &rest), column++) {
        require(name != NULL, "finding the CPU in /proc/interrupts");
        if (parse_number(name + strlen("CPU")) == (unsigned)cpu) {
            return column;
        }
    }
}

static uint64_t timer_interrupts(void)
{
    FILE *table = fopen("/proc/interrupts", "re");
    char *line = NULL;
    char *field = NULL;
    size_t room = 0;
    uint64_t count = 0;

    require(table != NULL && getline(&line, &room, table) > 0, "reading /proc/interrupts");

    const unsigned column = find_column(line);

    while ((field = strstr(line, TIMER_LABEL)) == NULL) {
        require(getline(&line, &room, table) > 0, "finding the local timer");
    }
    field += strlen(TIMER_LABEL);
    for (unsigned index = 0; index <= column; index++) {
        count = strtoull(field, &field, DECIMAL);
    }
    free(line);
    fclose(table);
    return count;
}

struct leaf {
    uint32_t eax, ebx, ecx, edx;
};

static struct leaf read_leaf(uint32_t number)
{
    struct leaf leaf;

    __cpuid_count(number, 0, leaf.eax, leaf.ebx, leaf.ecx, leaf.edx);
    return leaf;
}

static void spin(unsigned count)
{
    const uint64_t before = timer_interrupts();
    const uint32_t exits_before = read_leaf(AMPHIBOX_CPUID_EXITS).eax;
    const uint64_t end = read_nanoseconds() + (uint64_t)count * TICK_NANOSECONDS;

    while (read_nanoseconds() < end) {
        uint64_t previous = __rdtsc();

        for (unsigned turn = 0; turn < TURNS_PER_BATCH; turn++) {
            /* An emulator is slow at RDTSC. */
            __asm__ volatile(".rept %c0\nnop\n.endr" : : "i"(PADDING));

            const uint64_t now = __rdtsc();

            stolen_ticks += now - previous >= SHORTEST_GAP ? now - previous : 0;
            previous = now;
        }
    }
    /* The first reading was an exit too. */
    exit_count = read_leaf(AMPHIBOX_CPUID_EXITS).eax - exits_before - 1;
    interrupt_count = timer_interrupts() - before;
}

static uint64_t ticks_of_interrupts(unsigned count)
{
    require(interrupt_count > 0 && stolen_ticks > 0, "being interrupted");
    return stolen_ticks * count / interrupt_count;
}

/* For `count` interrupts, and rounded up. */
static void report_exits(unsigned count)
{
    const struct leaf signature = read_leaf(AMPHIBOX_CPUID_SIGNATURE);

    if (signature.ebx == AMPHIBOX_SIGNATURE_EBX && signature.eax >= AMPHIBOX_CPUID_EXITS) {
        printf("@exits %lu\n",
               ((uint64_t)exit_count * count + interrupt_count - 1) / interrupt_count);
    }
}

const struct workload timer_interrupt = {
    .name = "interrupt",
    .prepare = stay_on_this_cpu,
    .perform = spin,
    .check = report_exits,
    .own_ticks = ticks_of_interrupts,
};
