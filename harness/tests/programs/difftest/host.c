/*
 * Runs the generated monitor as an ordinary program. It reads the questions that
 * `amphibox-model --porcelain` prints before its "=", and answers as the model does after it.
 * "tables" and "owners" are answered with the raw arrays.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "monitor.h"

#define LINE_SIZE 256
#define MOST_WORDS 8
#define MOST_EFFECTS 1024
#define DECIMAL 10

struct effect {
    uint64_t kind;
    uint64_t words[4];
};

static struct effect effects[MOST_EFFECTS];
static size_t effect_count;
static bool awaits_glue; /* the last effect has been traced, and not yet performed */
static bool booting;     /* its million stores are compared afterwards, as whole arrays */
static uint64_t owners[AMPHIBOX_FRAME_COUNT];
static size_t regions_given;

static void require(bool condition, const char *failure)
{
    if (!condition) {
        fprintf(stderr, "%s\n", failure);
        exit(EXIT_FAILURE);
    }
}

void monitor_trace(uint64_t kind, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
{
    const bool is_store = kind == MONITOR_TRACE_WRITE_ENTRY || kind == MONITOR_TRACE_SET_OWNER;

    require(!awaits_glue, "an effect was traced and not performed");
    if (kind == MONITOR_TRACE_SET_OWNER) {
        owners[first] = second;
    }
    if (booting && is_store) {
        return;
    }
    require(effect_count < MOST_EFFECTS, "one call had too many effects");
    effects[effect_count] = (struct effect){kind, {first, second, third, fourth}};
    effect_count++;
    awaits_glue = !is_store;
}

static void perform(uint64_t kind, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
{
    const struct effect performed = {kind, {first, second, third, fourth}};

    require(awaits_glue && memcmp(&performed, &effects[effect_count - 1], sizeof(performed)) == 0,
            "an effect was performed otherwise than it was traced");
    awaits_glue = false;
}

void effect_flush(uint64_t space)
{
    perform(MONITOR_TRACE_FLUSH, space, 0, 0, 0);
}

void effect_zero(uint64_t frame)
{
    perform(MONITOR_TRACE_ZERO, frame, 0, 0, 0);
}

void effect_copy(uint64_t destination, uint64_t source, uint64_t length)
{
    perform(MONITOR_TRACE_COPY, destination, source, length, 0);
}

void effect_hash_start(uint64_t domain)
{
    perform(MONITOR_TRACE_HASH_START, domain, 0, 0, 0);
}

void effect_hash_word(uint64_t domain, uint64_t word)
{
    perform(MONITOR_TRACE_HASH_WORD, domain, word, 0, 0);
}

void effect_hash_frame(uint64_t domain, uint64_t frame)
{
    perform(MONITOR_TRACE_HASH_FRAME, domain, frame, 0, 0);
}

void effect_wipe_vcpu(uint64_t domain, uint64_t vcpu)
{
    perform(MONITOR_TRACE_WIPE_VCPU, domain, vcpu, 0, 0);
}

void effect_start_vcpu(uint64_t domain, uint64_t vcpu, uint64_t entry)
{
    perform(MONITOR_TRACE_START_VCPU, domain, vcpu, entry, 0);
}

void effect_inject(uint64_t domain, uint64_t vcpu, uint64_t vector)
{
    perform(MONITOR_TRACE_INJECT, domain, vcpu, vector, 0);
}

void effect_enter(uint64_t domain, uint64_t vcpu, uint64_t space, uint64_t root)
{
    perform(MONITOR_TRACE_ENTER, domain, vcpu, space, root);
}

void effect_leave(uint64_t reason, uint64_t first, uint64_t second, uint64_t third)
{
    perform(MONITOR_TRACE_LEAVE, reason, first, second, third);
}

void effect_send(uint64_t domain, uint64_t channel, uint64_t address, uint64_t length)
{
    perform(MONITOR_TRACE_SEND, domain, channel, address, length);
}

void effect_receive(uint64_t domain, uint64_t channel, uint64_t address, uint64_t capacity)
{
    perform(MONITOR_TRACE_RECEIVE, domain, channel, address, capacity);
}

void effect_answer(uint64_t domain, uint64_t vcpu, uint64_t word)
{
    perform(MONITOR_TRACE_ANSWER, domain, vcpu, word, 0);
}

static void print_outcome(uint64_t status)
{
    require(!awaits_glue, "an effect was traced and not performed");
    printf(" %" PRIu64, status);
    for (size_t index = 0; index < effect_count; index++) {
        const uint64_t *words = effects[index].words;

        printf(" %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, effects[index].kind,
               words[0], words[1], words[2], words[3]);
    }
    printf("\n");
    effect_count = 0;
}

/* Regions past the arrays are dropped. The count that is passed to the monitor still has them. */
static void add_region(const uint64_t *words)
{
    if (regions_given < AMPHIBOX_REGION_COUNT) {
        region_base[regions_given] = words[0];
        region_length[regions_given] = words[1];
        region_type[regions_given] = words[2];
        regions_given++;
    }
    printf("\n");
}

static void answer(const char *verb, const uint64_t *words)
{
    booting = strcmp(verb, "boot") == 0;
    if (booting) {
        print_outcome(
            monitor_boot(words[0], words[1], words[2], words[3], words[4], words[5], words[6]));
    } else if (strcmp(verb, "call") == 0) {
        print_outcome(monitor_hypercall(words[0], words[1], words[2], words[3], words[4], words[5],
                                        words[6], words[7]));
    } else if (strcmp(verb, "region") == 0) {
        add_region(words);
    } else if (strcmp(verb, "tables") == 0) {
        fwrite((const void *)page_tables, sizeof(page_tables), 1, stdout);
    } else {
        require(strcmp(verb, "owners") == 0, "the question is unknown");
        fwrite(owners, sizeof(owners), 1, stdout);
    }
}

int main(void)
{
    char line[LINE_SIZE];

    while (fgets(line, sizeof(line), stdin) != NULL) {
        char *const verb_end = line + strcspn(line, " \n");
        char *rest = verb_end;
        uint64_t words[MOST_WORDS];

        for (size_t index = 0; index < MOST_WORDS; index++) {
            words[index] = strtoull(rest, &rest, DECIMAL);
        }
        *verb_end = '\0';
        answer(line, words);

        /* A sanitizer that ends the program then leaves all earlier answers behind. */
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
