/* When a tick is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tick {
    uint64_t number; /* From 1 */
    double seconds;  /* On the monitor's clock */
    double boot_seconds;
    double wall_seconds;
};

/* True once in `period` ticks, at a different tick for each `phase`, to spread slow chores. */
static inline bool tick_is_turn(const struct tick *tick, uint64_t period, uint64_t phase)
{
    return (tick->number + phase) % period == 0;
}

/* The phase below `period` for which that is true. */
static inline uint64_t tick_phase_in_turn(const struct tick *tick, uint64_t period)
{
    return (period - tick->number % period) % period;
}
