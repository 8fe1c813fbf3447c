#include <stdarg.h>
#include <stdio.h>

#include "component/host/internal.h"

static _Thread_local char latest[CAUSE_SIZE];

const char *amphibox_error(void)
{
    return latest;
}

/* A part of the text may be the component's, which must not steer the user's terminal. */
static void compose(char *text, const char *format, va_list values)
{
    vsnprintf(text, CAUSE_SIZE, format, values);
    for (unsigned char *byte = (unsigned char *)text; *byte != '\0'; byte++) {
        const bool starts_a_control = byte[0] == 0xc2 && byte[1] < 0xa0;

        if (*byte < ' ' || *byte == '\x7f' || starts_a_control) {
            *byte = '?';
        }
    }
}

status refuse(status kind, const char *format, ...)
{
    char text[CAUSE_SIZE];
    va_list values;

    va_start(values, format);
    compose(text, format, values);
    va_end(values);
    memcpy(latest, text, strlen(text) + 1);
    return kind;
}

status stop(struct amphibox_component *component, status kind, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    pthread_mutex_lock(&component->lock);
    if (component->failure == AMPHIBOX_SUCCESS) {
        compose(component->cause, format, values);
        component->failure = kind;
        pthread_cond_broadcast(&component->changed);
    }
    pthread_mutex_unlock(&component->lock);
    va_end(values);
    return recall_failure(component);
}

status recall_failure(struct amphibox_component *component)
{
    pthread_mutex_lock(&component->lock);

    const status kind = refuse(component->failure, "%s", component->cause);

    pthread_mutex_unlock(&component->lock);
    return kind;
}
