/* Needs plugin.c's library, and finds it beside itself. */
#include <stdio.h>

const char *greeting(void);

int main(void)
{
    puts(greeting());
    return 0;
}
