/* A domain, as Linux keeps track of it. Functions that return int give 0 or a negative errno. */
#ifndef AMPHIBOX_DRIVER_DOMAIN_H
#define AMPHIBOX_DRIVER_DOMAIN_H

#include <linux/mm_types.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "amphibox_ioctl.h"
#include "hypercalls.h"

/* Both are read and written without the lock. */
struct vcpu {
    struct page *buffer; /* its own part of the call buffer, if it has one; set once */
    unsigned int host;   /* one more than the CPU that is running it, or 0; only a hint */
};

struct domain {
    struct vcpu vcpus[AMPHIBOX_VCPU_COUNT];
    u64 vcpu_count; /* set once, by domain_launch */

    struct mutex lock; /* for all below; never held while a vCPU runs */

    /* Set once, by domain_create, and last of all. Read it through domain_buffer. */
    struct page *buffer;
    u64 number;
    u64 frame_limit;
    bool is_jail;

    /* The frame behind each page. One leaves only after the hypervisor has given it back. */
    struct xarray frames;
    u64 frame_count;
};

void domain_initialize(struct domain *domain);

/* The call buffer, or NULL until the domain has been created. */
struct page *domain_buffer(struct domain *domain);

/* The part that a vCPU uses, or NULL if there is no such vCPU or no buffer. */
struct page *domain_buffer_of(struct domain *domain, u64 vcpu);

/* Gives a vCPU its own part, unless it has one. */
int domain_add_buffer(struct domain *domain, u64 vcpu);

/* The frame behind a page of a jail, or NULL. Never one of a sandbox. */
struct page *domain_lent_frame(struct domain *domain, u64 page);

int domain_create(struct domain *domain, const struct amphibox_create *request);
int domain_load(struct domain *domain, const struct amphibox_load *request);
int domain_lend(struct domain *domain, const struct amphibox_lend *request);
int domain_launch(struct domain *domain, const struct amphibox_launch *request);
int domain_reply(struct domain *domain, u64 vcpu, const struct amphibox_reply *request);

/* Updates the request's flags even when it fails. Any number of threads may be in it at once. */
int domain_run(struct domain *domain, struct amphibox_run *request);
int domain_run_jail(struct domain *domain, struct amphibox_run_jail *request);

/* No other function may be running on the domain, nor be called afterwards. */
void domain_destroy(struct domain *domain);

#endif
