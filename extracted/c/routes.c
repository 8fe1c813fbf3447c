/* The descriptor table. Generated from extracted/Routes by `make generate`: do not edit. */

#include "routes.h"

uint64_t handle_routes[4096];
static uint64_t handle_namings[4096];

/*@
    predicate is_sound(struct descriptor_table *table) = \valid(table) && \forall integer d; 0 <= d
        < NO_DESCRIPTOR ==> table->entries[d] <= 2 * NO_HANDLE + 1;
 */

/* The handle that a descriptor names, or NO_HANDLE. */
/*@
    requires is_sound(table);
    assigns \nothing;
    ensures \result <= NO_HANDLE;
 */
uint64_t table_handle(struct descriptor_table *table, uint64_t descriptor)
{
    if (descriptor >= NO_DESCRIPTOR) {
        return NO_HANDLE;
    }
    return NO_HANDLE - table->entries[descriptor] / 2UL;
}

/* 1 if a descriptor closes on execve, and else 0. */
/*@
    requires is_sound(table);
    assigns \nothing;
 */
uint64_t table_flag(struct descriptor_table *table, uint64_t descriptor)
{
    if (descriptor >= NO_DESCRIPTOR) {
        return 0UL;
    }
    return table->entries[descriptor] % 2UL;
}

/* The first descriptor from lowest on that is open, if open is not 0, or else free. NO_DESCRIPTOR
 * if there is none. */
/*@
    requires is_sound(table);
    assigns \nothing;
 */
uint64_t table_search(struct descriptor_table *table, uint64_t lowest, uint64_t open)
{
    if (lowest >= NO_DESCRIPTOR) {
        return NO_DESCRIPTOR;
    }
    /*@
        loop assigns step;
     */
    for (uint64_t step = 0; step < NO_DESCRIPTOR - lowest; step++) {
        const uint64_t entry = table->entries[lowest + step];
        if ((open != 0UL && entry >= 2UL) || (open == 0UL && entry < 2UL)) {
            return lowest + step;
        }
    }
    return NO_DESCRIPTOR;
}

/* Makes a descriptor name a handle, or closes it if that is NO_HANDLE. Returns the handle that it
 * named before. Arguments out of range change nothing. */
/*@
    requires is_sound(table);
    assigns *table, handle_namings[0 .. NO_HANDLE - 1];
    ensures is_sound(table);
 */
uint64_t table_bind(struct descriptor_table *table, uint64_t descriptor, uint64_t handle,
    uint64_t flag)
{
    if (descriptor >= NO_DESCRIPTOR || handle > NO_HANDLE || flag > 1UL) {
        return NO_HANDLE;
    }
    const uint64_t old = table_handle(table, descriptor);
    if (old != NO_HANDLE) {
        handle_namings[old] = handle_namings[old] - 1UL;
    }
    if (handle != NO_HANDLE) {
        handle_namings[handle] = handle_namings[handle] + 1UL;
    }
    table->entries[descriptor] = 2UL * (NO_HANDLE - handle) + flag;
    return old;
}

/* Gives a handle a route and returns 1, but only while no descriptor names it. Else returns 0. */
/*@
    assigns handle_routes[0 .. NO_HANDLE - 1];
 */
uint64_t route_assign(uint64_t handle, uint64_t route)
{
    if (handle >= NO_HANDLE || handle_namings[handle] != 0UL) {
        return 0UL;
    }
    handle_routes[handle] = route;
    return 1UL;
}
