/*
 * libamphibox: runs an unmodified shared library in a domain, where it cannot harm its host.
 *
 * Compile with `pkg-config --cflags --libs amphibox`. docs/components.md is the manual.
 *
 * Whatever comes back from a component is untrusted: results, bytes, addresses, and the arguments
 * of callbacks. Any thread may use a component, but none may while it is being closed.
 */
#ifndef AMPHIBOX_COMPONENT_API_H
#define AMPHIBOX_COMPONENT_API_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AMPHIBOX_ARGUMENT_LIMIT 16
#define AMPHIBOX_CALLBACK_ARGUMENTS 6
#define AMPHIBOX_CALLBACK_LIMIT 256 /* until the next reset */
#define AMPHIBOX_THREAD_LIMIT 16
#define AMPHIBOX_NESTING_LIMIT 64 /* of callbacks within calls within callbacks */

/* A function that fails gives one of these, and leaves the cause in amphibox_error. */
enum amphibox_status {
    AMPHIBOX_SUCCESS = 0,

    /* The component, if there is one, is as it was. Only a reset that fails leaves it stopped. */
    AMPHIBOX_INVALID = 1,     /* the host's own mistake */
    AMPHIBOX_NO_BACKEND = 2,  /* nothing on this machine can run a domain for this user */
    AMPHIBOX_BAD_LIBRARY = 3, /* the library or a shim is absent, or cannot be loaded */
    AMPHIBOX_NO_SYMBOL = 4,
    AMPHIBOX_BAD_ADDRESS = 5,
    AMPHIBOX_NO_MEMORY = 6, /* an allocation was refused */

    /* The component has stopped, and every use of it fails alike until it is reset. */
    AMPHIBOX_CRASHED = 16,
    AMPHIBOX_EXITED = 17,
    AMPHIBOX_ABORTED = 18,
    AMPHIBOX_PRIVILEGED = 19, /* it executed a privileged instruction */
    AMPHIBOX_TIMED_OUT = 20,
    AMPHIBOX_MEMORY_LIMIT = 21,
    AMPHIBOX_WAS_RESET = 22, /* by another thread, during this call */
    AMPHIBOX_FAILED = 23,    /* a bad grant, a refusal by Linux, or an impossible answer */
};

enum amphibox_backend {
    AMPHIBOX_BACKEND_DEFAULT = 0, /* $AMPHIBOX_BACKEND, or else the hypervisor */
    AMPHIBOX_BACKEND_HYPERVISOR = 1,
    AMPHIBOX_BACKEND_KVM = 2,
};

#define AMPHIBOX_SHARE_STREAMS 1U /* the host's standard input, output and error */
#define AMPHIBOX_ALLOW_JIT 2U     /* it may execute any of its memory */

/* Start from AMPHIBOX_OPTIONS. A zero is the default, and a list ends with null. */
struct amphibox_options {
    size_t size; /* of this structure, which may grow */
    enum amphibox_backend backend;
    unsigned flags;
    uint64_t memory_limit; /* bytes: 512 MiB by default, 8 GiB at most */
    uint64_t time_limit;   /* milliseconds for each use, not counting callbacks: none by default */
    unsigned threads;      /* how many may be inside at once: 4 by default. Others wait */

    const char *const *shims;       /* further libraries, loaded after the first */
    const char *const *read_only;   /* as --ro */
    const char *const *read_write;  /* as --rw */
    const char *const *trusted;     /* as --trust, for what it loads by dlopen */
    const char *const *environment; /* NAME=VALUE */
};

#define AMPHIBOX_OPTIONS ((struct amphibox_options){.size = sizeof(struct amphibox_options)})

struct amphibox_component;

/* A place in a component, which means nothing in the host. A reset makes every one void. */
typedef uint64_t amphibox_address;

/* With neither pointer it is the integer `value`, and otherwise a buffer of that many bytes. */
struct amphibox_argument {
    uint64_t value;
    const void *source; /* is copied in before the call */
    void *destination;  /* gets the whole buffer after it */
};

/* An address is an integer too. */
static inline struct amphibox_argument amphibox_integer(uint64_t value)
{
    const struct amphibox_argument argument = {value, NULL, NULL};

    return argument;
}

/* A null buffer arrives as a null pointer. One that is only copied out starts as zeros. */
static inline struct amphibox_argument amphibox_in(const void *bytes, size_t size)
{
    const struct amphibox_argument argument = {bytes != NULL ? size : 0, bytes, NULL};

    return argument;
}

static inline struct amphibox_argument amphibox_out(void *bytes, size_t size)
{
    const struct amphibox_argument argument = {bytes != NULL ? size : 0, NULL, bytes};

    return argument;
}

static inline struct amphibox_argument amphibox_in_out(void *bytes, size_t size)
{
    const struct amphibox_argument argument = {bytes != NULL ? size : 0, bytes, bytes};

    return argument;
}

static inline struct amphibox_argument amphibox_text(const char *text)
{
    return amphibox_in(text, text != NULL ? strlen(text) + 1 : 0);
}

/* The cause of this thread's latest failure, until its next. */
const char *amphibox_error(void);

/* `library` is a path with a slash, or a name as dlopen takes it. `options` may be null. */
enum amphibox_status amphibox_open(const char *library, const struct amphibox_options *options,
                                   struct amphibox_component **opened);

/* Starts it afresh, whether or not it has stopped. Not from within a callback. */
enum amphibox_status amphibox_reset(struct amphibox_component *component);

/* Does nothing to null. */
void amphibox_close(struct amphibox_component *component);

/* Looks in the shims, last first, and then in the library. */
enum amphibox_status amphibox_symbol(struct amphibox_component *component, const char *name,
                                     amphibox_address *found);

/* `result` may be null. It gets the whole register, so cast it to the function's type. */
enum amphibox_status amphibox_call(struct amphibox_component *component, const char *name,
                                   const struct amphibox_argument *arguments, size_t count,
                                   uint64_t *result);
enum amphibox_status amphibox_call_at(struct amphibox_component *component,
                                      amphibox_address function,
                                      const struct amphibox_argument *arguments, size_t count,
                                      uint64_t *result);

/* In C: AMPHIBOX_CALL(zlib, &sum, "crc32", amphibox_integer(0), amphibox_in(bytes, size), ...) */
#define AMPHIBOX_CALL(component, result, name, ...)                                                \
    amphibox_call(component, name, (const struct amphibox_argument[]){__VA_ARGS__},                \
                  sizeof((const struct amphibox_argument[]){__VA_ARGS__}) /                        \
                      sizeof(struct amphibox_argument),                                            \
                  result)

/* The component's own calloc and free. */
enum amphibox_status amphibox_allocate(struct amphibox_component *component, size_t size,
                                       amphibox_address *allocated);
enum amphibox_status amphibox_free(struct amphibox_component *component, amphibox_address address);

/* After a failure, a part may have been copied. */
enum amphibox_status amphibox_read(struct amphibox_component *component, amphibox_address address,
                                   void *bytes, size_t size);
enum amphibox_status amphibox_write(struct amphibox_component *component, amphibox_address address,
                                    const void *bytes, size_t size);

/* Runs on a thread that is calling the component. It may use the component, and must return. */
typedef uint64_t amphibox_callback(struct amphibox_component *component, void *context,
                                   const uint64_t arguments[AMPHIBOX_CALLBACK_ARGUMENTS]);

/* Gives a function pointer that is good inside the component, which may call it at any time. */
enum amphibox_status amphibox_register(struct amphibox_component *component,
                                       amphibox_callback *callback, void *context,
                                       amphibox_address *pointer);

#ifdef __cplusplus
}
#endif

#endif
