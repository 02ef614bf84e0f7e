#include "explain/rank/sites.h"

#include <stdlib.h>

#include "explain/rank/native_code.h"

#define MAX_SITES       4096
#define MAX_STACKS      1024
#define MAX_KEPT_SITES  64
#define MAX_KEPT_STACKS 24

/* A stack whose frames are still the table's. */
struct tally {
    struct explain_trace trace;
    uint64_t frames_hash;
    double bytes_per_second;
};

static int compare_sites_of(const struct stack_rate *left, const struct stack_rate *right)
{
    return ORDER((uintptr_t)left->headline, (uintptr_t)right->headline)
               ?: ORDER(left->memory == SITE_DEVICE, right->memory == SITE_DEVICE)
 ?: ORDER((uintptr_t)left->device, (uintptr_t)right->device);
}

DEFINE_ORDER(compare_rates, struct stack_rate,
             compare_sites_of(a, b) ?: ORDER(a->trace.native, b->trace.native))

DEFINE_ORDER(compare_tally_frames, struct tally, ORDER(a->frames_hash, b->frames_hash))

DEFINE_ORDER(compare_tally_rates, struct tally, ORDER(b->bytes_per_second, a->bytes_per_second))

static uint64_t hash_frames(struct stacks *stacks, const struct explain_trace *trace)
{
    const struct frame *frames[STACKS_MAX_FRAMES];
    size_t depth = stacks_frames(stacks, trace, frames);
    uint64_t hash = 0;

    for (size_t i = 0; i < depth; i++)
        hash = (hash ^ hash >> 31 ^ (uintptr_t)frames[i]) * 0x9e3779b97f4a7c15ULL;
    return hash;
}

/* One tally for each distinct stack, largest first. Returns how many. */
static size_t tally_stacks(struct stacks *stacks, const struct stack_rate *rates, size_t count,
                           struct tally *tallies)
{
    size_t traces = 0, distinct = 0;

    for (size_t i = 0; i < count; i++) {
        if (!i || rates[i].trace.native != rates[i - 1].trace.native)
            tallies[traces++] =
                (struct tally){rates[i].trace, hash_frames(stacks, &rates[i].trace), 0};
        tallies[traces - 1].bytes_per_second += rates[i].bytes_per_second;
    }
    qsort(tallies, traces, sizeof(*tallies), compare_tally_frames);
    for (size_t i = 0; i < traces; i++) {
        if (distinct && tallies[distinct - 1].frames_hash == tallies[i].frames_hash)
            tallies[distinct - 1].bytes_per_second += tallies[i].bytes_per_second;
        else
            tallies[distinct++] = tallies[i];
    }
    qsort(tallies, distinct, sizeof(*tallies), compare_tally_rates);
    return distinct;
}

static struct stack copy_stack(const struct frame *const *frames, size_t depth, double rate)
{
    struct stack stack = {rate, calloc(depth + 1, sizeof(struct frame)), 0};

    for (; stack.frames && stack.depth < depth; stack.depth++)
        stack.frames[stack.depth] = frame_copy(frames[stack.depth]);
    return stack;
}

static void add_stacks(struct site *site, struct stacks *stacks, const struct stack_rate *rates,
                       size_t count)
{
    struct tally *tallies = calloc(count, sizeof(*tallies));
    size_t distinct = tallies ? tally_stacks(stacks, rates, count, tallies) : 0;
    const struct frame *frames[STACKS_MAX_FRAMES];

    for (size_t i = 0; i < distinct; i++)
        ARRAY_ADD(&site->stacks, MAX_STACKS,
                  copy_stack(frames, stacks_frames(stacks, &tallies[i].trace, frames),
                             tallies[i].bytes_per_second));
    free(tallies);
}

static void fill_site(struct site *site, struct traced_process *process,
                      const struct stack_rate *rates, size_t count)
{
    double by_memory[SITE_MEMORY_COUNT] = {0}, on_workers = 0;

    site->pid = traced_pid(process);
    site->evidence = EVIDENCE_FIRST_TOUCHED;
    site->where = frame_copy(rates->headline);
    if (rates->device)
        pool_device_name(site->device, rates->device->index);
    for (size_t i = 0; i < count; i++) {
        site->bytes_per_second += rates[i].bytes_per_second;
        by_memory[rates[i].memory] += rates[i].bytes_per_second;
        if (by_memory[rates[i].memory] > by_memory[site->memory])
            site->memory = rates[i].memory;
        if (stacks_is_worker_thread(process->stacks, &rates[i].trace))
            on_workers += rates[i].bytes_per_second;
        if (rates[i].evidence == EVIDENCE_ALLOCATED)
            site->evidence = EVIDENCE_ALLOCATED;
    }
    site->on_worker_thread = on_workers > site->bytes_per_second / 2;
    add_stacks(site, process->stacks, rates, count);
}

void sites_add(struct explanation *explanation, struct traced_process *process,
               struct process_evidence *evidence)
{
    const struct stack_rate *list = evidence->rates.items;

    ARRAY_SORT(&evidence->rates, compare_rates);
    for (size_t first = 0, end = 0; first < evidence->rates.count; first = end) {
        struct site *site = ARRAY_ADD(&explanation->sites, MAX_SITES, (struct site){0});

        while (end < evidence->rates.count && compare_sites_of(&list[first], &list[end]) == 0)
            end++;
        if (site)
            fill_site(site, process, list + first, end - first);
    }
}

void sites_add_line(struct explanation *explanation, struct site like, const struct frame *where)
{
    struct site *site = NULL;

    ARRAY_EACH(other, &explanation->sites)
        if (other->pid == like.pid && other->memory != SITE_DEVICE &&
            frame_same_line(&other->where, where))
            site = other;
    if (site)
        site->bytes_per_second += like.bytes_per_second;
    else if ((site = ARRAY_ADD(&explanation->sites, MAX_SITES, like)))
        site->where = frame_copy(where);
    if (site && ARRAY_RESERVE(&site->stacks, site->stacks.count + 1, MAX_STACKS + 1))
        site->stacks.items[site->stacks.count++] = copy_stack(&where, 1, like.bytes_per_second);
}

double sites_host_rate(const struct explanation *explanation, pid_t pid)
{
    double rate = 0;

    ARRAY_EACH(site, &explanation->sites)
        if ((!pid || site->pid == pid) && site->memory != SITE_DEVICE)
            rate += site->bytes_per_second;
    return rate;
}

DEFINE_ORDER(compare_site_rates, struct site, ORDER(b->bytes_per_second, a->bytes_per_second))

void sites_rank(struct explanation *explanation)
{
    double total = 0;

    ARRAY_SORT(&explanation->sites, compare_site_rates);
    while (explanation->sites.count &&
           explanation->sites.items[explanation->sites.count - 1].bytes_per_second <= 0)
        site_release(&explanation->sites.items[--explanation->sites.count]);
    ARRAY_EACH(site, &explanation->sites)
        total += site->bytes_per_second;
    ARRAY_EACH(site, &explanation->sites)
        site->share = site->bytes_per_second / total;
}

/* What is cut becomes one stack of the site's line alone, so that the rates still add up. */
static void trim_stacks(struct site *site)
{
    const struct frame *where = &site->where;
    double rest = site->bytes_per_second;

    if (site->stacks.count <= MAX_KEPT_STACKS)
        return;
    while (site->stacks.count >= MAX_KEPT_STACKS)
        stack_release(&site->stacks.items[--site->stacks.count]);
    ARRAY_EACH(stack, &site->stacks)
        rest -= stack->bytes_per_second;
    ARRAY_ADD(&site->stacks, MAX_KEPT_STACKS, copy_stack(&where, 1, rest));
}

void sites_trim(struct explanation *explanation)
{
    while (explanation->sites.count > MAX_KEPT_SITES)
        site_release(&explanation->sites.items[--explanation->sites.count]);
    ARRAY_EACH(site, &explanation->sites) {
        native_code_find(site);
        trim_stacks(site);
    }
}
