#include "explain/capture/settling.h"

#include "explain/capture/adoption.h"
#include "explain/capture/growth_so_far.h"
#include "explain/capture/slope.h"

/* Since the run began. */
#define RECORD_UNTIL_SECONDS 3.5
#define LATEST_HURRY_SECONDS 4.5
#define LAST_LOOK_SECONDS    7.0
#define LATEST_BURST_SECONDS 13.0

#define MIN_RATE        (256.0 * KIB)
#define HELD_SHARE      0.15 /* Of the growth. A view takes five times what can be counted of it */
#define MINOR_SHARE     0.1  /* A process with less of the growth needs no evidence of its own */
#define STARTUP_SECONDS 15

static double growth_of(const struct traced_process *process)
{
    return process->ended ? 0 : growth_on_host(process) + growth_in_pool(process);
}

static double growth_of_job(const struct capture *capture)
{
    double rate = 0;

    ARRAY_EACH(process, &capture->processes)
        rate += growth_of(*process);
    return rate;
}

bool settling_trusts(const struct holder *holder, double process_age_seconds, double run_seconds)
{
    return holder->name && holder->bytes_per_second > 0 &&
           holder->bytes / holder->bytes_per_second >=
               MIN(run_seconds, process_age_seconds - STARTUP_SECONDS);
}

static bool has_keeper(const struct capture *capture, const struct traced_process *process,
                       const struct grown *grown)
{
    ARRAY_EACH(write, &process->writes)
        if (write->address == grown->word.address)
            return true;
    /* More time would then not find it either. */
    return !tracer_status(capture->tracer).has_probes ||
           watcher_findings(capture->watcher, &process->target)->watchpoint_err;
}

/* Two variables may have the same data. */
static bool is_echo(const struct grown_list *list, const struct grown *grown)
{
    for (const struct grown *other = list->items; other < grown; other++)
        if (newest_data_is_shared(&grown->newest, &other->newest))
            return true;
    return false;
}

static double rate_held_in(const struct capture *capture, const struct traced_process *process)
{
    const struct watcher_findings *watched = watcher_findings(capture->watcher, &process->target);
    double age = age_seconds(&process->target.reading), rate = 0;

    if (!watched || !watched->heap || !watched->heap->finished)
        return 0;
    ARRAY_EACH(grown, &watched->heap->grown)
        if (settling_trusts(&grown->holder, age, capture->options.seconds) &&
            has_keeper(capture, process, grown) && !is_echo(&watched->heap->grown, grown))
            rate += grown->holder.bytes_per_second;
    return rate;
}

static bool rises_steadily(const struct traced_process *process)
{
    const struct level *levels = process->footprints.items;
    size_t count = process->footprints.count;

    return growth_in_pool(process) > growth_on_host(process) ||
           (slope_in_both_halves(levels, count) > 0 && slope_step_seconds(levels, count) == 0);
}

static bool holders_explain_growth(const struct capture *capture)
{
    double growth = growth_of_job(capture), held = 0;

    ARRAY_EACH(process, &capture->processes)
        if (growth_of(*process) > 0 && rises_steadily(*process))
            held += MIN(rate_held_in(capture, *process), growth_of(*process));
    return growth >= MIN_RATE && held >= HELD_SHARE * growth && !capture->was_starting;
}

static bool bursts_have_enough(const struct capture *capture)
{
    double minor = MINOR_SHARE * growth_of_job(capture);

    ARRAY_EACH(place, &capture->processes) {
        const struct traced_process *process = *place;

        if (process->ended)
            continue;
        if ((growth_of(process) > minor && !process->burst_considered &&
             !capture->options.passive) ||
            (growth_on_host(process) > minor && process->burst &&
             !burst_has_enough(process->burst)) ||
            (growth_in_pool(process) > minor && process->pool.burst &&
             !burst_has_enough(process->pool.burst)))
            return false;
    }
    return true;
}

static void hurry_bursts(struct capture *capture)
{
    double until = capture->began_seconds + RECORD_UNTIL_SECONDS;

    ARRAY_EACH(process, &capture->processes) {
        if ((*process)->burst && growth_of(*process) > 0)
            burst_hasten((*process)->burst, until);
        if ((*process)->pool.burst && growth_of(*process) > 0)
            burst_hasten((*process)->pool.burst, until);
    }
}

/* Hurried looks are too close together for a whole run, so the rest of it gets new ones. */
static enum settling give_up(struct capture *capture, double elapsed)
{
    struct watcher *watcher = elapsed < capture->options.seconds / 2
                                  ? watcher_start(capture->options.seconds - elapsed,
                                                  tracer_watchpoint_program_fd(capture->tracer),
                                                  capture->options.is_frugal)
                                  : NULL;

    if (!watcher)
        return SETTLING_GIVEN_UP;
    watcher_free(capture->watcher);
    capture->watcher = watcher;
    ARRAY_EACH(process, &capture->processes)
        if ((*process)->heap_considered)
            watcher_add(watcher, &(*process)->target, &(*process)->python.runtime);
    return SETTLING_GIVEN_UP;
}

/* Once the first looks are in, it is known whether the rest are worth hurrying. */
static enum settling judge_first_looks(struct capture *capture, double elapsed)
{
    double suspected = 0, growth = growth_of_job(capture);

    ARRAY_EACH(process, &capture->processes)
        suspected += MIN(growth_in_holders(capture, *process), growth_of(*process));
    if (growth >= MIN_RATE && suspected >= HELD_SHARE * growth) {
        hurry_bursts(capture);
        return SETTLING_HURRIED;
    }
    if (watcher_fewest_looks(capture->watcher) < DISCOVERY_LOOKS && elapsed < LAST_LOOK_SECONDS)
        return SETTLING_LOOKING;
    return give_up(capture, elapsed);
}

static enum settling judge_last_looks(struct capture *capture, double elapsed)
{
    if (watcher_fewest_looks(capture->watcher) < HEAP_LOOKS)
        return SETTLING_HURRIED;
    if (!holders_explain_growth(capture))
        return give_up(capture, elapsed);
    if (bursts_have_enough(capture))
        return SETTLING_DONE;
    return elapsed < LATEST_BURST_SECONDS ? SETTLING_HURRIED : give_up(capture, elapsed);
}

bool settling_is_done(struct capture *capture)
{
    double elapsed = tracer_seconds(capture->tracer) - capture->began_seconds;

    if (!capture->options.may_end_early)
        return false;
    if (capture->settling == SETTLING_WAITING && elapsed < LATEST_HURRY_SECONDS &&
        growth_of_job(capture) >= MIN_RATE) {
        watcher_plan(capture->watcher, LAST_LOOK_SECONDS - elapsed);
        capture->settling = SETTLING_LOOKING;
    } else if (capture->settling == SETTLING_LOOKING) {
        capture->settling = judge_first_looks(capture, elapsed);
    } else if (capture->settling == SETTLING_HURRIED) {
        capture->settling = judge_last_looks(capture, elapsed);
    }
    return capture->settling == SETTLING_DONE;
}
