/* A host's own addition to subject.c. It is not linked against that, and finds it all the same. */
#include <stdint.h>

uint64_t count(void);

uint64_t which(void)
{
    return 2;
}

uint64_t count_twice(void)
{
    count();
    return count();
}
