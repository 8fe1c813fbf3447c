/*
 * The interface of /dev/amphibox, shared by the driver and its users.
 *
 * One open descriptor controls one domain: CREATE, LOAD for each initial page, LAUNCH, then RUN
 * again and again. Closing the descriptor stops the domain and takes every frame back.
 * Kinds, exit reasons and yield codes are the monitor's, from hypercalls.h, but for those of
 * amphibox_hints.h. A jail takes LEND in place of LOAD, and RUN_JAIL in place of RUN.
 *
 * Errors common to all requests: EINVAL for a bad argument or a request out of that order,
 * EFAULT for a bad pointer.
 */
#ifndef AMPHIBOX_IOCTL_H
#define AMPHIBOX_IOCTL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define AMPHIBOX_DEVICE_PATH "/dev/amphibox"

/*
 * The call buffer: mmap this many bytes, MAP_SHARED, at offset 0, once CREATE has succeeded.
 * A request arrives at its start, and a reply is taken from its start.
 *
 * After LAUNCH, a mapping at N times this size gives vCPU N a part of its own from then on, or
 * fails with ENOMEM. The vCPUs that have none share the part at offset 0.
 */
#define AMPHIBOX_BUFFER_SIZE 0x200000UL

/* EBUSY: every domain slot is in use. ENOMEM: Linux has no free frame for the call buffer. */
struct amphibox_create {
    __u32 kind;
    __u32 debug;       /* 0 or 1 */
    __u64 frame_limit; /* loaded and granted frames together, at most AMPHIBOX_PAGE_COUNT */
};

/* EEXIST: the page is loaded already. EDQUOT: past frame_limit. ENOMEM: no free frame. */
struct amphibox_load {
    __u64 page;
    __u64 source; /* address in the caller */
    __u64 length; /* at most AMPHIBOX_FRAME_SIZE; the rest of the page is zero */
};

struct amphibox_launch {
    __u64 entry;
    __u64 vcpus;
};

/* Each RUN adds the vCPU's exits to the caller's totals, even if it fails. */
struct amphibox_totals {
    __u64 requests;
    __u64 interrupts;
    __u64 frames_asked;
    __u64 frames_released;
    __u64 other_exits;
    __u64 peak_frames; /* the most that the domain has held */
};

/* In amphibox_run.flags: first answer reply_slot with reply_length bytes of the call buffer. */
#define AMPHIBOX_RUN_REPLY 1U

/* Likewise: give EINTR after an exit that the driver has dealt with, such as Linux's tick. */
#define AMPHIBOX_RUN_ONCE 2U

/*
 * Runs a vCPU until it needs the caller. The driver itself deals with interrupts, kicks, released
 * pages and frames asked for. YIELD_NEED_FRAME reaches the caller only when the frame was not
 * granted: `third` is then EDQUOT (frame_limit), ENOMEM, EEXIST (the page is in use) or EINVAL (no
 * such page), and a further RUN resumes the vCPU without it.
 *
 * Threads may run different vCPUs at once. EBUSY: another is running this one.
 *
 * A signal gives EINTR. The driver clears AMPHIBOX_RUN_REPLY in the caller's structure once the
 * reply is delivered, so repeating the call with the same structure neither loses nor repeats it.
 *
 * `first`, `second` and `third` come from the domain: check them before use.
 */
struct amphibox_run {
    __u32 vcpu;
    __u32 flags;
    __u64 reply_slot;
    __u64 reply_length;
    __u64 reason; /* out:  EXIT_REQUEST   EXIT_YIELDED   */
    __u64 first;  /* out:  slot           code           */
    __u64 second; /* out:  length         detail         */
    __u64 third;  /* out:  capacity       timer deadline */
    struct amphibox_totals totals;
};

/* Answers a request with the first bytes of the call buffer, and runs no vCPU. */
struct amphibox_reply {
    __u64 slot;
    __u64 length;
};

/* The same, from the part of the call buffer that a vCPU uses. */
struct amphibox_reply_from {
    __u64 vcpu;
    struct amphibox_reply reply;
};

/*
 * Lends a jail a zeroed frame. The errors are LOAD's. The caller sees the jail's memory in a
 * MAP_SHARED mapping at the offset below, where a page that was not lent gives SIGBUS.
 */
struct amphibox_lend {
    __u64 page;
};

#define AMPHIBOX_MEMORY_OFFSET 0x100000000UL

/* In amphibox_run_jail.flags: what to do first. Neither may precede the jail's first run. */
#define AMPHIBOX_JAIL_ANSWER 1U
#define AMPHIBOX_JAIL_INTERRUPT 2U

/*
 * Runs a jail's vCPU until it next yields, which it does for each interrupt of Linux too, so no
 * signal cuts it short. The glue's jail_exits.h explains the detail, which the jail can forge.
 */
struct amphibox_run_jail {
    __u32 vcpu;
    __u32 flags;
    __u64 answer;
    __u64 vector;
    __u64 code;   /* out */
    __u64 detail; /* out */
};

#define AMPHIBOX_IOCTL_TYPE 0xBA
#define AMPHIBOX_IOCTL_CREATE _IOW(AMPHIBOX_IOCTL_TYPE, 1, struct amphibox_create)
#define AMPHIBOX_IOCTL_LOAD _IOW(AMPHIBOX_IOCTL_TYPE, 2, struct amphibox_load)
#define AMPHIBOX_IOCTL_LAUNCH _IOW(AMPHIBOX_IOCTL_TYPE, 3, struct amphibox_launch)
#define AMPHIBOX_IOCTL_RUN _IOWR(AMPHIBOX_IOCTL_TYPE, 4, struct amphibox_run)
#define AMPHIBOX_IOCTL_REPLY _IOW(AMPHIBOX_IOCTL_TYPE, 5, struct amphibox_reply)
#define AMPHIBOX_IOCTL_REPLY_FROM _IOW(AMPHIBOX_IOCTL_TYPE, 6, struct amphibox_reply_from)
#define AMPHIBOX_IOCTL_LEND _IOW(AMPHIBOX_IOCTL_TYPE, 7, struct amphibox_lend)
#define AMPHIBOX_IOCTL_RUN_JAIL _IOWR(AMPHIBOX_IOCTL_TYPE, 8, struct amphibox_run_jail)

#endif
