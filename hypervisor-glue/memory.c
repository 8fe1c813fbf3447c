/* Copying and filling. The monitor has checked every argument of the two effects. */
#include "memory.h"

#include "monitor.h"

#define BLOCK_SIZE 32
#define STRETCH_SIZE 1024

/* Compilers move it by whole words, at any alignment. */
struct block {
    char bytes[BLOCK_SIZE];
};

/* They move this one by a string instruction. */
struct stretch {
    char bytes[STRETCH_SIZE];
};

/*@ requires \valid(to + (at .. at + STRETCH_SIZE - 1)) &&
        \valid_read(from + (at .. at + STRETCH_SIZE - 1)) &&
        \separated(to + (at .. at + STRETCH_SIZE - 1), from + (at .. at + STRETCH_SIZE - 1));
    assigns to[at .. at + STRETCH_SIZE - 1];
    ensures \forall integer i; at <= i < at + STRETCH_SIZE ==> to[i] == \old(from[i]); */
static inline void copy_stretch(char *to, const char *from, size_t at)
{
    //@ ghost const struct stretch whole = *(const struct stretch *)(from + at);
    //@ assert \forall integer i; at <= i < at + STRETCH_SIZE ==> whole.bytes[i - at] == from[i];
    *(struct stretch *)(to + at) = *(const struct stretch *)(from + at);
    //@ assert \forall integer i; at <= i < at + STRETCH_SIZE ==> whole.bytes[i - at] == to[i];
}

/*@ requires \valid(to + (at .. at + BLOCK_SIZE - 1)) &&
        \valid_read(from + (at .. at + BLOCK_SIZE - 1)) &&
        \separated(to + (at .. at + BLOCK_SIZE - 1), from + (at .. at + BLOCK_SIZE - 1));
    assigns to[at .. at + BLOCK_SIZE - 1];
    ensures \forall integer i; at <= i < at + BLOCK_SIZE ==> to[i] == \old(from[i]); */
static inline void copy_block(char *to, const char *from, size_t at)
{
    //@ ghost const struct block block = *(const struct block *)(from + at);
    //@ assert \forall integer i; at <= i < at + BLOCK_SIZE ==> block.bytes[i - at] == from[i];
    *(struct block *)(to + at) = *(const struct block *)(from + at);
    //@ assert \forall integer i; at <= i < at + BLOCK_SIZE ==> block.bytes[i - at] == to[i];
}

/*@ requires \valid(to + (at .. at + BLOCK_SIZE - 1));
    assigns to[at .. at + BLOCK_SIZE - 1];
    ensures \forall integer i; at <= i < at + BLOCK_SIZE ==> to[i] == 0; */
static inline void zero_block(char *to, size_t at)
{
    static const struct block zeros;

    *(struct block *)(to + at) = zeros;
    //@ assert \forall integer i; at <= i < at + BLOCK_SIZE ==> zeros.bytes[i - at] == to[i];
}

void copy_bytes(void *destination, const void *source, size_t length)
{
    char *to = destination;
    const char *from = source;
    size_t done = 0;

    /*@ loop invariant 0 <= done <= length;
        loop invariant \forall integer i; 0 <= i < done ==> to[i] == \at(((char *)source)[i], Pre);
        loop assigns done, to[0 .. length - 1];
        loop variant length - done; */
    for (; length - done >= STRETCH_SIZE; done += STRETCH_SIZE) {
        copy_stretch(to, from, done);
    }
    /*@ loop invariant 0 <= done <= length;
        loop invariant \forall integer i; 0 <= i < done ==> to[i] == \at(((char *)source)[i], Pre);
        loop assigns done, to[0 .. length - 1];
        loop variant length - done; */
    for (; length - done >= BLOCK_SIZE; done += BLOCK_SIZE) {
        copy_block(to, from, done);
    }
    /*@ loop invariant 0 <= done <= length;
        loop invariant \forall integer i; 0 <= i < done ==> to[i] == \at(((char *)source)[i], Pre);
        loop assigns done, to[0 .. length - 1];
        loop variant length - done; */
    for (; done < length; done++) {
        to[done] = from[done];
    }
}

void zero_bytes(void *destination, size_t length)
{
    char *to = destination;
    size_t done = 0;

    /*@ loop invariant 0 <= done <= length;
        loop invariant \forall integer i; 0 <= i < done ==> to[i] == 0;
        loop assigns done, to[0 .. length - 1];
        loop variant length - done; */
    for (; length - done >= BLOCK_SIZE; done += BLOCK_SIZE) {
        zero_block(to, done);
    }
    /*@ loop invariant 0 <= done <= length;
        loop invariant \forall integer i; 0 <= i < done ==> to[i] == 0;
        loop assigns done, to[0 .. length - 1];
        loop variant length - done; */
    for (; done < length; done++) {
        to[done] = 0;
    }
}

/* An uncached mapping, or DMA that does not snoop, reads the RAM itself. */
/*@ requires frame < AMPHIBOX_FRAME_COUNT;
    assigns physical_memory[frame * AMPHIBOX_FRAME_SIZE .. (frame + 1) * AMPHIBOX_FRAME_SIZE - 1];
    ensures is_zero(&physical_memory[frame * AMPHIBOX_FRAME_SIZE], AMPHIBOX_FRAME_SIZE); */
void effect_zero(uint64_t frame)
{
    char *start = &physical_memory[frame * AMPHIBOX_FRAME_SIZE];

    zero_bytes(start, AMPHIBOX_FRAME_SIZE);
    write_back(start, AMPHIBOX_FRAME_SIZE);
}

/*@ requires destination + length <= PHYSICAL_LIMIT && source + length <= PHYSICAL_LIMIT;
    requires destination + length <= source || source + length <= destination;
    assigns physical_memory[destination .. destination + length - 1];
    ensures is_copy{Pre, Post}(&physical_memory[destination], &physical_memory[source], length); */
void effect_copy(uint64_t destination, uint64_t source, uint64_t length)
{
    copy_bytes(&physical_memory[destination], &physical_memory[source], length);
}
