/* The latest paths that the program was denied. Linux learns them only if the program fails. */
#include <string.h>

#include "common/path.h"
#include "sandbox/files.h"
#include "sandbox/forward.h"

static struct {
    enum denial denial;
    char path[PATH_MAX];
} noted[DENIAL_LIMIT];

static size_t noted_count;

void denial_note(enum denial denial, const char *path, const char *rest)
{
    char whole[PATH_MAX];

    memcpy(whole, path, strlen(path) + 1);
    for (rest = skip_slashes(rest); *rest != '\0';
         rest = skip_slashes(rest + component_length(rest))) {
        if (component_dots(rest) == 2) {
            break;
        }
        if (component_dots(rest) == 0 && !path_append(whole, rest, component_length(rest))) {
            break;
        }
    }
    for (size_t index = 0; index < smaller(noted_count, DENIAL_LIMIT); index++) {
        if (strcmp(noted[index].path, whole) == 0) {
            noted[index].denial = denial > noted[index].denial ? denial : noted[index].denial;
            return;
        }
    }
    noted[noted_count % DENIAL_LIMIT].denial = denial;
    memcpy(noted[noted_count % DENIAL_LIMIT].path, whole, strlen(whole) + 1);
    noted_count++;
}

void denials_report(void)
{
    for (size_t index = noted_count - smaller(noted_count, DENIAL_LIMIT); index < noted_count;
         index++) {
        FORWARD(FORM_REPORT_DENIAL, noted[index % DENIAL_LIMIT].denial,
                POINTER(noted[index % DENIAL_LIMIT].path));
    }
}
