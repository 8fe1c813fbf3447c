#include "boot/memory_map.h"

#include "console.h"

/* Makes a region start at the address, and returns its index. */
/*@ requires \valid(map);
    requires is_map(*map);
    assigns *map;
    ensures is_map(*map) && \result < map->count && map->regions[\result].start == address;
    behavior sorted:
        assumes is_sorted(*map, 0, map->count);
        ensures is_sorted(*map, 0, map->count); */
static size_t cut_at(struct memory_map *map, uint64_t address)
{
    size_t index = 0;

    /*@ loop invariant index <= map->count;
        loop invariant \forall integer i; 0 <= i < index ==> map->regions[i].start < address;
        loop assigns index;
        loop variant map->count - index; */
    while (index < map->count && map->regions[index].start < address) {
        index++;
    }
    if (index < map->count && map->regions[index].start == address) {
        return index;
    }
    if (map->count == MEMORY_MAP_SIZE) {
        refuse_boot("the memory map has more than 2048 regions and gaps");
    }
    /*@ loop invariant index <= later <= map->count;
        loop invariant \forall integer i; 0 <= i <= later ==>
            map->regions[i].start == \at(map->regions[i].start, Pre);
        loop invariant \forall integer i; later < i <= map->count ==>
            map->regions[i].start == \at(map->regions[i - 1].start, Pre);
        loop assigns later, map->regions[0 .. MEMORY_MAP_SIZE - 1];
        loop variant later; */
    for (size_t later = map->count; later > index; later--) {
        map->regions[later] = map->regions[later - 1];
    }
    map->count++;
    map->regions[index].start = address;
    map->regions[index].type = index == 0 ? MEMORY_GAP : map->regions[index - 1].type;
    return index;
}

/* Linux joins them too, and could offer a frame that spans two, which the monitor would refuse. */
/*@ requires \valid(map);
    requires is_map(*map);
    assigns *map;
    ensures is_map(*map) && is_joined(*map, map->count);
    behavior sorted:
        assumes is_sorted(*map, 0, map->count);
        ensures is_sorted(*map, 0, map->count); */
static void join_neighbours(struct memory_map *map)
{
    uint32_t previous = MEMORY_GAP;
    size_t kept = 0;

    /*@ loop invariant kept <= index <= map->count;
        loop invariant is_joined(*map, kept);
        loop invariant kept > 0 ==> map->regions[kept - 1].type == previous;
        for sorted: loop invariant is_sorted(*map, 0, kept) && is_sorted(*map, index, map->count);
        for sorted: loop invariant \forall integer i, j;
            0 <= i < kept && index <= j < map->count ==>
            map->regions[i].start < map->regions[j].start;
        loop assigns index, kept, previous, map->regions[0 .. MEMORY_MAP_SIZE - 1];
        loop variant map->count - index; */
    for (size_t index = 0; index < map->count; index++) {
        if (map->regions[index].type != previous) {
            previous = map->regions[index].type;
            map->regions[kept] = map->regions[index];
            kept++;
        }
    }
    map->count = kept;
}

void memory_map_add(struct memory_map *map, uint64_t start, uint64_t length, uint32_t type)
{
    if (length > UINT64_MAX - start) {
        refuse_boot("a region of the memory map runs past the last address");
    }

    /* ACPI 6.4, 15: a type that is not defined counts as reserved. */
    const uint32_t added = type == MEMORY_GAP ? MEMORY_RESERVED : type;
    const size_t first = cut_at(map, start);
    const size_t end = cut_at(map, start + length);

    /*@ loop invariant map->count == \at(map->count, LoopEntry);
        for sorted: loop invariant is_sorted(*map, 0, map->count);
        loop assigns index, *map;
        loop variant end - index; */
    for (size_t index = first; index < end; index++) {
        if (map->regions[index].type < added) {
            map->regions[index].type = added;
        }
    }
    join_neighbours(map);
}

bool memory_map_is_usable(const struct memory_map *map, uint64_t start, uint64_t length)
{
    /*@ loop invariant index >= 1;
        loop assigns index;
        loop variant map->count - index; */
    for (size_t index = 1; index < map->count; index++) {
        const uint64_t end = map->regions[index].start;

        if (map->regions[index - 1].start <= start && start < end) {
            return map->regions[index - 1].type == MEMORY_USABLE && length <= end - start;
        }
    }
    return false;
}
