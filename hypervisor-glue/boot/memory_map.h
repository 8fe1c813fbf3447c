/* A map of physical memory, with the types of the BIOS's E820 call. */
#ifndef AMPHIBOX_BOOT_MEMORY_MAP_H
#define AMPHIBOX_BOOT_MEMORY_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hypercalls.h"

#define MEMORY_GAP 0
#define MEMORY_USABLE AMPHIBOX_USABLE_RAM
#define MEMORY_RESERVED 2
#define MEMORY_MAP_SIZE 2048

/* The part of the monitor's map that is for RAM. The rest is for guarded registers. */
#define RAM_REGION_LIMIT 128

/* It ends where the next one starts. */
struct memory_region {
    uint64_t start;
    uint32_t type;
};

/* In order of address. Neighbours differ in type, and the last region is a gap. */
struct memory_map {
    size_t count;
    struct memory_region regions[MEMORY_MAP_SIZE];
};

/*@ predicate is_map(struct memory_map map) = map.count <= MEMORY_MAP_SIZE;

    predicate is_sorted(struct memory_map map, integer first, integer end) =
        \forall integer i, j; first <= i < j < end ==> map.regions[i].start < map.regions[j].start;

    predicate is_joined(struct memory_map map, integer end) =
        \forall integer i, j; 0 <= i < j < end && map.regions[i].type == map.regions[j].type ==>
            j > i + 1; */

/*
 * Where ranges overlap the higher type stays, as in Linux, so the order of additions does not
 * matter and usable RAM yields to all else. Refuses to boot if the map is full.
 */
/*@ requires \valid(map);
    requires is_map(*map);
    assigns *map;
    ensures is_map(*map) && is_joined(*map, map->count);
    behavior sorted:
        assumes is_sorted(*map, 0, map->count);
        ensures is_sorted(*map, 0, map->count); */
void memory_map_add(struct memory_map *map, uint64_t start, uint64_t length, uint32_t type);

/* Of any region but the last. */
/*@ requires \valid_read(map) && is_map(*map) && index + 1 < map->count;
    assigns \nothing; */
static inline uint64_t memory_map_length(const struct memory_map *map, size_t index)
{
    return map->regions[index + 1].start - map->regions[index].start;
}

/*@ requires \valid(map);
    requires is_map(*map);
    assigns \nothing;
    ensures \result ==> \exists integer i, j; 0 <= i && j == i + 1 && j < map->count &&
        map->regions[i].type == MEMORY_USABLE && map->regions[i].start <= start &&
        start + length <= map->regions[j].start; */
bool memory_map_is_usable(const struct memory_map *map, uint64_t start, uint64_t length);

#endif
