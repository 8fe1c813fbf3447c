/* The matcher of rules, and the descriptor table. Generated from extracted/Routes by `make
 * generate`: do not edit. */

#include "routes.h"

#define SLASH 47UL
#define DOT 46UL
#define START 1UL
#define KEY 0UL
#define ROUTE 2UL

uint64_t handle_routes[4096];
uint8_t asked_names[2][4096];
uint64_t (*rule_rows)[3];
uint8_t *rule_text;
static uint64_t handle_namings[4096];
static uint64_t rule_count;
static uint64_t rule_text_used;

/*@
    predicate is_sound(struct descriptor_table *table) = \valid(table) && \forall integer d; 0 <= d
        < NO_DESCRIPTOR ==> table->entries[d] <= 2 * NO_HANDLE + 1;
    predicate rules_have_room = \valid(rule_rows + (0 .. RULE_LIMIT - 1)) && \valid(rule_text + (0
        .. RULE_TEXT_LIMIT + NAME_SIZE_LIMIT - 1));
    predicate rules_are_sound = rules_have_room && rule_count <= RULE_LIMIT && rule_text_used <=
        RULE_TEXT_LIMIT && \forall integer r; 0 <= r < rule_count ==> rule_rows[r][START] <=
        RULE_TEXT_LIMIT;
 */

/* 1 if a name is absolute, with no zero byte and no component that is empty or one or two dots. */
/*@
    requires size < NAME_SIZE_LIMIT;
    requires row < 2;
    assigns \nothing;
 */
static uint64_t name_is_canonical(uint64_t row, uint64_t size)
{
    if (size == 0UL || asked_names[row][0UL] != SLASH) {
        return 0UL;
    }
    if (size == 1UL) {
        return 1UL;
    }
    /*@
        loop assigns at;
     */
    for (uint64_t at = 0; at < size; at++) {
        if (asked_names[row][at] == 0UL) {
            return 0UL;
        }
        if (asked_names[row][at] == SLASH) {
            if (at + 1UL == size || asked_names[row][at + 1UL] == SLASH) {
                return 0UL;
            }
            if (asked_names[row][at + 1UL] == DOT) {
                if (at + 2UL == size || asked_names[row][at + 2UL] == SLASH ||
                    (asked_names[row][at + 2UL] == DOT && (at + 3UL == size ||
                    asked_names[row][at + 3UL] == SLASH))) {
                    return 0UL;
                }
            }
        }
    }
    return 1UL;
}

/* 1 if a rule could have the name. */
/*@
    requires row < 2;
    assigns \nothing;
    ensures \result != 0 ==> size < NAME_SIZE_LIMIT;
 */
static uint64_t name_is_acceptable(uint64_t kind, uint64_t row, uint64_t size)
{
    if (kind >= RULE_KINDS || size >= NAME_SIZE_LIMIT) {
        return 0UL;
    }
    if (kind != RULE_PATH) {
        return 1UL;
    }
    const uint64_t canonical = name_is_canonical(row, size);
    return canonical;
}

/* 1 if a rule's name and a row have the same first bytes. */
/*@
    requires size < NAME_SIZE_LIMIT;
    requires rule < rule_count;
    requires row < 2;
    requires rules_are_sound;
    assigns \nothing;
 */
static uint64_t names_agree(uint64_t rule, uint64_t row, uint64_t size)
{
    const uint64_t start = rule_rows[rule][START];
    /*@
        loop assigns at;
     */
    for (uint64_t at = 0; at < size; at++) {
        if (rule_text[start + at] != asked_names[row][at]) {
            return 0UL;
        }
    }
    return 1UL;
}

/* The route of the newest rule for just these bytes, or TO_NOTHING. */
/*@
    requires size < NAME_SIZE_LIMIT;
    requires row < 2;
    requires rules_are_sound;
    assigns \nothing;
 */
static uint64_t exact_match(uint64_t kind, uint64_t row, uint64_t size)
{
    const uint64_t count = rule_count;
    const uint64_t key = kind * NAME_SIZE_LIMIT + size;
    /*@
        loop assigns age;
     */
    for (uint64_t age = 0; age < count; age++) {
        const uint64_t rule = count - 1UL - age;
        if (rule_rows[rule][KEY] == key) {
            const uint64_t same = names_agree(rule, row, size);
            if (same != 0UL) {
                return rule_rows[rule][ROUTE];
            }
        }
    }
    return TO_NOTHING;
}

/* Gives a handle a route and returns 1, but only while no descriptor names it. Else returns 0. */
/*@
    assigns handle_routes[0 .. NO_HANDLE - 1];
 */
static uint64_t route_assign(uint64_t handle, uint64_t route)
{
    if (handle >= NO_HANDLE || handle_namings[handle] != 0UL) {
        return 0UL;
    }
    handle_routes[handle] = route;
    return 1UL;
}

/* Removes every rule, and returns 1. */
/*@
    requires rules_have_room;
    assigns rule_count, rule_text_used;
    ensures rules_are_sound;
 */
uint64_t rules_clear(void)
{
    rule_count = 0UL;
    rule_text_used = 0UL;
    return 1UL;
}

/* Adds a rule for the first name, which wins over any older one for the same. Returns 1, or 0 if
 * the name is not acceptable or there is no room. */
/*@
    requires rules_are_sound;
    assigns rule_count, rule_text_used, rule_rows[rule_count][0 .. 2], rule_text[rule_text_used ..
        rule_text_used + size - 1];
    ensures rules_are_sound;
 */
uint64_t rules_add(uint64_t kind, uint64_t size, uint64_t route)
{
    const uint64_t acceptable = name_is_acceptable(kind, 0UL, size);
    const uint64_t rule = rule_count;
    const uint64_t start = rule_text_used;
    if (acceptable == 0UL || rule >= RULE_LIMIT || start + size > RULE_TEXT_LIMIT) {
        return 0UL;
    }
    /*@
        loop assigns at, rule_text[start .. start + size - 1];
     */
    for (uint64_t at = 0; at < size; at++) {
        rule_text[start + at] = asked_names[0UL][at];
    }
    rule_rows[rule][KEY] = kind * NAME_SIZE_LIMIT + size;
    rule_rows[rule][START] = start;
    rule_rows[rule][ROUTE] = route;
    rule_text_used = start + size;
    rule_count = rule + 1UL;
    return 1UL;
}

/* The route of the name in row 0 or 1. TO_REFUSAL if that is too long, or a path that is not
 * canonical. */
/*@
    requires row < 2;
    requires rules_are_sound;
    assigns \nothing;
 */
uint64_t rules_match(uint64_t kind, uint64_t row, uint64_t size)
{
    const uint64_t acceptable = name_is_acceptable(kind, row, size);
    if (acceptable == 0UL) {
        return TO_REFUSAL;
    }
    if (kind != RULE_PATH) {
        const uint64_t route = exact_match(kind, row, size);
        return route;
    }
    /*@
        loop assigns dropped;
     */
    for (uint64_t dropped = 0; dropped < size; dropped++) {
        const uint64_t kept = size - dropped;
        if (kept == 1UL || kept == size || asked_names[row][kept] == SLASH) {
            const uint64_t route = exact_match(RULE_PATH, row, kept);
            if (route != TO_NOTHING) {
                return route;
            }
        }
    }
    return TO_NOTHING;
}

/* 1 if the path in row 0 or 1 cannot be moved, as it is the root or a rule lies beneath it. */
/*@
    requires row < 2;
    requires rules_are_sound;
    assigns \nothing;
 */
uint64_t rules_pin(uint64_t row, uint64_t size)
{
    if (size <= 1UL || size >= NAME_SIZE_LIMIT) {
        return 1UL;
    }
    const uint64_t count = rule_count;
    /*@
        loop assigns age;
     */
    for (uint64_t age = 0; age < count; age++) {
        const uint64_t rule = count - 1UL - age;
        const uint64_t key = rule_rows[rule][KEY];
        if (key < NAME_SIZE_LIMIT && key > size &&
            rule_text[rule_rows[rule][START] + size] == SLASH) {
            const uint64_t same = names_agree(rule, row, size);
            if (same != 0UL) {
                return 1UL;
            }
        }
    }
    return 0UL;
}

/* 1 if a request may carry the first name as a path. */
/*@
    requires rules_are_sound;
    assigns \nothing;
 */
uint64_t rules_admit(uint64_t size)
{
    const uint64_t route = rules_match(RULE_PATH, 0UL, size);
    if (route % TARGET_LIMIT == TO_LINUX) {
        return 1UL;
    }
    const uint64_t backing = rules_match(RULE_BACKING, 0UL, size);
    if (backing % TARGET_LIMIT == TO_BACKING) {
        return 1UL;
    }
    return 0UL;
}

/* Whether what is at the first path may be renamed or linked to the second. */
/*@
    requires rules_are_sound;
    assigns \nothing;
 */
uint64_t rules_judge_move(uint64_t from_size, uint64_t to_size)
{
    const uint64_t from = rules_match(RULE_PATH, 0UL, from_size);
    const uint64_t to = rules_match(RULE_PATH, 1UL, to_size);
    if (from % TARGET_LIMIT != to % TARGET_LIMIT || from % TARGET_LIMIT == TO_REFUSAL) {
        return MOVE_ACROSS;
    }
    if (from % TARGET_LIMIT == TO_SECURE && from != to) {
        return MOVE_ACROSS;
    }
    const uint64_t from_is_pinned = rules_pin(0UL, from_size);
    const uint64_t to_is_pinned = rules_pin(1UL, to_size);
    if (from_is_pinned != 0UL || to_is_pinned != 0UL) {
        return MOVE_PINNED;
    }
    return MOVE_ALLOWED;
}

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
 * named before. Arguments out of range change nothing, nor does a backing handle. */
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
    if (handle != NO_HANDLE && handle_routes[handle] == ROUTE_BACKING) {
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

/* Gives a handle the route that the rules give the first name. Returns 1, or 0 if a descriptor
 * names the handle. */
/*@
    requires rules_are_sound;
    assigns handle_routes[0 .. NO_HANDLE - 1];
 */
uint64_t route_open(uint64_t handle, uint64_t kind, uint64_t size)
{
    const uint64_t route = rules_match(kind, 0UL, size);
    if (route % TARGET_LIMIT == TO_LINUX) {
        const uint64_t done = route_assign(handle, ROUTE_FORWARDED);
        return done;
    }
    if (route % TARGET_LIMIT == TO_BACKING) {
        const uint64_t done = route_assign(handle, ROUTE_BACKING);
        return done;
    }
    const uint64_t done = route_assign(handle, ROUTE_INSIDE);
    return done;
}

/* The same for a connection, which gets the route of its listener. */
/*@
    assigns handle_routes[0 .. NO_HANDLE - 1];
 */
uint64_t route_inherit(uint64_t handle, uint64_t listener)
{
    if (listener >= NO_HANDLE) {
        return 0UL;
    }
    const uint64_t done = route_assign(handle, handle_routes[listener]);
    return done;
}

/* The same for a file that is closed or has no name, which is inside. */
/*@
    assigns handle_routes[0 .. NO_HANDLE - 1];
 */
uint64_t route_release(uint64_t handle)
{
    const uint64_t done = route_assign(handle, ROUTE_INSIDE);
    return done;
}
