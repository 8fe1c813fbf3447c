/* Maps the program and its interpreter, and builds the first stack (System V AMD64 ABI, 3.4). */
#include <string.h>

#include "common/program.h"
#include "sandbox/files.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"

/* Where Linux puts things, and by how many pages it varies each. */
#define MOVABLE_PROGRAM_BASE UINT64_C(0x555500000000)
#define PROGRAM_SPREAD (UINT64_C(1) << 28)
#define BREAK_SPREAD (UINT64_C(1) << 13)
#define STACK_SPREAD (UINT64_C(1) << 22)
#define MAPPING_SPREAD (UINT64_C(1) << 28)
#define STACK_GAP (UINT64_C(128) << 20)

/* Above any program at a fixed address, and too far below a movable one to reach it. */
#define INTERPRETER_BASE SEGMENT_ADDRESS_LIMIT

#define STACK_ALIGNMENT 16
#define RANDOM_BYTE_COUNT 16
#define CLOCK_TICKS_PER_SECOND 100
#define SMALLEST_SIGNAL_STACK 3632

struct mapped_file {
    const Elf64_Ehdr *header;
    uint64_t bias;
    uint64_t entry;
    uint64_t segments_address;
    uint64_t end;
};

static const char platform[] = "x86_64";

static uint64_t random_offset(uint64_t pages)
{
    return random_word() % pages * PAGE_SIZE;
}

static void require(int error)
{
    if (error != 0) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
}

static void map_segment(struct node *file, const Elf64_Phdr *segment, uint64_t bias)
{
    uint64_t lead = segment->p_vaddr % PAGE_SIZE;
    struct region region = {
        .start = page_floor(bias + segment->p_vaddr),
        .end = page_ceiling(bias + segment->p_vaddr + segment->p_memsz),
        .protection = ((segment->p_flags & PF_R) != 0 ? PROT_READ : 0) |
                      ((segment->p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                      ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0),
        .backing = BACKING_TRUSTED,
        .file = file,
    };

    if (segment->p_filesz > 0) {
        region.offset = segment->p_offset - lead;
        region.byte_count = lead + segment->p_filesz;
    }
    require(region_map(region));
}

static uint64_t choose_bias(const Elf64_Ehdr *header, uint64_t base)
{
    uint64_t bias = base + random_offset(PROGRAM_SPREAD);

    return header->e_type == ET_DYN ? bias - bias % AMPHIBOX_FRAME_SIZE : 0;
}

static struct mapped_file map_file(struct node *file, uint64_t base)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)node_page(file, 0);
    struct mapped_file mapped = {.header = header, .bias = choose_bias(header, base)};

    mapped.entry = mapped.bias + header->e_entry;
    for (size_t index = 0; index < header->e_phnum; index++) {
        const Elf64_Phdr *segment = &program_segments(header)[index];
        uint64_t start = mapped.bias + segment->p_vaddr;

        if (segment->p_type != PT_LOAD || segment->p_memsz == 0) {
            continue;
        }
        map_segment(file, segment, mapped.bias);
        mapped.end = page_ceiling(start + segment->p_memsz);
        if (header->e_phoff - segment->p_offset < segment->p_filesz) {
            mapped.segments_address = start + header->e_phoff - segment->p_offset;
        }
    }
    return mapped;
}

/* Its pages are scattered, so its headers must all lie in the first. */
static struct node *fetch_interpreter(void)
{
    const char *path = manifest_next(RECORD_INTERPRETER, NULL);
    struct node *file = path != NULL ? view_trusted_file(path) : NULL;

    if (file == NULL || file->status.st_size == 0) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    trusted_fetch(file);

    const Elf64_Ehdr *header = (const Elf64_Ehdr *)node_page(file, 0);

    if (header->e_type != ET_DYN || header->e_phoff > PAGE_SIZE ||
        header->e_phnum * sizeof(Elf64_Phdr) > PAGE_SIZE - header->e_phoff ||
        program_fault(header, (size_t)file->status.st_size) != NULL) {
        finish(ENDING_BAD_INTERPRETER, 0);
    }
    return file;
}

static uint64_t push(uint64_t *stack, const void *bytes, size_t size)
{
    *stack -= size;
    require(user_write(*stack, bytes, size));
    return *stack;
}

static void append(uint64_t *cursor, const void *bytes, size_t size)
{
    require(user_write(*cursor, bytes, size));
    *cursor += size;
}

static void measure_strings(enum record_kind kind, uint64_t *count, uint64_t *size)
{
    for (const char *text = NULL; (text = manifest_next(kind, text)) != NULL;) {
        *count += 1;
        *size += strlen(text) + 1;
    }
}

static void append_strings(enum record_kind kind, uint64_t *pointers, uint64_t *strings)
{
    const uint64_t end = 0;

    for (const char *text = NULL; (text = manifest_next(kind, text)) != NULL;) {
        append(pointers, strings, sizeof *strings);
        append(strings, text, strlen(text) + 1);
    }
    append(pointers, &end, sizeof end);
}

static uint64_t build_stack(uint64_t stack, const struct mapped_file *program,
                            uint64_t interpreter_bias)
{
    const char *name = manifest_next(RECORD_PROGRAM, NULL);
    uint64_t argument_count = 0;
    uint64_t variable_count = 0;
    uint64_t strings_size = 0;
    char seed[RANDOM_BYTE_COUNT];

    measure_strings(RECORD_ARGUMENT, &argument_count, &strings_size);
    measure_strings(RECORD_ENVIRONMENT, &variable_count, &strings_size);
    random_fill(seed, sizeof seed);

    uint64_t name_address = push(&stack, name, strlen(name) + 1);
    uint64_t strings = stack - strings_size;

    stack = strings;

    uint64_t platform_address = push(&stack, platform, sizeof platform);
    uint64_t seed_address = push(&stack, seed, sizeof seed);
    const uint64_t auxiliary[][2] = {
        {AT_PHDR, program->segments_address},
        {AT_PHENT, sizeof(Elf64_Phdr)},
        {AT_PHNUM, program->header->e_phnum},
        {AT_PAGESZ, PAGE_SIZE},
        {AT_BASE, interpreter_bias},
        {AT_FLAGS, 0},
        {AT_ENTRY, program->entry},
        {AT_UID, identity.user},
        {AT_EUID, identity.user},
        {AT_GID, identity.group},
        {AT_EGID, identity.group},
        {AT_SECURE, 0},
        {AT_RANDOM, seed_address},
        {AT_HWCAP, cpu_features()},
        {AT_CLKTCK, CLOCK_TICKS_PER_SECOND},
        {AT_MINSIGSTKSZ, SMALLEST_SIGNAL_STACK},
        {AT_PLATFORM, platform_address},
        {AT_EXECFN, name_address},
        {AT_NULL, 0},
    };

    /* The count, and two lists that each end with null. */
    stack -= sizeof auxiliary + (1 + argument_count + 1 + variable_count + 1) * sizeof(uint64_t);
    stack -= stack % STACK_ALIGNMENT;

    uint64_t cursor = stack;

    append(&cursor, &argument_count, sizeof argument_count);
    append_strings(RECORD_ARGUMENT, &cursor, &strings);
    append_strings(RECORD_ENVIRONMENT, &cursor, &strings);
    append(&cursor, auxiliary, sizeof auxiliary);
    return stack;
}

/* Without --allow-jit a stack is not executable, whatever the program asks for. */
static struct region map_stack(const Elf64_Ehdr *header)
{
    struct region stack = {.end = USER_END - random_offset(STACK_SPREAD),
                           .protection = PROT_READ | PROT_WRITE};

    if (jit_allowed && program_has_segment(header, PT_GNU_STACK, PF_X)) {
        stack.protection |= PROT_EXEC;
    }
    stack.start = stack.end - STACK_SIZE;
    require(region_map(stack));
    return stack;
}

void program_load(struct node *program, struct registers *registers)
{
    struct mapped_file mapped = map_file(program, MOVABLE_PROGRAM_BASE);
    struct mapped_file interpreter = {.entry = mapped.entry};

    if (program_has_segment(mapped.header, PT_INTERP, 0)) {
        interpreter = map_file(fetch_interpreter(), INTERPRETER_BASE);
    }
    struct region stack = map_stack(mapped.header);

    memory_calls_start(mapped.end + random_offset(BREAK_SPREAD),
                       stack.start - STACK_GAP - random_offset(MAPPING_SPREAD));
    *registers = (struct registers){
        .rip = interpreter.entry,
        .cs = SELECTOR_PROGRAM_CODE,
        .rflags = FLAG_ALWAYS_SET | FLAG_INTERRUPTS,
        .rsp = build_stack(stack.end - sizeof(uint64_t), &mapped, interpreter.bias),
        .ss = SELECTOR_PROGRAM_DATA,
    };
}
