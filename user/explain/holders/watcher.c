#include "explain/holders/watcher.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "explain/holders/watchpoints.h"
#include "remote/malloc_arenas.h"

#define CACHE_BYTES        (64 * MIB)
#define FRUGAL_CACHE_BYTES (8 * MIB) /* Or this share of the process, if that is more */
#define FRUGAL_CACHE_SHARE 0.03
#define POLL_SECONDS       0.02
#define LAST_LOOK_AT       0.95 /* As a share of the run */
#define OVERRUN_SECONDS    60   /* Within the launcher's overtime */

struct watched_heap {
    const struct target *target;
    struct heap *heap;
    struct watchpoints watchpoints;
    uint64_t main_arena;
    struct watcher_findings findings;
    int looks;
    double looked_seconds;
    atomic_int published_looks; /* Set last, for other threads */
    _Atomic double suspected_bytes_per_second;
};

struct watcher {
    struct watched_heap heaps[WATCHER_MAX_HEAPS];
    atomic_size_t count;
    _Atomic double end_seconds;
    int program_fd;
    bool is_frugal;
    atomic_bool finishing, cancelled;
    bool joined;
    pthread_t thread;
};

static void read_free_bytes(struct watched_heap *watched, struct memory *memory,
                            const struct regions *regions)
{
    watched->main_arena = watched->main_arena ?: malloc_arenas_find(memory, regions);

    double bytes =
        watched->main_arena ? malloc_arenas_free_bytes(memory, watched->main_arena) : NAN;

    watched->findings.free_bytes.at[watched->looks] = isnan(bytes) ? -1 : bytes;
}

/*
 * The intervals are uneven, or a list that is emptied in each epoch could be caught a little later
 * every time. A slow walk shortens those that remain, but leaves the target time between looks.
 */
static double interval_after(const struct watcher *watcher, int looks, double now)
{
    static const double lengths[HEAP_LOOKS] = {0, 0.8, 1.13, 0.91, 1.23, 0.86, 1.07};
    double left = 0;

    for (int i = looks; i < HEAP_LOOKS; i++)
        left += lengths[i];
    return left > 0 ? MAX((watcher->end_seconds - now) * lengths[looks] / left, 0.1) : 0;
}

static size_t cache_bytes(const struct watcher *watcher, const struct target *target)
{
    double share_bytes = FRUGAL_CACHE_SHARE * target->reading.memory.anon_bytes;

    return watcher->is_frugal ? (size_t)fmin(fmax(share_bytes, FRUGAL_CACHE_BYTES), CACHE_BYTES)
                              : CACHE_BYTES;
}

static double suspected_rate(const struct grown_list *list)
{
    double rate = 0;

    ARRAY_EACH(grown, list)
        if (grown->has_unsized_array && grown->own)
            rate += fmax(grown->holder.bytes_per_second, TRICKLE_RATE);
        else if (grown->holder.bytes_per_second > 0 && !grown_is_trickle(grown))
            rate += grown->holder.bytes_per_second;
    return rate;
}

static bool is_due(const struct watcher *watcher, const struct watched_heap *watched)
{
    double last = watched->looked_seconds;

    return !watched->looks ||
           (watched->looks < HEAP_LOOKS &&
            clock_boot_seconds() >= last + interval_after(watcher, watched->looks, last));
}

static void look(struct watcher *watcher, struct watched_heap *watched)
{
    const struct target *target = watched->target;
    struct regions regions = {0};
    struct memory *memory =
        target_read_regions(target, &regions)
            ? NULL
            : memory_new(target->memory_fd, &regions, cache_bytes(watcher, target));

    if (memory && watched->heap)
        heap_look(watched->heap, memory);
    if (memory) {
        memory_forget(memory);
        watched->findings.seconds.at[watched->looks] = clock_boot_seconds();
        read_free_bytes(watched, memory, &regions);
    }
    watched->looks = memory ? watched->looks + 1 : HEAP_LOOKS;
    if (watched->looks == HEAP_LOOKS && watched->heap)
        watchpoints_restore_words(&watched->watchpoints, &watched->findings.heap->grown);
    if (watched->looks == HEAP_LOOKS)
        watchpoints_release(&watched->watchpoints);
    else if (watched->heap && watcher->program_fd >= 0 && target_is_running(target))
        watchpoints_move(&watched->watchpoints, target->reading.id.pid, watcher->program_fd,
                         &watched->findings.heap->grown);
    watched->looked_seconds = clock_boot_seconds();
    watched->findings.watchpoint_err = watched->watchpoints.err;
    if (watched->heap)
        watched->suspected_bytes_per_second = suspected_rate(&watched->findings.heap->grown);
    watched->published_looks = watched->looks;
    memory_free(memory);
    regions_release(&regions);
}

/*
 * The heaps take turns until the run is over. Then the time may not last for all, and only a
 * finished one tells anything, so the first go first.
 */
static void look_at_due_heaps(struct watcher *watcher)
{
    for (size_t i = 0; i < watcher->count && !watcher->cancelled; i++) {
        if (!is_due(watcher, &watcher->heaps[i]))
            continue;
        look(watcher, &watcher->heaps[i]);
        if (watcher->finishing)
            return;
    }
}

static void *run(void *context)
{
    struct watcher *watcher = context;

    while (!watcher->cancelled &&
           (!watcher->finishing || watcher_fewest_looks(watcher) < HEAP_LOOKS)) {
        clock_pause(POLL_SECONDS);
        look_at_due_heaps(watcher);
    }
    for (size_t i = 0; i < watcher->count; i++)
        watchpoints_release(&watcher->heaps[i].watchpoints);
    return NULL;
}

void watcher_plan(struct watcher *watcher, double seconds)
{
    watcher->end_seconds = clock_boot_seconds() + LAST_LOOK_AT * seconds;
}

struct watcher_progress watcher_progress(const struct watcher *watcher, const struct target *target)
{
    for (size_t i = 0; i < watcher->count; i++)
        if (watcher->heaps[i].target == target)
            return (struct watcher_progress){watcher->heaps[i].published_looks,
                                             watcher->heaps[i].suspected_bytes_per_second};
    return (struct watcher_progress){0};
}

int watcher_fewest_looks(const struct watcher *watcher)
{
    int fewest = HEAP_LOOKS;

    for (size_t i = 0; i < watcher->count; i++) {
        int looks = watcher->heaps[i].published_looks;

        fewest = MIN(fewest, looks);
    }
    return fewest;
}

struct watcher *watcher_start(double seconds, int program_fd, bool is_frugal)
{
    struct watcher *watcher = calloc(1, sizeof(*watcher));

    if (!watcher)
        return NULL;
    watcher_plan(watcher, seconds);
    watcher->program_fd = program_fd;
    watcher->is_frugal = is_frugal;
    if (pthread_create(&watcher->thread, NULL, run, watcher) == 0)
        return watcher;
    free(watcher);
    return NULL;
}

void watcher_add(struct watcher *watcher, const struct target *target,
                 const struct python_runtime *runtime)
{
    if (watcher->count == WATCHER_MAX_HEAPS)
        return;

    struct heap *heap = runtime->layout ? heap_new(runtime, &watcher->cancelled) : NULL;

    watcher->heaps[watcher->count] = (struct watched_heap){
        target, heap,
        .findings = {heap ? heap_findings(heap) : NULL, series_unknown(), series_unknown(), 0}};
    watcher->count++;
}

void watcher_finish(struct watcher *watcher, bool abandon)
{
    struct timespec deadline = timespec_from_seconds(clock_wall_seconds() + OVERRUN_SECONDS);

    if (watcher->joined)
        return;
    watcher->joined = true;
    watcher->finishing = true;
    if (!abandon && pthread_timedjoin_np(watcher->thread, NULL, &deadline) == 0)
        return;
    watcher->cancelled = true;
    pthread_join(watcher->thread, NULL);
}

const struct watcher_findings *watcher_findings(struct watcher *watcher,
                                                const struct target *target)
{
    for (size_t i = 0; i < watcher->count; i++)
        if (watcher->heaps[i].target == target)
            return &watcher->heaps[i].findings;
    return NULL;
}

void watcher_free(struct watcher *watcher)
{
    if (!watcher)
        return;
    watcher_finish(watcher, true);
    for (size_t i = 0; i < watcher->count; i++)
        heap_free(watcher->heaps[i].heap);
    free(watcher);
}
