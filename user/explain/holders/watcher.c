#include "explain/holders/watcher.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"

#define CACHE_BYTES     (64 * MIB)
#define POLL_SECONDS    0.02
#define LAST_LOOK       0.95 /* As a share of the run */
#define OVERRUN_SECONDS 20

struct watched_heap {
    const struct target *target;
    struct heap *heap;
    int looks;
    double next_seconds;
};

struct watcher {
    struct watched_heap heaps[WATCHER_MAX_HEAPS];
    atomic_size_t count;
    double end_seconds;
    atomic_bool finishing, cancelled;
    bool joined;
    pthread_t thread;
};

static void look(struct watcher *watcher, struct watched_heap *watched)
{
    double now = clock_boot_seconds();
    struct regions regions = {0};
    struct memory *memory = target_read_regions(watched->target, &regions)
                                ? NULL
                                : memory_new(watched->target->memory_fd, &regions, CACHE_BYTES);

    if (memory)
        heap_look(watched->heap, memory, now);
    watched->looks = memory ? watched->looks + 1 : HEAP_LOOKS;
    /* A slow walk shortens the intervals that remain, but leaves the target time between looks. */
    now = clock_boot_seconds();
    watched->next_seconds =
        now + MAX((watcher->end_seconds - now) / MAX(HEAP_LOOKS - watched->looks, 1), 0.1);
    memory_free(memory);
    regions_release(&regions);
}

static void *run(void *context)
{
    const struct timespec pause = timespec_from_seconds(POLL_SECONDS);
    struct watcher *watcher = context;

    for (bool pending = true; (pending || !watcher->finishing) && !watcher->cancelled;) {
        nanosleep(&pause, NULL);
        pending = false;
        for (size_t i = 0; i < watcher->count && !watcher->cancelled; i++) {
            struct watched_heap *watched = &watcher->heaps[i];

            if (watched->looks < HEAP_LOOKS && clock_boot_seconds() >= watched->next_seconds)
                look(watcher, watched);
            pending |= watched->looks < HEAP_LOOKS;
        }
    }
    return NULL;
}

struct watcher *watcher_start(double seconds)
{
    struct watcher *watcher = calloc(1, sizeof(*watcher));

    if (!watcher)
        return NULL;
    watcher->end_seconds = clock_boot_seconds() + LAST_LOOK * seconds;
    if (pthread_create(&watcher->thread, NULL, run, watcher) == 0)
        return watcher;
    free(watcher);
    return NULL;
}

void watcher_add(struct watcher *watcher, const struct target *target,
                 const struct python_runtime *runtime)
{
    struct heap *heap =
        watcher->count < WATCHER_MAX_HEAPS ? heap_new(runtime, &watcher->cancelled) : NULL;

    if (heap) {
        watcher->heaps[watcher->count] = (struct watched_heap){.target = target, .heap = heap};
        watcher->count++;
    }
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

struct heap_findings *watcher_findings(struct watcher *watcher, const struct target *target)
{
    for (size_t i = 0; i < watcher->count; i++)
        if (watcher->heaps[i].target == target)
            return heap_findings(watcher->heaps[i].heap);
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
