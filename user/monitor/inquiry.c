#include "monitor/inquiry.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/worker.h"

#define QUEUE_CAPACITY   1024
#define STUCK_SECONDS    120
#define MAX_REPLACEMENTS 16

static void measure_sharing(struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->sharer_count && !inquiry->sharing_error; i++) {
        double before = clock_thread_cpu_seconds();
        struct sharing sharing;

        inquiry->sharing_error = inspect_sharing(inquiry->sharers[i], &sharing);

        double seconds = clock_thread_cpu_seconds() - before;

        inquiry->cpu_seconds += seconds;
        inquiry->longest_seconds = fmax(inquiry->longest_seconds, seconds);
        if (!inquiry->sharing_error) {
            inquiry->sharing.overlap_bytes += sharing.overlap_bytes;
            inquiry->sharing.shmem_bytes += sharing.shmem_bytes;
        }
    }
}

static void answer(void *context, void *item)
{
    struct inquiry *inquiry = item;

    (void)context;
    atomic_store(&inquiry->begun, true);
    if (!atomic_load(&inquiry->let_go)) {
        measure_sharing(inquiry);
        if (inquiry->describe_pid)
            inspect_describe(&inquiry->job, inquiry->describe_pid, &inquiry->description);
        if (inquiry->shm_room_pid)
            inquiry->shm_room = inspect_shm_room(inquiry->shm_room_pid);
    }
    inquiry_release(inquiry);
}

struct worker *inspector_new(void)
{
    return worker_new("inspector", QUEUE_CAPACITY, answer, NULL);
}

void inspector_replace_if_stuck(struct tick *tick)
{
    if (tick->inspectors_replaced == MAX_REPLACEMENTS ||
        worker_busy_seconds(tick->inspector) < STUCK_SECONDS)
        return;

    struct worker *fresh = inspector_new();

    if (!fresh)
        return;
    log_warning("a process blocks reads of its /proc files, so its job's details are not updated");
    worker_finish(tick->inspector, 0);
    tick->inspector = fresh;
    tick->inspectors_replaced++;
}

struct inquiry *inquiry_new(size_t max_sharers)
{
    return calloc(1, sizeof(struct inquiry) + max_sharers * sizeof(pid_t));
}

struct inquiry *inquiry_submit(struct tick *tick, struct inquiry *inquiry)
{
    inquiry->inspector = tick->inspectors_replaced;
    if (worker_submit(tick->inspector, inquiry))
        return inquiry;
    tick->dropped[DROP_QUEUE_FULL]++;
    free(inquiry);
    return NULL;
}

bool inquiry_is_answered(struct inquiry *inquiry)
{
    return atomic_load(&inquiry->let_go);
}

bool inquiry_is_stranded(struct inquiry *inquiry, const struct tick *tick)
{
    return inquiry->inspector != tick->inspectors_replaced && !atomic_load(&inquiry->begun);
}

void inquiry_release(struct inquiry *inquiry)
{
    if (inquiry && atomic_exchange(&inquiry->let_go, true))
        free(inquiry);
}
