#include "explain/rank/holders.h"

#include <stdlib.h>

#define MAX_HOLDERS      16
#define MAX_TYPES        16
#define MAX_CANDIDATES   65536
#define MIN_SHARE        0.1
#define MIN_RATE         (1.0 * KIB)
#define MIN_NUMBERS_RATE (32.0 * KIB) /* Every job logs a loss, and none dies of it */

struct candidate {
    struct grown_container *container;
    double score;
};

static double measured_rate(const struct grown_container *container)
{
    return container->holder.items_per_second * container->items.bytes;
}

/* The most that it could hold, in bytes per second; 0 if it is beside the point. */
static double score_of(const struct grown_container *container, double staying, double measured)
{
    const struct item_summary *items = &container->items;
    double rate = measured_rate(container), unclaimed = MAX(staying - measured, rate);

    /* What lies behind an extension's object is unknown. Libraries keep many small ones. */
    if (items->reach_array && (container->own || staying > 0))
        return unclaimed;
    if (items->reach_extension && container->own && staying > 0)
        return MAX(unclaimed / 2, rate);
    if (staying > 0)
        return rate >= MIN_SHARE * staying ? rate : 0;
    return container->own && rate >= (items->only_numbers ? MIN_NUMBERS_RATE : MIN_RATE) ? rate : 0;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *left = a, *right = b;
    const struct grown_container *first = left->container, *second = right->container;

    if (first->own != second->own)
        return ORDER(second->own, first->own);
    if (left->score != right->score)
        return ORDER(right->score, left->score);
    return ORDER(measured_rate(second), measured_rate(first));
}

static double staying_in(const struct explanation *explanation, pid_t pid)
{
    double rate = 0;

    for (size_t i = 0; i < explanation->site_count; i++)
        rate += explanation->sites[i].pid == pid ? explanation->sites[i].bytes_per_second : 0;
    return rate;
}

static void choose_containers(struct explanation *explanation, const struct process_heap *heaps,
                              size_t count)
{
    ARRAY_OF(struct candidate) candidates = {0};

    for (size_t i = 0; i < count; i++) {
        double staying = staying_in(explanation, heaps[i].pid), measured = 0;

        ARRAY_EACH(container, &heaps[i].findings->containers)
            measured += measured_rate(container);
        ARRAY_EACH(container, &heaps[i].findings->containers) {
            double score = score_of(container, staying, measured);
            struct candidate *added = score > 0 ? ARRAY_ADD(&candidates, MAX_CANDIDATES) : NULL;

            container->holder.pid = heaps[i].pid;
            if (added)
                *added = (struct candidate){container, score};
        }
    }
    ARRAY_SORT(&candidates, compare_candidates);
    ARRAY_EACH(candidate, &candidates) {
        struct holder *holder = array_add(&explanation->holders, &explanation->holder_count,
                                          sizeof(*holder), MAX_HOLDERS);

        if (holder) {
            *holder = candidate->container->holder;
            candidate->container->holder = (struct holder){0};
        }
    }
    free(candidates.items);
}

static int compare_types(const void *a, const void *b)
{
    return ORDER(((const struct growing_type *)b)->instances_per_second,
                 ((const struct growing_type *)a)->instances_per_second);
}

static void choose_types(struct explanation *explanation, const struct process_heap *heaps,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ARRAY_EACH(type, &heaps[i].findings->types) {
            struct growing_type *added = array_add(&explanation->types, &explanation->type_count,
                                                   sizeof(*added), MAX_CANDIDATES);

            if (added) {
                *added = *type;
                added->pid = heaps[i].pid;
                type->name = NULL;
            }
        }
    }
    array_sort(explanation->types, explanation->type_count, sizeof(struct growing_type),
               compare_types);
    while (explanation->type_count > MAX_TYPES)
        free(explanation->types[--explanation->type_count].name);
}

void holders_choose(struct explanation *explanation, const struct process_heap *heaps, size_t count)
{
    choose_containers(explanation, heaps, count);
    choose_types(explanation, heaps, count);
}
