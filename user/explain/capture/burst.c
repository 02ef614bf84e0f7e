#include "explain/capture/burst.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "explain/capture/slices.h"

/* The shares of the run that each half may take from the target. */
#define RECORD_BUDGET 0.04
#define WATCH_BUDGET  0.03

#define RECORD_RUN_SHARE  (1.0 / 3)
#define RECORD_LEFT_SHARE 0.4 /* Of the time that is left. The rest shows which blocks stay */

/* A busy job does not feel a cost that stays within this share of its time, and this much more. */
#define UNFELT_SHARE   0.05
#define UNFELT_SECONDS 0.03

#define HIGHEST_NICE (-20)
#define LATEST_START 0.75 /* Of the run */

/*
 * A step's tensors often have the size of those that stay. The ones that were live at the start
 * would cancel them, so older frees count only after this share of the recording.
 */
#define POOL_NEW_ONLY_SHARE (1.0 / 3)

#define POLL_SECONDS        0.005
#define CLOSE_POLL_SECONDS  0.002
#define GROWTH_POLL_SECONDS 0.05

struct burst {
    struct burst_probes probes;
    struct burst_result result;
    bool must_be_unfelt;
    _Atomic double enough_seconds; /* When it will have enough */
    pthread_t thread;
};

enum ending { ENDED_IN_TIME, ENDED_AS_FELT, ENDED_BY_CANCELLING };

struct stretch {
    double budget_seconds;
    double seconds, least_seconds; /* A hastened recording may end after the second */
};

static double now_seconds(const struct burst *burst)
{
    return tracer_seconds(burst->probes.options.tracer);
}

static enum ending record_for(struct burst *burst, struct stretch stretch)
{
    struct burst_probes *probes = &burst->probes;
    struct burst_hits before = burst_probes_hits(probes);
    uint64_t dropped = tracer_status(probes->options.tracer).blocks_dropped;
    double began = now_seconds(burst), least_excess = 0, share = probes->options.share;

    while (!probes->signals.cancelled) {
        double seconds = now_seconds(burst) - began;
        double cost = burst_probes_cost_seconds(probes, before);
        double excess = cost / share - UNFELT_SHARE * seconds;

        least_excess = fmin(least_excess, excess);
        if (burst->must_be_unfelt && excess - least_excess > UNFELT_SECONDS)
            return ENDED_AS_FELT;
        if (tracer_status(probes->options.tracer).blocks_dropped > dropped ||
            burst_probes_saw_fork(probes) || cost >= stretch.budget_seconds ||
            seconds >= stretch.seconds ||
            (seconds >= stretch.least_seconds &&
             began + seconds >= probes->signals.record_until_seconds))
            return ENDED_IN_TIME;
        /* A cost that has been low so far can be looked at less often. */
        clock_pause(burst->must_be_unfelt && excess > least_excess ? CLOSE_POLL_SECONDS
                                                                   : POLL_SECONDS);
    }
    return ENDED_BY_CANCELLING;
}

static enum ending record(struct burst *burst)
{
    struct burst_probes *probes = &burst->probes;
    const struct burst_options *options = &probes->options;
    struct burst_result *result = &burst->result;
    double footprint = burst_probes_footprint(probes);
    double left_seconds = options->began_seconds + options->run_seconds - now_seconds(burst);
    struct burst_hits before = burst_probes_hits(probes);
    double budget = RECORD_BUDGET * options->share * options->run_seconds;
    double seconds =
        fmin(RECORD_RUN_SHARE * options->run_seconds, RECORD_LEFT_SHARE * left_seconds);
    double first_share = options->pool ? POOL_NEW_ONLY_SHARE : 0;

    result->began_seconds = now_seconds(burst);
    if (options->pool) {
        burst_probes_set_phase(probes, EXPLAIN_RECORDING_NEW);
        if (record_for(burst, (struct stretch){first_share * budget, first_share * seconds, 0}) ==
            ENDED_AS_FELT)
            return ENDED_AS_FELT;
    }

    uint64_t counted_from = burst_probes_hits(probes).pool_hits;

    burst_probes_set_phase(probes, EXPLAIN_RECORDING);

    enum ending ending =
        record_for(burst, (struct stretch){(1 - first_share) * budget, (1 - first_share) * seconds,
                                           (now_seconds(burst) - result->began_seconds) / 2});

    burst_probes_set_phase(probes, EXPLAIN_WATCHING_FREES);

    struct burst_hits after = burst_probes_hits(probes);

    result->ended_seconds = now_seconds(burst);
    result->recorded_seconds = result->ended_seconds - result->began_seconds;
    result->old_frees_share = (double)(after.pool_hits - counted_from) /
                              fmax((double)(after.pool_hits - before.pool_hits), 1);
    result->lost_seconds = burst_probes_cost_seconds(probes, before);
    result->gained_bytes = burst_probes_footprint(probes) - footprint;
    return ending;
}

static void watch_frees(struct burst *burst)
{
    struct burst_probes *probes = &burst->probes;
    struct burst_result *result = &burst->result;
    double budget = WATCH_BUDGET * probes->options.share * probes->options.run_seconds;

    burst->enough_seconds = result->ended_seconds + result->recorded_seconds / 2;
    uprobes_detach(&probes->recording);

    struct burst_hits before = burst_probes_hits(probes);

    while (!probes->signals.cancelled && !burst_probes_saw_fork(probes) &&
           burst_probes_cost_seconds(probes, before) < budget)
        clock_pause(POLL_SECONDS);
    result->watched_to_end = probes->signals.cancelled;
    result->conclusive = (!result->watched_to_end && !burst_probes_saw_fork(probes)) ||
                         now_seconds(burst) >= burst->enough_seconds;
}

/* Returns false, and leaves no evidence, if it had to be unfelt and was not. */
static bool take_in_one_piece(struct burst *burst)
{
    bool was_felt = false;

    burst->result.err = burst_probes_attach(&burst->probes);
    if (!burst->result.err)
        was_felt = record(burst) == ENDED_AS_FELT;
    if (!burst->result.err && !was_felt)
        watch_frees(burst);
    burst_probes_set_phase(&burst->probes, EXPLAIN_IDLE);
    burst_probes_detach(&burst->probes);
    if (was_felt) {
        burst_probes_forget(&burst->probes);
        burst->result = (struct burst_result){0};
    }
    return !was_felt;
}

/* Returns false if the time for a burst ran out first. */
static bool await_reason(struct burst *burst)
{
    const struct burst_options *options = &burst->probes.options;
    const struct burst_signals *signals = &burst->probes.signals;

    while (!signals->cancelled &&
           now_seconds(burst) < options->began_seconds + LATEST_START * options->run_seconds) {
        if (signals->growth_bytes_per_second > 0 || !signals->job_is_busy)
            return true;
        clock_pause(GROWTH_POLL_SECONDS);
    }
    return false;
}

static void *run(void *context)
{
    struct burst *burst = context;

    /* A busy job pays for as long as this thread waits for a CPU. It may be refused. */
    if (burst->must_be_unfelt)
        setpriority(PRIO_PROCESS, (id_t)syscall(SYS_gettid), HIGHEST_NICE);
    if (take_in_one_piece(burst))
        return NULL;
    burst->must_be_unfelt = false;
    if (!await_reason(burst))
        burst->result.was_withheld = true;
    else if (burst->probes.signals.job_is_busy && slices_are_possible(&burst->probes.options))
        slices_take(&burst->probes, &burst->result, &burst->enough_seconds);
    else
        take_in_one_piece(burst);
    return NULL;
}

struct burst *burst_start(const struct burst_options *options, bool job_is_busy)
{
    struct burst *burst = calloc(1, sizeof(*burst));

    if (!burst)
        return NULL;
    burst->probes.options = *options;
    burst->probes.signals.job_is_busy = burst->must_be_unfelt = job_is_busy;
    burst->probes.signals.record_until_seconds = burst->enough_seconds = INFINITY;
    if (pthread_create(&burst->thread, NULL, run, burst) == 0)
        return burst;
    free(burst);
    return NULL;
}

void burst_inform(struct burst *burst, bool job_is_busy, double growth_bytes_per_second)
{
    burst->probes.signals.job_is_busy = job_is_busy;
    burst->probes.signals.growth_bytes_per_second = growth_bytes_per_second;
}

void burst_hasten(struct burst *burst, double record_until_seconds)
{
    burst->probes.signals.record_until_seconds = record_until_seconds;
}

bool burst_has_enough(const struct burst *burst)
{
    return now_seconds(burst) >= burst->enough_seconds;
}

void burst_cancel(struct burst *burst)
{
    burst->probes.signals.cancelled = true;
}

struct burst_result burst_finish(struct burst *burst)
{
    burst_cancel(burst);
    pthread_join(burst->thread, NULL);

    struct burst_result result = burst->result;

    free(burst);
    return result;
}
