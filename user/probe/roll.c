#include "probe/roll.h"

#include "base/macros.h"

DEFINE_ORDER(by_value, pid_t, ORDER(*a, *b))

/* Sorts them and drops repeats. Returns how many are left. The kernel's order is nearly this. */
static size_t tidy(pid_t *pids, size_t count)
{
    size_t kept = MIN(count, 1);

    while (kept < count && pids[kept - 1] < pids[kept])
        kept++;
    if (kept == count)
        return count;
    qsort(pids, count, sizeof(*pids), by_value);
    kept = 1;
    for (size_t i = 1; i < count; i++)
        if (pids[i] != pids[kept - 1])
            pids[kept++] = pids[i];
    return kept;
}

bool roll_add(struct roll *roll, pid_t pid)
{
    return ARRAY_ADD(&roll->pids, SIZE_MAX, pid);
}

void roll_finish(struct roll *roll, exit_visitor *visit, void *context)
{
    if (!roll->pids.items)
        return;

    pid_t *earlier = roll->pids.items, *present = earlier + roll->earlier_count;
    size_t count = tidy(present, roll->pids.count - roll->earlier_count);

    for (size_t i = 0, at = 0; i < roll->earlier_count; i++) {
        while (at < count && present[at] < earlier[i])
            at++;
        if (at == count || present[at] != earlier[i])
            visit(context, earlier[i]);
    }
    memmove(earlier, present, count * sizeof(*present));
    roll->earlier_count = roll->pids.count = count;
}

void roll_abandon(struct roll *roll)
{
    roll->earlier_count = roll->pids.count = tidy(roll->pids.items, roll->pids.count);
}

void roll_clear(struct roll *roll)
{
    free(roll->pids.items);
}
