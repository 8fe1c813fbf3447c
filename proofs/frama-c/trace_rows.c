/* The decoder's table has no code. Its initialisers are evaluated, and each position that the
 * decoder takes from it must be an argument's. */

#include "launcher/debug/decode.h"

int main(void)
{
    for (size_t number = 0; number < FIRST_SERVICE; number++) {
        //@ loop unroll ARGUMENT_COUNT;
        for (size_t index = 0; index < ARGUMENT_COUNT; index++) {
            //@ assert prototypes[number].parameters[index].length < ARGUMENT_COUNT;
        }
    }
    return 0;
}
