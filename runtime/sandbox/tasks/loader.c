/* Maps a program and its interpreter, and builds the first stack (System V AMD64 ABI, 3.4). */
#include <errno.h>
#include <string.h>
#include <sys/personality.h>

#include "sandbox/tasks/internal.h"

/* Where Linux puts things, and by how many pages it varies each. */
#define MOVABLE_PROGRAM_BASE UINT64_C(0x555500000000)
#define PROGRAM_SPREAD (UINT64_C(1) << 28)
#define BREAK_SPREAD (UINT64_C(1) << 13)
#define STACK_SPREAD (UINT64_C(1) << 22)
#define MAPPING_SPREAD (UINT64_C(1) << 28)
#define STACK_GAP (UINT64_C(128) << 20)

/* Above any program at a fixed address, and too far below a movable one to reach it. */
#define INTERPRETER_BASE SEGMENT_ADDRESS_LIMIT

/* The bounds on what RLIMIT_STACK can ask for. The first has room for any arguments that it allows.
 */
#define SMALLEST_STACK (UINT64_C(160) << 10)
#define LARGEST_STACK (UINT64_C(4) << 30)

#define STACK_ALIGNMENT 16
#define RANDOM_BYTE_COUNT 16
#define SMALLEST_SIGNAL_STACK 3632

struct placement {
    uint64_t bias;
    uint64_t entry;
    uint64_t segments_address;
    uint64_t end;
};

_Static_assert(MOVABLE_PROGRAM_BASE + PROGRAM_SPREAD * PAGE_SIZE <= PROGRAM_BIAS_LIMIT &&
                   PROGRAM_BIAS_LIMIT + SEGMENT_ADDRESS_LIMIT <= USER_END,
               "a segment stays in the program's part of the address space");

static const char platform[] = "x86_64";

int elf_read(struct elf_image *image)
{
    Elf64_Ehdr *header = &image->header;
    uint64_t size = (uint64_t)image->file->status.st_size;

    if (node_read(image->file, header, sizeof *header, 0) != sizeof *header ||
        program_header_fault(header, size) != NULL) {
        return -ENOEXEC;
    }
    size_t table_size = header->e_phnum * sizeof *image->segments;

    if (node_read(image->file, image->segments, table_size, header->e_phoff) != table_size ||
        program_segments_fault(header, image->segments, size) != NULL) {
        return -ENOEXEC;
    }
    return 0;
}

int elf_interpreter(const struct elf_image *image, char *path)
{
    path[0] = '\0';
    for (size_t index = 0; index < image->header.e_phnum; index++) {
        const Elf64_Phdr *segment = &image->segments[index];
        size_t size = segment->p_filesz;

        if (segment->p_type == PT_INTERP) {
            return size > 1 && size <= PATH_MAX &&
                           node_read(image->file, path, size, segment->p_offset) == size &&
                           path[0] != '\0' && path[size - 1] == '\0'
                       ? 0
                       : -ENOEXEC;
        }
    }
    return 0;
}

static uint64_t random_offset(uint64_t pages)
{
    bool varies = (current_process()->personality & ADDR_NO_RANDOMIZE) == 0;

    return varies ? random_word() % pages * PAGE_SIZE : 0;
}

static int map_segment(const struct elf_image *image, const Elf64_Phdr *segment, uint64_t bias)
{
    struct segment_pages pages = program_segment_pages(segment, bias);
    struct region region = {
        .start = pages.start,
        .end = pages.end,
        .protection = ((segment->p_flags & PF_R) != 0 ? PROT_READ : 0) |
                      ((segment->p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                      ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0),
        .backing = image->is_trusted ? BACKING_TRUSTED : BACKING_PRIVATE,
        .file = image->file,
        .offset = pages.offset,
        .byte_count = pages.byte_count,
    };

    return region_map(region);
}

static int map_image(const struct elf_image *image, uint64_t base, struct placement *placement)
{
    uint64_t bias = image->header.e_type == ET_DYN ? base + random_offset(PROGRAM_SPREAD) : 0;

    placement->bias = bias - bias % AMPHIBOX_FRAME_SIZE;
    placement->entry = placement->bias + image->header.e_entry;
    for (size_t index = 0; index < image->header.e_phnum; index++) {
        const Elf64_Phdr *segment = &image->segments[index];
        uint64_t start = placement->bias + segment->p_vaddr;

        if (segment->p_type != PT_LOAD || segment->p_memsz == 0) {
            continue;
        }
        int error = map_segment(image, segment, placement->bias);

        if (error != 0) {
            return error;
        }
        placement->end = page_ceiling(start + segment->p_memsz);
        if (image->header.e_phoff - segment->p_offset < segment->p_filesz) {
            placement->segments_address = start + image->header.e_phoff - segment->p_offset;
        }
    }
    mapping_name(image->file, image->path);
    return 0;
}

/* A write to the new stack fails only for want of memory, and the process is then doomed anyway. */
static uint64_t push(uint64_t *stack, const void *bytes, size_t size)
{
    *stack -= size;
    user_write(*stack, bytes, size);
    return *stack;
}

static void append_word(uint64_t *cursor, uint64_t word)
{
    user_write(*cursor, &word, sizeof word);
    *cursor += sizeof word;
}

/* For the strings from `text` to `end`, which lie from `address` on in the new space. */
static void append_pointers(uint64_t *cursor, uint64_t address, const char *text, const char *end)
{
    for (const char *start = text; text < end; text += strlen(text) + 1) {
        append_word(cursor, address + (uint64_t)(text - start));
    }
    append_word(cursor, 0);
}

static uint64_t build_stack(const struct loading *loading, struct executable *executable,
                            uint64_t stack, const struct placement *program,
                            const struct placement *interpreter)
{
    const struct arguments *arguments = &loading->arguments;
    uint64_t name_address = push(&stack, loading->name, strlen(loading->name) + 1);
    char seed[RANDOM_BYTE_COUNT];

    executable->environment_end = stack;
    executable->arguments_end =
        push(&stack, arguments->environment, (size_t)(arguments->end - arguments->environment));
    executable->arguments_start =
        push(&stack, arguments->start, (size_t)(arguments->environment - arguments->start));
    random_fill(seed, sizeof seed);

    uint64_t platform_address = push(&stack, platform, sizeof platform);
    uint64_t seed_address = push(&stack, seed, sizeof seed);
    const uint64_t auxiliary[][2] = {
        {AT_PHDR, program->segments_address},
        {AT_PHENT, sizeof(Elf64_Phdr)},
        {AT_PHNUM, loading->program.header.e_phnum},
        {AT_PAGESZ, PAGE_SIZE},
        {AT_BASE, interpreter->bias},
        {AT_FLAGS, 0},
        {AT_ENTRY, program->entry},
        {AT_UID, identity.user},
        {AT_EUID, identity.user},
        {AT_GID, identity.group},
        {AT_EGID, identity.group},
        {AT_SECURE, 0},
        {AT_RANDOM, seed_address},
        {AT_HWCAP, cpu_features()},
        {AT_CLKTCK, (uint64_t)as_ticks(NANOSECONDS_PER_SECOND)},
        {AT_MINSIGSTKSZ, SMALLEST_SIGNAL_STACK},
        {AT_PLATFORM, platform_address},
        {AT_EXECFN, name_address},
        {AT_NULL, 0},
    };

    /* The count, and two lists that each end with null. */
    stack -= sizeof auxiliary +
             (1 + arguments->argument_count + 1 + arguments->variable_count + 1) * sizeof(uint64_t);
    stack -= stack % STACK_ALIGNMENT;

    uint64_t cursor = stack;

    append_word(&cursor, arguments->argument_count);
    append_pointers(&cursor, executable->arguments_start, arguments->start, arguments->environment);
    append_pointers(&cursor, executable->arguments_end, arguments->environment, arguments->end);
    user_write(cursor, auxiliary, sizeof auxiliary);
    return stack;
}

/* Without --allow-jit a stack is not executable, whatever the program asks for. */
static struct region choose_stack(const struct elf_image *program)
{
    uint64_t wanted = current_process()->limits[RLIMIT_STACK].rlim_cur;
    struct region stack = {.end = USER_END - random_offset(STACK_SPREAD),
                           .protection = PROT_READ | PROT_WRITE,
                           .flags = REGION_STACK};

    if (jit_allowed &&
        program_has_segment(&program->header, program->segments, PT_GNU_STACK, PF_X)) {
        stack.protection |= PROT_EXEC;
    }
    stack.start = stack.end - page_floor(smaller(larger(wanted, SMALLEST_STACK), LARGEST_STACK));
    return stack;
}

int program_load(const struct loading *loading, struct executable *executable,
                 struct registers *registers)
{
    struct region stack = choose_stack(&loading->program);
    struct placement program = {0};
    int error = map_image(&loading->program, MOVABLE_PROGRAM_BASE, &program);
    struct placement interpreter = {.entry = program.entry};

    if (error == 0 && loading->interpreter.file != NULL) {
        error = map_image(&loading->interpreter, INTERPRETER_BASE, &interpreter);
    }
    if (error != 0 || (error = region_map(stack)) != 0) {
        return error;
    }
    memory_calls_start(program.end + random_offset(BREAK_SPREAD),
                       stack.start - STACK_GAP - random_offset(MAPPING_SPREAD));
    *registers = (struct registers){
        .rip = interpreter.entry,
        .cs = SELECTOR_PROGRAM_CODE,
        .rflags = FLAG_ALWAYS_SET | FLAG_INTERRUPTS,
        .rsp =
            build_stack(loading, executable, stack.end - sizeof(uint64_t), &program, &interpreter),
        .ss = SELECTOR_PROGRAM_DATA,
    };
    return 0;
}
