/* From names and descriptors to routes. Generated from extracted/Routes by `make generate`: do not
 * edit. */

#ifndef AMPHIBOX_ROUTES_H
#define AMPHIBOX_ROUTES_H

#include <stdint.h>

#define NO_DESCRIPTOR 1024UL
#define NO_HANDLE 4096UL
#define ROUTE_INSIDE 0UL
#define ROUTE_BACKING 7UL
#define ROUTE_FORWARDED 0xffffffffffffffffUL
#define RULE_PATH 0UL
#define RULE_BACKING 1UL
#define RULE_STREAM 2UL
#define RULE_UNIX 3UL
#define RULE_UNIX_LISTENER 4UL
#define RULE_SERVER 5UL
#define RULE_PORT 6UL
#define RULE_PROCESS 7UL
#define RULE_KINDS 8UL
#define TO_NOTHING 0UL
#define TO_LINUX 1UL
#define TO_PRIVATE 2UL
#define TO_OWN 3UL
#define TO_TRUSTED 4UL
#define TO_SECURE 5UL
#define TO_CONSOLE 6UL
#define TO_HANDLER 7UL
#define TO_DENY 8UL
#define TO_BACKING 9UL
#define TO_REFUSAL 10UL
#define TARGET_LIMIT 16UL
#define MOVE_ALLOWED 0UL
#define MOVE_ACROSS 1UL
#define MOVE_PINNED 2UL
#define NAME_SIZE_LIMIT 4096UL
#define RULE_LIMIT 4096UL
#define RULE_TEXT_LIMIT 262144UL

/* One process's. It starts as zero, and each descriptor is closed before it is freed. */
struct descriptor_table {
    uint64_t entries[1024];
};

/* Only routes.c writes it. The marshaler reads it as the rights of each handle. */
extern uint64_t handle_routes[4096];

/* The caller puts a name here, and passes its size. Only a move has a second name. */
extern uint8_t asked_names[2][4096];

/* The caller points these at the members of a room, and then leaves all three alone. */
extern uint64_t (*rule_rows)[3];
extern uint8_t *rule_text;

struct rule_room {
    uint64_t rows[4096][3];
    uint8_t text[266240];
};

/* Removes every rule, and returns 1. */
uint64_t rules_clear(void);

/* Adds a rule for the first name, which wins over any older one for the same. Returns 1, or 0 if
 * the name is not acceptable or there is no room. */
uint64_t rules_add(uint64_t kind, uint64_t size, uint64_t route);

/* The route of the name in row 0 or 1. TO_REFUSAL if that is too long, or a path that is not
 * canonical. */
uint64_t rules_match(uint64_t kind, uint64_t row, uint64_t size);

/* 1 if the path in row 0 or 1 cannot be moved, as it is the root or a rule lies beneath it. */
uint64_t rules_pin(uint64_t row, uint64_t size);

/* 1 if a request may carry the first name as a path. */
uint64_t rules_admit(uint64_t size);

/* Whether what is at the first path may be renamed or linked to the second. */
uint64_t rules_judge_move(uint64_t from_size, uint64_t to_size);

/* The handle that a descriptor names, or NO_HANDLE. */
uint64_t table_handle(struct descriptor_table *table, uint64_t descriptor);

/* 1 if a descriptor closes on execve, and else 0. */
uint64_t table_flag(struct descriptor_table *table, uint64_t descriptor);

/* The first descriptor from lowest on that is open, if open is not 0, or else free. NO_DESCRIPTOR
 * if there is none. */
uint64_t table_search(struct descriptor_table *table, uint64_t lowest, uint64_t open);

/* Makes a descriptor name a handle, or closes it if that is NO_HANDLE. Returns the handle that it
 * named before. Arguments out of range change nothing, nor does a backing handle. */
uint64_t table_bind(struct descriptor_table *table, uint64_t descriptor, uint64_t handle,
    uint64_t flag);

/* Gives a handle the route that the rules give the first name. Returns 1, or 0 if a descriptor
 * names the handle. */
uint64_t route_open(uint64_t handle, uint64_t kind, uint64_t size);

/* The same for a connection, which gets the route of its listener. */
uint64_t route_inherit(uint64_t handle, uint64_t listener);

/* The same for a file that is closed or has no name, which is inside. */
uint64_t route_release(uint64_t handle);

#endif
