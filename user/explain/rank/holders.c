#include "explain/rank/holders.h"

#include <math.h>

#include "explain/rank/merge.h"

#define MAX_HOLDERS      16
#define MAX_LARGEST      8
#define MAX_TYPES        16
#define MAX_CANDIDATES   65536
#define MIN_SHARE        0.1  /* Of what stays in its process */
#define MIN_JOB_SHARE    0.02 /* Of the job's fastest holder, for one in another process */
#define MIN_RATE         (1.0 * KIB)
#define BOOKKEEPING_RATE (8.0 * KIB) /* Such as a library's record of its latest calls */

/* The most that it could hold, in bytes per second; 0 if it is beside the point. */
static double score_of(const struct grown *grown, const struct process_growth *growth,
                       double measured)
{
    double rate = grown->holder.bytes_per_second, on_host = holder_host_rate(&grown->holder);
    double staying = growth->staying, unclaimed = MAX(staying - measured, rate);
    /* Sites' rates leave out the burst's own delay, so where holders have the most, they are the
     * base. */
    double min_rate = MIN_SHARE * (measured >= staying / 3 ? MIN(measured, staying) : staying);
    bool is_borne_out = rate > 2 * on_host || MAX(staying, growth->rise) >= on_host / 4;

    if (!(rate > 0) || (grown->growth == GROWTH_DOUBTFUL && !is_borne_out))
        return 0;
    /* What lies behind an extension's object is unknown. Libraries keep many small ones. */
    if (grown->has_unsized_array && (staying >= TRICKLE_RATE || growth->has_device_sites))
        return unclaimed;
    /* A framework that has a pool of its own fills it with no call that could be seen to stay. */
    if (grown->has_unsized_array && grown->authored && grown->growth == GROWTH_STEADY &&
        growth->filling - measured >= TRICKLE_RATE)
        return growth->filling - measured;
    if (grown->holder.unsized_type && grown->authored && staying > 0 && unclaimed >= TRICKLE_RATE)
        return MAX(unclaimed / 2, rate);
    /* Small blocks that stay are what splits the heap. */
    if (growth->is_fragmenting && grown->reaches_array)
        return rate;
    if (rate < TRICKLE_RATE && (grown_is_trickle(grown) || grown->growth == GROWTH_DOUBTFUL))
        return staying >= TRICKLE_RATE && rate >= min_rate ? rate : 0;
    if (rate > 2 * on_host ||
        (grown->authored && grown->reaches_array && grown->growth == GROWTH_STEADY))
        return rate >= MIN_RATE ? rate : 0;
    if (staying > 0)
        return rate >= min_rate ? rate : 0;
    return rate >= (grown->authored ? MIN_RATE : TRICKLE_RATE) && (grown->authored || is_borne_out)
               ? rate
               : 0;
}

/* Where the holders' bytes explain what stays, the tensors that were searched hide nothing. */
static void trust_searches(struct grown_list *list)
{
    ARRAY_EACH(grown, list) {
        if (!grown->has_searched_array)
            continue;
        grown->has_unsized_array = false;
        free(grown->holder.unsized_type);
        grown->holder.unsized_type = NULL;
    }
}

/* What is known of it is a fair figure only if that is most of its data, or of the growth. */
static void withhold_unknown_size(struct grown *grown, double staying)
{
    struct holder *holder = &grown->holder;

    if (!holder->unsized_type || holder_data_bytes(holder) > holder->bytes / 2 ||
        (!grown->has_unsized_array && staying > 0 && holder->bytes_per_second > staying / 2))
        return;
    holder->bytes = holder->bytes_per_second = holder->graph_bytes = NAN;
    holder->weight_bytes = holder->viewed_bytes = NAN;
    holder->memory.count = 0;
}

/* Two of the user's lists with the same tensors must both be mended, but a library's follows. */
static void drop_echoes(struct grown_list *list)
{
    ARRAY_EACH(grown, list) {
        ARRAY_EACH(other, list)
            if (other != grown && grown->score > 0 && other->score > 0 && !grown->authored &&
                (other->holder.name || !grown->holder.name) &&
                (other->authored || other->score >= grown->score || !grown->holder.name) &&
                newest_data_is_shared(&grown->newest, &other->newest))
                grown->score = 0;
    }
}

bool holders_score(struct grown_list *list, const struct process_growth *growth)
{
    double measured = 0, trickled = 0;
    bool any_scores = false;

    merge_families(list);
    ARRAY_EACH(grown, list)
        measured += holder_host_rate(&grown->holder);
    if (measured >= MAX(growth->staying, growth->filling) / 2 && !growth->has_device_sites)
        trust_searches(list);
    ARRAY_EACH(grown, list) {
        grown->score = score_of(grown, growth, measured);
        any_scores |= grown->score > 0;
        if (grown->score > 0)
            withhold_unknown_size(grown, growth->staying);
        else if (grown_is_trickle(grown) && grown->growth == GROWTH_STEADY)
            trickled += grown->holder.bytes_per_second;
    }
    drop_echoes(list);
    return !any_scores && !growth->is_fragmenting && growth->staying > 0 &&
           growth->staying < MIN(BOOKKEEPING_RATE + 2 * trickled, TRICKLE_RATE);
}

DEFINE_ORDER(compare_scores, struct grown,
             ORDER(b->score, a->score) ?: ORDER(b->authored, a->authored))

static void take_scored(struct grown_list *all, struct grown_list *list)
{
    ARRAY_EACH(grown, list)
        if (grown->score > 0 && ARRAY_ADD(all, MAX_CANDIDATES, *grown))
            grown->holder = (struct holder){0};
}

/* Leaves the first `cap` that count, best first. */
static void keep_best(struct grown_list *all, size_t cap)
{
    size_t count = 0;

    merge_processes(all);
    ARRAY_SORT(all, compare_scores);
    ARRAY_EACH(grown, all) {
        if (count < cap && (grown->holder.pid == all->items->holder.pid ||
                            grown->score >= MIN_JOB_SHARE * all->items->score))
            all->items[count++] = *grown;
        else
            holder_release(&grown->holder);
    }
    all->count = count;
}

DEFINE_ORDER(compare_types, struct growing_type,
             ORDER(b->instances_per_second, a->instances_per_second))

static void take_types(struct explanation *explanation, struct heap_findings *findings)
{
    ARRAY_EACH(type, &findings->types)
        if (ARRAY_ADD(&explanation->types, MAX_CANDIDATES, *type))
            type->name = NULL;
    ARRAY_SORT(&explanation->types, compare_types);
    while (explanation->types.count > MAX_TYPES)
        free(explanation->types.items[--explanation->types.count].name);
}

void holders_collect(struct explanation *explanation, struct heap_findings *const *findings,
                     size_t count)
{
    struct grown_list growing = {0}, largest = {0};

    for (size_t i = 0; i < count; i++) {
        ARRAY_EACH(grown, &findings[i]->largest)
            withhold_unknown_size(grown, 0);
        take_scored(&growing, &findings[i]->grown);
        take_scored(&largest, &findings[i]->largest);
        take_types(explanation, findings[i]);
    }
    keep_best(&growing, MAX_HOLDERS);
    keep_best(&largest, MAX_LARGEST);
    ARRAY_EACH(grown, &growing)
        if (!ARRAY_ADD(&explanation->holders, MAX_HOLDERS, grown->holder))
            holder_release(&grown->holder);
    ARRAY_EACH(grown, &largest)
        if (!ARRAY_ADD(&explanation->largest, MAX_LARGEST, grown->holder))
            holder_release(&grown->holder);
    free(growing.items);
    free(largest.items);
}
