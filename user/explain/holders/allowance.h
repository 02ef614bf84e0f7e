/* How much longer a walk may go on. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct allowance {
    double cpu_deadline_seconds; /* On the calling thread's clock */
    const atomic_bool *cancelled;
    unsigned calls;
    bool spent;
};

/* `cancelled` may be NULL. */
struct allowance allowance_of(double cpu_seconds, const atomic_bool *cancelled);

/* Cheap enough to ask for each object. */
bool allowance_spent(struct allowance *allowance);
