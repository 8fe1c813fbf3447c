/* A library whose one function does just enough to show that it ran. */
#include <stdint.h>

uint64_t successor(uint64_t number)
{
    return number + 1;
}
