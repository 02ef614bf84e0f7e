#include "explain/holders/allowance.h"

#include "base/clock.h"

#define CALLS_PER_CHECK 1024

struct allowance allowance_of(double cpu_seconds, const atomic_bool *cancelled)
{
    return (struct allowance){clock_thread_cpu_seconds() + cpu_seconds, cancelled, 0, false};
}

bool allowance_spent(struct allowance *allowance)
{
    if (!allowance->spent && ++allowance->calls % CALLS_PER_CHECK == 0)
        allowance->spent = clock_thread_cpu_seconds() > allowance->cpu_deadline_seconds ||
                           (allowance->cancelled && *allowance->cancelled);
    return allowance->spent;
}
