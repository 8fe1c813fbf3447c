/* What an interrupt of the local timer takes from a loop that only reads the TSC. */
#include <sched.h>

#include "all.h"

#define TICK_NANOSECONDS 4000000 /* of Debian's kernel */
#define SHORTEST_GAP 500         /* far more than a turn of the loop, and less than any handler */
#define TURNS_PER_BATCH 4096
#define PADDING 32
#define TIMER_LABEL "LOC:"

static int cpu;
static uint64_t stolen_ticks;
static uint64_t interrupt_count;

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

static void spin(unsigned count)
{
    const uint64_t before = timer_interrupts();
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
    interrupt_count = timer_interrupts() - before;
}

static uint64_t ticks_of_interrupts(unsigned count)
{
    require(interrupt_count > 0 && stolen_ticks > 0, "being interrupted");
    return stolen_ticks * count / interrupt_count;
}

const struct workload timer_interrupt = {
    .name = "interrupt",
    .prepare = stay_on_this_cpu,
    .perform = spin,
    .own_ticks = ticks_of_interrupts,
};
