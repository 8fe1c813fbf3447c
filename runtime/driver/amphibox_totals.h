/* How a run's exits are counted, by the driver and by the back end that stands in for it. */
#ifndef AMPHIBOX_TOTALS_H
#define AMPHIBOX_TOTALS_H

#include "amphibox_ioctl.h"
#include "hypercalls.h"

static inline void amphibox_count_exit(struct amphibox_run *run, __u64 frames_held)
{
    struct amphibox_totals *totals = &run->totals;

    if (run->reason == AMPHIBOX_EXIT_REQUEST) {
        totals->requests++;
    } else if (run->reason == AMPHIBOX_EXIT_RELEASED) {
        totals->frames_released++;
    } else if (run->first == AMPHIBOX_YIELD_INTERRUPTED) {
        totals->interrupts++;
    } else if (run->first == AMPHIBOX_YIELD_NEED_FRAME) {
        totals->frames_asked++;
    } else {
        totals->other_exits++;
    }
    if (frames_held > totals->peak_frames) {
        totals->peak_frames = frames_held;
    }
}

#endif
