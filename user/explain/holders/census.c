#include "explain/holders/census.h"

#include <stdlib.h>

#include "base/macros.h"

#define FLAG_BITS      3ULL
#define GENERATIONS    3
#define MAX_ATTEMPTS   4
#define MAX_STEPS_BACK 1024
#define MAX_SPANS      16384
#define SPAN_SHIFT     18
#define SPAN_CELLS     (1 << (SPAN_SHIFT - 5)) /* Objects in the lists are 32 bytes apart or more */

enum direction { FORWARDS, BACKWARDS }; /* The order of the two links */

/* Which nodes have been seen, at a bit each, for one stretch of memory. */
struct seen_span {
    uint64_t number;
    uint8_t seen[SPAN_CELLS / 8];
    UT_hash_handle hh;
};

struct census {
    struct python *python;
    struct cpu_budget *budget;
    census_visit *visit;
    void *context;
    uint64_t heads[GENERATIONS + 1]; /* The last is that of gc.freeze() */
    size_t head_count;
    struct seen_span *spans, *last_span;
    uint64_t count;
};

static bool mark_seen(struct census *census, uint64_t node)
{
    uint64_t number = node >> SPAN_SHIFT, cell = (node >> 5) % SPAN_CELLS;
    struct seen_span *span = census->last_span;

    if (!span || span->number != number)
        HASH_FIND(hh, census->spans, &number, sizeof(number), span);
    if (!span) {
        span = HASH_COUNT(census->spans) < MAX_SPANS ? calloc(1, sizeof(*span)) : NULL;
        if (!span) {
            census->budget->spent = true;
            return false;
        }
        span->number = number;
        HASH_ADD(hh, census->spans, number, sizeof(number), span);
    }
    census->last_span = span;

    bool is_new = !(span->seen[cell / 8] >> cell % 8 & 1);

    span->seen[cell / 8] |= (uint8_t)(1 << cell % 8);
    return is_new;
}

static uint64_t link_of(struct census *census, uint64_t node, enum direction direction)
{
    return python_word(census->python, node + 8ULL * direction) & ~FLAG_BITS;
}

static uint64_t object_of(const struct census *census, uint64_t node)
{
    return node + census->python->runtime.layout->gc_head_bytes;
}

static bool is_head(const struct census *census, uint64_t node)
{
    for (size_t i = 0; i < census->head_count; i++)
        if (node == census->heads[i])
            return true;
    return false;
}

/*
 * The neighbour of a node, or 0. It should link back. Where it does not, the cached pages may be of
 * different ages, or a collection may be using the backward links as counters.
 */
static uint64_t step(struct census *census, uint64_t node, enum direction direction)
{
    uint64_t next = link_of(census, node, direction);

    if (next && link_of(census, next, !direction) == node)
        return next;
    memory_forget_page(census->python->memory, node);
    next = link_of(census, node, direction);
    memory_forget_page(census->python->memory, next);
    if (is_head(census, next) || (link_of(census, next, FORWARDS) &&
                                  python_type_of(census->python, object_of(census, next))))
        return next;
    return 0;
}

/* Returns whether it came round to a head. A list may be merged into another meanwhile. */
static bool walk(struct census *census, uint64_t head, enum direction direction)
{
    uint64_t visited[MAX_STEPS_BACK], node = head, repeats = 0;
    size_t top = 0, depth = 0;

    while (!cpu_budget_spent(census->budget)) {
        uint64_t next = step(census, node, direction);

        if (is_head(census, next))
            return true;
        /* The node was freed under us: go on from the latest one that is still in a list. */
        if (!next) {
            if (!depth-- || ++repeats > 2 * census->count + MAX_STEPS_BACK)
                return false;
            node = visited[--top % MAX_STEPS_BACK];
            memory_forget_page(census->python->memory, node);
            continue;
        }
        visited[top++ % MAX_STEPS_BACK] = node;
        depth = MIN(depth + 1, MAX_STEPS_BACK);
        node = next;
        if (!mark_seen(census, node)) {
            if (++repeats > 2 * census->count + MAX_STEPS_BACK)
                return false;
            continue;
        }

        struct python_type *type = python_type_of(census->python, object_of(census, node));

        census->count++;
        if (type)
            census->visit(census->context, object_of(census, node), type);
    }
    return false;
}

static bool walk_list(struct census *census, uint64_t head)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (walk(census, head, attempt % 2 ? BACKWARDS : FORWARDS))
            return true;
        memory_forget(census->python->memory);
    }
    return false;
}

static struct census census_of(struct python *python, struct cpu_budget *budget,
                               census_visit *visit, void *context)
{
    const struct python_layout *layout = python->runtime.layout;
    uint64_t youngest = python->runtime.gc + layout->gc_generations;
    uint64_t stride = layout->gc_generation_bytes;

    return (struct census){
        .python = python,
        .budget = budget,
        .visit = visit,
        .context = context,
        .heads = {youngest, youngest + stride, youngest + 2 * stride,
                  python->runtime.gc + layout->gc_permanent},
        .head_count = GENERATIONS + (layout->gc_permanent != 0),
    };
}

bool census_take(struct python *python, struct cpu_budget *budget, census_visit *visit,
                 void *context)
{
    struct census census = census_of(python, budget, visit, context);
    bool complete = true;

    /* Objects move from young to old, so this order loses none. The youngest are few and brief. */
    walk_list(&census, census.heads[0]);
    for (size_t i = 1; i < census.head_count; i++) {
        memory_forget_page(python->memory, census.heads[i]);
        complete &= walk_list(&census, census.heads[i]);
    }
    HASH_FREE_ALL(census.spans, free);
    return complete && !budget->spent;
}

/* False if it met a node that had been freed, as the very newest soon are. */
static bool walk_newest(struct census *census, uint64_t node, size_t count)
{
    memory_forget(census->python->memory);
    for (size_t i = 0; i < count; i++) {
        node = step(census, node, BACKWARDS);
        if (!node || is_head(census, node))
            return node;

        struct python_type *type = python_type_of(census->python, object_of(census, node));

        if (type && mark_seen(census, node))
            census->visit(census->context, object_of(census, node), type);
    }
    return true;
}

void census_visit_newest(struct python *python, struct cpu_budget *budget, size_t count,
                         census_visit *visit, void *context)
{
    struct census census = census_of(python, budget, visit, context);

    for (size_t generation = 0; generation < GENERATIONS; generation++)
        for (int attempt = 0; attempt < 2 * MAX_ATTEMPTS; attempt++)
            if (walk_newest(&census, census.heads[generation], count))
                break;
    HASH_FREE_ALL(census.spans, free);
}
