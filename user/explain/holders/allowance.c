#include "explain/holders/allowance.h"

#include <time.h>

#define CALLS_PER_CHECK 1024

static double thread_cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct allowance allowance_of(double cpu_seconds, const atomic_bool *cancelled)
{
    return (struct allowance){thread_cpu_seconds() + cpu_seconds, cancelled, 0, false};
}

bool allowance_spent(struct allowance *allowance)
{
    if (!allowance->spent && ++allowance->calls % CALLS_PER_CHECK == 0)
        allowance->spent = thread_cpu_seconds() > allowance->cpu_deadline_seconds ||
                           (allowance->cancelled && *allowance->cancelled);
    return allowance->spent;
}
