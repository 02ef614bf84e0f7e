#include "monitor/monitor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "monitor/episodes.h"
#include "monitor/grouping.h"
#include "monitor/job_screening.h"
#include "monitor/judged_job.h"
#include "monitor/node_memory.h"
#include "monitor/publish.h"
#include "monitor/rest.h"

#define INHERITANCE_SECONDS 60 /* Long enough for every source to have answered */

struct monitor {
    struct monitor_options options;
    struct sources *sources;
    struct tick tick;
    double first_boot_seconds;
    double due_boot_seconds;
    struct saved *inherited;
    double save_due_boot_seconds;
    unsigned int parts_saved;
    bool save_everything;
    struct source proc;
    size_t uncounted_at_start;
    struct devices devices;
    struct processes processes;
    struct jobs jobs;
    struct selection job_selection;
    struct gpu_ooms gpu_ooms;
    struct episodes *episodes;
};

static void on_uvm_event(void *context, const struct process_id *id, const struct uvm_event *event)
{
    struct monitor *monitor = context;

    devices_take_event(&monitor->devices, id, event);
    rest_end_for_process(&monitor->jobs, id->pid);
}

static void on_uvm_driver_change(void *context)
{
    devices_clear(&((struct monitor *)context)->devices);
}

static void on_oom_kill(void *context, const struct oom_kill *kill)
{
    struct monitor *monitor = context;

    episodes_note_kill(monitor->episodes, &monitor->jobs, kill);
    /* Whoever cleans up after the job will soon ask for its report. */
    monitor->due_boot_seconds =
        fmin(monitor->due_boot_seconds, monitor->sources->boot_seconds() + 1);
}

static void on_gpu_oom(void *context, const struct process_id *id, const struct gpu_oom *oom)
{
    struct monitor *monitor = context;

    gpu_ooms_note(&monitor->gpu_ooms, &monitor->jobs, id, oom);
}

static bool set_up(struct monitor *monitor, const struct monitor_options *options,
                   struct sources *sources, struct inheritance *inheritance)
{
    *monitor = (struct monitor){
        .options = *options,
        .sources = sources,
        .inherited = inheritance->saved,
        .devices = {.tick = &monitor->tick, .readings = &sources->devices, .node = &sources->node},
        .processes = {.tick = &monitor->tick,
                      .options = &monitor->options,
                      .sources = sources,
                      .inherited = &monitor->inherited,
                      .selection.options = &monitor->options,
                      .wake = jobs_wake_member,
                      .on_exec = jobs_note_exec,
                      .context = &monitor->jobs},
        .jobs = {.tick = &monitor->tick,
                 .options = &monitor->options,
                 .sources = sources,
                 .inherited = &monitor->inherited,
                 .processes = &monitor->processes},
        .job_selection.options = &monitor->options,
        .episodes = episodes_new(),
    };
    inheritance->saved = NULL;
    sources->listener = (struct event_listener){on_uvm_event, on_uvm_driver_change, on_oom_kill,
                                                on_gpu_oom, monitor};
    /* What no job accounts for is known only to one who sees every job. */
    if (!options->root_pid && sources->sees_whole_node &&
        !jobs_get(&monitor->jobs, &(struct job_key){JOB_NODE, "node"}))
        return false;
    return monitor->episodes;
}

void monitor_inherit_episodes(struct monitor *monitor, const struct inheritance *inheritance)
{
    if (inheritance->episodes.count)
        rest_end_for_all(&monitor->jobs);
    ARRAY_EACH(episode, &inheritance->episodes)
        episodes_inherit(monitor->episodes, &monitor->jobs, episode);
}

struct monitor *monitor_new(const struct monitor_options *options, struct sources *sources,
                            struct inheritance *inheritance)
{
    struct inheritance nothing = {0};
    struct monitor *monitor = sources ? malloc(sizeof(*monitor)) : NULL;

    inheritance = inheritance ?: &nothing;

    bool ready = monitor && set_up(monitor, options, sources, inheritance);

    if (ready)
        monitor_inherit_episodes(monitor, inheritance);
    inheritance_release(inheritance);
    if (ready || !sources)
        return monitor;
    log_error("out of memory");
    if (!monitor)
        sources->free(sources);
    monitor_free(monitor);
    return NULL;
}

static void free_ended_jobs(struct jobs *jobs)
{
    for (struct job *job = jobs->ended; job; job = job->next_ended)
        judged_job_drop(job);
    jobs_free_ended(jobs);
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    episodes_free(monitor->episodes);
    gpu_ooms_release(&monitor->gpu_ooms);
    jobs_end_all(&monitor->jobs);
    free_ended_jobs(&monitor->jobs);
    selection_clear(&monitor->job_selection);
    processes_clear(&monitor->processes);
    devices_clear(&monitor->devices);
    monitor->sources->free(monitor->sources);
    saved_clear(&monitor->inherited);
    free(monitor);
}

static void advance_clock(struct monitor *monitor)
{
    struct tick *tick = &monitor->tick;
    double interval = monitor->options.interval_seconds;
    double now = monitor->sources->boot_seconds();

    if (tick->number++ == 0) {
        monitor->first_boot_seconds = monitor->due_boot_seconds = now;
        monitor->save_due_boot_seconds = now + monitor->options.save_seconds / STATE_PARTS;
    }
    tick->boot_seconds = now;
    tick->wall_seconds = monitor->sources->wall_seconds();
    /* Whole milliseconds, so that a recording replays exactly. */
    tick->seconds =
        round((now - (monitor->options.one_job ? monitor->first_boot_seconds : 0)) * 1000) / 1000;
    /* Ticks that were missed are not made up for. */
    if (monitor->due_boot_seconds <= now)
        monitor->due_boot_seconds +=
            interval * (1 + floor((now - monitor->due_boot_seconds) / interval));
    if (now - monitor->first_boot_seconds > INHERITANCE_SECONDS)
        saved_clear(&monitor->inherited);
}

static void read_sources(struct monitor *monitor)
{
    struct processes *processes = &monitor->processes;
    struct sources *sources = monitor->sources;

    sources->refresh(sources);
    devices_note_report(&monitor->devices);
    rest_end_where_due(&monitor->jobs);

    int err = processes_list(processes);

    if (err) {
        monitor->proc.state = SOURCE_DOWN;
        text_format(monitor->proc.detail, sizeof(monitor->proc.detail), "cannot list processes: %s",
                    strerror(-err));
        return;
    }
    monitor->proc = (struct source){SOURCE_UP, ""};
    if (monitor->tick.number == 1)
        FOR_EACH_AWAKE_PROCESS(process, processes)
            monitor->uncounted_at_start +=
                isnan(process->reading.counters.of[COUNTER_MMAP_CALLS]) != 0;
}

static void judge_jobs(struct monitor *monitor)
{
    struct jobs *jobs = &monitor->jobs;
    struct job *node = NULL;
    size_t sharing_jobs = 0;

    jobs_screen(jobs, &monitor->job_selection);
    jobs->judged_count = 0;
    FOR_EACH_AWAKE_JOB(job, jobs) {
        sharing_jobs += job->judged && job->judged->footprint.shares;
        jobs->judged_count += job->interest.judged;
    }
    FOR_EACH_AWAKE_JOB(job, jobs) {
        job->has_restarted |= job->judged && job->judged->restart.restarted;
        if (!job->interest.judged || (job->judged && job->judged->restart.restarted))
            judged_job_drop(job);
        if (job->interest.judged && !job->judged)
            job->judged = judged_job_new(jobs, job);
        if (job->judged && job->key.kind == JOB_NODE)
            node = job;
        else if (job->judged)
            judged_job_update(jobs, job, &monitor->devices, sharing_jobs);
    }
    if (node)
        node_memory_judge(jobs, node);
}

static void publish_health(const struct monitor *monitor, struct snapshot *snapshot)
{
    snapshot->sources[SOURCE_PROC] = monitor->proc;
    snapshot->dropped[DROP_LEDGER_FULL] = monitor->devices.dropped;
    snapshot->dropped[DROP_SERIES_CAP] = monitor->processes.selection.dropped +
                                         monitor->processes.pools_dropped +
                                         monitor->job_selection.dropped;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        snapshot->tree_counters.of[i] = NAN;
    monitor->sources->describe(monitor->sources, snapshot);
    if (snapshot->sources[SOURCE_BPF].state == SOURCE_UP)
        snapshot->dropped[DROP_PROCESS_MAP_FULL] += (double)monitor->uncounted_at_start;
}

static void save_state(struct monitor *monitor, struct snapshot *snapshot)
{
    double now = monitor->tick.boot_seconds, period = monitor->options.save_seconds;
    int part = STATE_NO_PART;

    if (monitor->save_everything) {
        part = STATE_ALL_PARTS;
        snapshot->saved_stale_boot_seconds = now;
    } else if (now >= monitor->save_due_boot_seconds) {
        part = (int)(monitor->parts_saved++ % STATE_PARTS);
        snapshot->saved_stale_boot_seconds = now - 2 * period;
        monitor->save_due_boot_seconds = now + period / STATE_PARTS;
    }
    monitor->save_everything = false;
    publish_state(snapshot, &monitor->jobs, part);
}

static struct snapshot *publish(struct monitor *monitor)
{
    struct snapshot *snapshot = snapshot_new();
    const struct tick *tick = &monitor->tick;

    if (!snapshot || publish_memory(snapshot, &monitor->jobs) ||
        episodes_publish(monitor->episodes, snapshot) ||
        gpu_ooms_publish(&monitor->gpu_ooms, snapshot)) {
        snapshot_unref(snapshot);
        return NULL;
    }
    snapshot->seconds = tick->seconds;
    snapshot->boot_seconds = tick->boot_seconds;
    snapshot->wall_seconds = tick->wall_seconds;
    snapshot->node_shmem_bytes = monitor->sources->node.shmem_bytes;
    publish_health(monitor, snapshot);
    return snapshot;
}

struct snapshot *monitor_tick(struct monitor *monitor)
{
    advance_clock(monitor);
    read_sources(monitor);
    grouping_update(&monitor->jobs);
    /* With no listing the readings are old, and would pass for a plateau. */
    if (monitor->proc.state == SOURCE_UP) {
        processes_judge(&monitor->processes, &monitor->devices);
        devices_sweep(&monitor->devices);
        judge_jobs(monitor);
    }
    gpu_ooms_age(&monitor->gpu_ooms, &monitor->jobs);
    if (monitor->proc.state == SOURCE_UP) {
        episodes_update(monitor->episodes, &monitor->jobs, &monitor->gpu_ooms);
        rest_begin(&monitor->jobs);
    } else {
        episodes_record_events(monitor->episodes, &monitor->jobs, &monitor->gpu_ooms);
    }
    free_ended_jobs(&monitor->jobs);

    struct snapshot *snapshot = publish(monitor);

    if (snapshot && monitor->options.save_seconds > 0)
        save_state(monitor, snapshot);
    return snapshot;
}

void monitor_take_gpu_ooms(struct monitor *monitor, double wait_seconds)
{
    if (monitor->options.pools)
        monitor->sources->take_gpu_ooms(monitor->sources, wait_seconds);
}

struct snapshot *monitor_catch_up(struct monitor *monitor)
{
    const struct tick last = monitor->tick;

    monitor->tick.boot_seconds = monitor->sources->boot_seconds();
    monitor->tick.wall_seconds = monitor->sources->wall_seconds();
    monitor->tick.seconds += monitor->tick.boot_seconds - last.boot_seconds;
    monitor_take_gpu_ooms(monitor, 0);

    int err = processes_list_again(&monitor->processes);

    if (!err) {
        grouping_update(&monitor->jobs);
        episodes_record_events(monitor->episodes, &monitor->jobs, &monitor->gpu_ooms);
        episodes_record_exits(monitor->episodes, &monitor->jobs);
        free_ended_jobs(&monitor->jobs);
    }
    monitor->tick = last;

    struct snapshot *snapshot = err ? NULL : publish(monitor);

    for (size_t i = 0; snapshot && i < snapshot->series.count; i++)
        snapshot->series.items[i].previous_state = snapshot->series.items[i].verdict.trend.state;
    return snapshot;
}

void monitor_save_at_next_tick(struct monitor *monitor)
{
    monitor->save_everything = true;
}

bool monitor_tick_is_due(const struct monitor *monitor)
{
    return monitor->due_boot_seconds <= monitor->sources->boot_seconds();
}

int monitor_wait(struct monitor *monitor, struct pollfd *fds, size_t count)
{
    struct sources *sources = monitor->sources;
    double seconds;

    /* An event can bring the tick forward. */
    do {
        seconds = monitor->due_boot_seconds - sources->boot_seconds();
        if (sources->wait(sources, seconds, fds, count))
            return 1;
    } while (seconds > 0);
    return 0;
}
