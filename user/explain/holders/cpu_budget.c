#include "explain/holders/cpu_budget.h"

#include "base/clock.h"

#define CALLS_PER_CHECK 1024

struct cpu_budget cpu_budget_of(double cpu_seconds, const atomic_bool *cancelled)
{
    return (struct cpu_budget){clock_thread_cpu_seconds() + cpu_seconds, cancelled, 0, false};
}

bool cpu_budget_spent(struct cpu_budget *budget)
{
    if (!budget->spent && ++budget->calls % CALLS_PER_CHECK == 0)
        budget->spent = clock_thread_cpu_seconds() > budget->cpu_deadline_seconds ||
                        (budget->cancelled && *budget->cancelled);
    return budget->spent;
}

bool cpu_budget_overdrawn(struct cpu_budget *budget)
{
    double overdue_seconds = clock_thread_cpu_seconds() - budget->cpu_deadline_seconds;
    bool is_cancelled = budget->cancelled && *budget->cancelled;

    budget->spent |= is_cancelled || overdue_seconds > 0;
    return is_cancelled || overdue_seconds > 1;
}
