/* Loads libraries, and tries each way of making memory executable. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "check.h"

#define RETURN_INSTRUCTION 0xc3
#define WRITABLE (PROT_READ | PROT_WRITE)
#define RUNNABLE (PROT_READ | PROT_EXEC)

static int greet(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);

    if (library == NULL) {
        puts(dlerror());
        return EXIT_FAILURE;
    }
    const char *(*greeting)(void) = (const char *(*)(void))dlsym(library, "greeting");

    puts(greeting());
    return EXIT_SUCCESS;
}

static void await_line(void)
{
    puts("ready");
    fflush(stdout);
    CHECK(getchar() == '\n');
}

/* What is allowed is also run, so the first byte of each file must be a return instruction. */
static void tell(const char *way, void *code)
{
    CHECK(code != MAP_FAILED || errno == EACCES);
    if (code != MAP_FAILED) {
        ((void (*)(void))code)();
        puts(way);
    }
}

static void *protect(void *page, int protection)
{
    CHECK(page != MAP_FAILED);
    return mprotect(page, PAGE, protection) == 0 ? page : MAP_FAILED;
}

static void *write_code(unsigned char *page)
{
    if (page != MAP_FAILED) {
        *page = RETURN_INSTRUCTION;
    }
    return page;
}

static void *map(int protection, int file)
{
    return mmap(NULL, PAGE, protection, MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
}

static void try_file(const char *path)
{
    int file = open(path, O_RDONLY);

    CHECK(file >= 0);
    tell("mapped", map(RUNNABLE, file));
    tell("protected", protect(map(PROT_READ, file), RUNNABLE));
    tell("writable", write_code(map(WRITABLE | PROT_EXEC, file)));
    tell("written", protect(write_code(map(WRITABLE, file)), RUNNABLE));

    void *page = protect(write_code(protect(map(PROT_READ, file), WRITABLE)), PROT_READ);

    page = mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, map(PROT_NONE, -1));
    tell("laundered", protect(page, RUNNABLE));
}

static void try_private_file(void)
{
    const unsigned char code = RETURN_INSTRUCTION;
    char path[] = "/tmp/code-XXXXXX";

    CHECK(write(mkstemp(path), &code, sizeof code) == sizeof code);
    try_file(path);
    CHECK(unlink(path) == 0);
}

static void try_memory(void)
{
    static _Alignas(PAGE) unsigned char data[PAGE] = {1};
    _Alignas(PAGE) unsigned char stack[PAGE];
    void *shared = mmap(NULL, PAGE, WRITABLE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    tell("anonymous", write_code(map(WRITABLE | PROT_EXEC, -1)));
    tell("zero", write_code(map(WRITABLE | PROT_EXEC, open("/dev/zero", O_RDONLY))));
    tell("written", protect(write_code(map(WRITABLE, -1)), RUNNABLE));
    tell("shared", protect(write_code(shared), RUNNABLE));
    tell("heap", protect(write_code(aligned_alloc(PAGE, PAGE)), WRITABLE | PROT_EXEC));
    tell("data", protect(write_code(data), RUNNABLE));
    tell("stack", protect(write_code(stack), WRITABLE | PROT_EXEC));
}

int main(int count, char **words)
{
    CHECK(count == 3);
    if (strcmp(words[1], "load") == 0) {
        return greet(words[2]);
    }
    if (strcmp(words[1], "load-late") == 0) {
        await_line();
        return greet(words[2]);
    }
    if (strcmp(words[1], "open-early") == 0) {
        CHECK(open(words[2], O_RDONLY) >= 0);
        await_line();
        return greet(words[2]);
    }
    if (strcmp(words[1], "file") == 0) {
        try_file(words[2]);
    } else if (strcmp(words[1], "private") == 0) {
        try_private_file();
    } else {
        try_memory();
    }
    return EXIT_SUCCESS;
}
