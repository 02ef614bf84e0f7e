#include "explain/rank/holders.h"

#include <stdlib.h>
#include <string.h>

#define MAX_HOLDERS      16
#define MAX_TYPES        16
#define MAX_CANDIDATES   65536
#define MIN_FAMILY       4
#define MAX_NAME_BYTES   1024
#define MIN_SHARE        0.1
#define MIN_RATE         (1.0 * KIB)
#define MIN_NUMBERS_RATE (32.0 * KIB) /* Every job logs a loss, and none dies of it */

struct scored_container {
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

static int compare_candidates(const void *left, const void *right)
{
    const struct scored_container *a = left, *b = right;

    if (a->container->own != b->container->own)
        return ORDER(b->container->own, a->container->own);
    if (a->score != b->score)
        return ORDER(b->score, a->score);
    return ORDER(measured_rate(b->container), measured_rate(a->container));
}

static double staying_in(const struct explanation *explanation, pid_t pid)
{
    double rate = 0;

    ARRAY_EACH(site, &explanation->sites)
        rate += site->pid == pid ? site->bytes_per_second : 0;
    return rate;
}

/* "rows[3].values['a']" becomes "rows[*].values[*]". Empty for a name with no subscript. */
static const char *family_name(char out[MAX_NAME_BYTES], const struct holder *holder)
{
    size_t length = 0;

    for (const char *at = holder->name && strchr(holder->name, '[') ? holder->name : "";
         *at && length + 3 < MAX_NAME_BYTES; at++) {
        out[length++] = *at;
        if (*at == '[') {
            out[length++] = '*';
            at += strcspn(at, "]") - 1;
        }
    }
    out[length] = '\0';
    return out;
}

static int compare_families(const void *a, const void *b)
{
    const struct grown_container *left = a, *right = b;
    char first[MAX_NAME_BYTES], second[MAX_NAME_BYTES];
    int order = strcmp(family_name(first, &left->holder), family_name(second, &right->holder));

    return order ? order : ORDER(left->own, right->own);
}

static void absorb(struct grown_container *family, struct grown_container *member)
{
    double rate = measured_rate(family) + measured_rate(member);

    family->holder.items += member->holder.items;
    family->holder.items_per_second += member->holder.items_per_second;
    family->holder.bytes_per_item = family->items.bytes = rate / family->holder.items_per_second;
    member->holder.items_per_second = 0;
    member->items = (struct item_summary){0};
}

/* A list for each class or each metric is one holder, though each is small. */
static void merge_families(struct heap_findings *findings)
{
    struct grown_container *all = findings->containers.items;
    char name[MAX_NAME_BYTES];

    ARRAY_SORT(&findings->containers, compare_families);
    for (size_t first = 0, end = 0; first < findings->containers.count; first = end) {
        while (end < findings->containers.count && compare_families(&all[first], &all[end]) == 0)
            end++;
        if (end - first < MIN_FAMILY || !*family_name(name, &all[first].holder))
            continue;
        for (size_t i = first + 1; i < end; i++)
            absorb(&all[first], &all[i]);
        free(all[first].holder.name);
        all[first].holder.name = strdup(name);
    }
}

static void choose_containers(struct explanation *explanation, const struct process_heap *heaps,
                              size_t count)
{
    ARRAY_OF(struct scored_container) candidates = {0};

    for (size_t i = 0; i < count; i++) {
        double staying = staying_in(explanation, heaps[i].pid), measured = 0;

        merge_families(heaps[i].findings);
        ARRAY_EACH(container, &heaps[i].findings->containers)
            measured += measured_rate(container);
        ARRAY_EACH(container, &heaps[i].findings->containers) {
            double score = score_of(container, staying, measured);

            container->holder.pid = heaps[i].pid;
            if (score > 0)
                ARRAY_ADD(&candidates, MAX_CANDIDATES, (struct scored_container){container, score});
        }
    }
    ARRAY_SORT(&candidates, compare_candidates);
    ARRAY_EACH(candidate, &candidates)
        if (ARRAY_ADD(&explanation->holders, MAX_HOLDERS, candidate->container->holder))
            candidate->container->holder = (struct holder){0};
    free(candidates.items);
}

DEFINE_ORDER(compare_types, struct growing_type,
             ORDER(b->instances_per_second, a->instances_per_second))

static void choose_types(struct explanation *explanation, const struct process_heap *heaps,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ARRAY_EACH(type, &heaps[i].findings->types) {
            type->pid = heaps[i].pid;
            if (ARRAY_ADD(&explanation->types, MAX_CANDIDATES, *type))
                type->name = NULL;
        }
    }
    ARRAY_SORT(&explanation->types, compare_types);
    while (explanation->types.count > MAX_TYPES)
        free(explanation->types.items[--explanation->types.count].name);
}

void holders_choose(struct explanation *explanation, const struct process_heap *heaps, size_t count)
{
    choose_containers(explanation, heaps, count);
    choose_types(explanation, heaps, count);
}
