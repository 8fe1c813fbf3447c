/* What Eva's drivers draw their inputs from. */

#ifndef AMPHIBOX_ARBITRARY_H
#define AMPHIBOX_ARBITRARY_H

#include <__fc_builtin.h>
#include <stddef.h>
#include <stdint.h>

/* To Eva, each read of a volatile word gives every value. */
static volatile uint64_t any;

/* Gives these bytes every content. */
static inline void scramble(void *bytes, size_t size)
{
    Frama_C_make_unknown(bytes, size);
}

#endif
