#include "common/handlers.h"

#include <string.h>

#include "common/rules.h"

unsigned handlers_list(const char *libraries[HANDLER_LIMIT])
{
    struct routed rule;
    unsigned count = 0;

    for (const char *cursor = NULL; routed_next(TO_HANDLER, &cursor, &rule);) {
        unsigned number = 0;

        while (number < count && strcmp(libraries[number], rule.detail) != 0) {
            number++;
        }
        if (number == HANDLER_LIMIT) {
            return HANDLER_LIMIT + 1;
        }
        libraries[number] = rule.detail;
        count += number == count;
    }
    return count;
}
