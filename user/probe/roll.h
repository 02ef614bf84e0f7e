/* The PIDs of one listing after another, to tell which have gone. */
#pragma once

#include "base/array.h"
#include "model/reading.h"

/* Zeroed is new. */
struct roll {
    ARRAY_OF(pid_t) pids; /* Those of earlier listings, and then those of this one */
    size_t earlier_count;
};

/* In any order, and any number of times. False when out of memory. */
bool roll_add(struct roll *roll, pid_t pid);

/* Ends a whole listing, and visits once each PID that was there before and is not in it. */
void roll_finish(struct roll *roll, exit_visitor *visit, void *context);

/* Ends one that was cut short. Nobody is taken to have gone. */
void roll_abandon(struct roll *roll);

void roll_clear(struct roll *roll);
