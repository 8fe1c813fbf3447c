/* Functions to call at given times, in a list with the earliest first. */
#include "sandbox/clock.h"

struct alarm *earliest_alarm;

void alarm_cancel(struct alarm *alarm)
{
    if (!alarm_is_set(alarm)) {
        return;
    }
    *alarm->link = alarm->next;
    if (alarm->next != NULL) {
        alarm->next->link = alarm->link;
    }
    alarm->link = NULL;
}

void alarm_set(struct alarm *alarm, uint64_t deadline)
{
    struct alarm **link = &earliest_alarm;

    alarm_cancel(alarm);
    while (*link != NULL && (*link)->deadline <= deadline) {
        link = &(*link)->next;
    }
    alarm->deadline = deadline;
    alarm->next = *link;
    alarm->link = link;
    if (alarm->next != NULL) {
        alarm->next->link = &alarm->next;
    }
    *link = alarm;
}

void alarms_run(void)
{
    uint64_t now = clock_now();

    while (earliest_alarm != NULL && earliest_alarm->deadline <= now) {
        struct alarm *due = earliest_alarm;

        alarm_cancel(due);
        due->ring(due);
    }
}
