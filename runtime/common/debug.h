/*
 * What a debug sandbox and its launcher say through the `debug` service, much as with ptrace. The
 * runtime sends an event and gets an order. It answers orders until one tells it to go on, and no
 * thread runs meanwhile. Decoding and gdb's protocol are the launcher's work.
 */
#ifndef AMPHIBOX_DEBUG_PROTOCOL_H
#define AMPHIBOX_DEBUG_PROTOCOL_H

#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "common/signature.h"

#define DEBUG_BYTES_LIMIT 4096

/* gdb sees only the sandbox's first process. */
#define DEBUGGED_PROCESS 2

enum event_kind {
    EVENT_ANSWER,      /* result: a negated error, or 0 with the bytes that were asked for */
    EVENT_CALL,        /* number, arguments */
    EVENT_RETURN,      /* number, arguments, result */
    EVENT_DENIAL,      /* number: an enum denial; bytes: its subject, terminated */
    EVENT_SIGNAL,      /* number; bytes: a siginfo_t */
    EVENT_PROCESS_END, /* number: an enum ending; result: its code */
    EVENT_USE,         /* number: an enum path_use; bytes: a canonical path, terminated */

    /* Only for gdb. */
    EVENT_START, /* before a program's first instruction; bytes: its path, terminated */
    EVENT_TRAP,  /* after a trap instruction, which raises SIGTRAP unless that is discarded */
    EVENT_PAUSE, /* result: 1 after ORDER_PAUSE, 0 after a step */
    EVENT_TICK,  /* time has passed */
};

/* What a traced program is about to do with a granted or trusted path. */
enum path_use {
    PATH_USE_LOOK,
    PATH_USE_LINK, /* follow it */
    PATH_USE_LIST,
    PATH_USE_CHANGE,
    PATH_USE_CREATE,
    PATH_USE_REMOVE, /* or replace, by renaming */
    PATH_USE_EXECUTE,
    PATH_USE_EXECUTE_OWN, /* a file of the sandbox's own, which only --allow-jit allows */
    PATH_USE_COUNT
};

/* Only the bytes that are in use cross, in an event and in an order. */
struct debug_event {
    uint32_t kind;
    uint32_t process;
    uint32_t thread;
    uint32_t number;
    int64_t result;
    uint64_t arguments[ARGUMENT_COUNT];
    char bytes[DEBUG_BYTES_LIMIT];
};

enum order_kind {
    ORDER_GO_ON,
    ORDER_READ, /* as many of `size` bytes at `address` as can be read */

    /* Only for gdb. */
    ORDER_WRITE,
    ORDER_GET_REGISTERS,
    ORDER_SET_REGISTERS, /* EBUSY in the middle of a system call */
    ORDER_LIST_THREADS,  /* their ids, of 32 bits each */
    ORDER_NAME_THREAD,
    ORDER_DISCARD,  /* the event's signal or trap */
    ORDER_SIGNAL,   /* address: its number */
    ORDER_PAUSE,    /* soon, and outside any system call */
    ORDER_SCHEDULE, /* thread: the only one to run, or 0; address: the one to step, or 0 */
};

struct debug_order {
    uint32_t kind;
    uint32_t thread;
    uint64_t address;
    uint64_t size;
    char bytes[DEBUG_BYTES_LIMIT];
};

#define DEBUG_GENERAL_COUNT 16
#define DEBUG_STACK_POINTER 7

struct debug_registers {
    uint64_t general[DEBUG_GENERAL_COUNT]; /* rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, r8 to r15 */
    uint64_t rip, rflags, cs, ss, fs_base, gs_base;
    struct _fpstate floating; /* as FXSAVE leaves them */
};

/* gdb hears of these calls even without --trace. */
static inline bool call_may_fork(uint32_t number)
{
    return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

#define EVENT_HEADER_SIZE offsetof(struct debug_event, bytes)
#define ORDER_HEADER_SIZE offsetof(struct debug_order, bytes)

_Static_assert(EVENT_HEADER_SIZE == 72 && ORDER_HEADER_SIZE == 24, "they have no padding");

#endif
