/* How much longer a walk may go on. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct cpu_budget {
    double cpu_deadline_seconds; /* On the calling thread's clock */
    const atomic_bool *cancelled;
    unsigned calls;
    bool spent;
};

/* `cancelled` may be NULL. */
struct cpu_budget cpu_budget_of(double cpu_seconds, const atomic_bool *cancelled);

/* Whether it is cancelled or a second overdue, by the clock: for steps that can each be slow. */
bool cpu_budget_overdrawn(struct cpu_budget *budget);

/* Cheap enough to ask for each object. */
bool cpu_budget_spent(struct cpu_budget *budget);
