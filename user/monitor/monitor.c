#include "monitor/monitor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"
#include "host/proc.h"
#include "monitor/dossier.h"
#include "monitor/episodes.h"
#include "monitor/publish.h"

#define MAX_WAIT_FDS        8
#define DEVICE_LEAD_SECONDS 0.5 /* NVML is asked this long before the tick that needs it */
#define INHERITANCE_SECONDS 60  /* Long enough for every source to have answered */

struct monitor {
    struct monitor_options options;
    struct tick tick;
    double origin_boot_seconds;
    double first_boot_seconds;
    double due_boot_seconds;
    double save_due_boot_seconds;
    unsigned int parts_saved;
    bool save_everything;
    bool asked_devices;
    struct probes *probes; /* NULL without BPF */
    struct source proc;
    struct source bpf;
    size_t uncounted_at_start;
    struct devices *devices;
    struct processes processes;
    struct jobs jobs;
    struct selection job_selection;
    struct episodes *episodes;
};

static void on_uvm_event(void *context, const struct process_id *id, const struct uvm_event *event)
{
    devices_take_event(((struct monitor *)context)->devices, id, event);
}

static void on_oom_kill(void *context, const struct oom_kill *kill)
{
    struct monitor *monitor = context;

    episodes_note_kill(monitor->episodes, &monitor->jobs, kill);
    /* Whoever cleans up after the job will soon ask for its report. */
    monitor->due_boot_seconds = fmin(monitor->due_boot_seconds, clock_boot_seconds() + 1);
}

static void start_probes(struct monitor *monitor)
{
    const struct probes_options options = {
        .root_pid = monitor->options.root_pid,
        .max_processes = monitor->options.max_processes,
        .on_uvm_event = on_uvm_event,
        .on_oom_kill = on_oom_kill,
        .context = monitor,
    };
    struct source *bpf = &monitor->bpf;

    monitor->probes = probes_new(&options, bpf->detail, sizeof(bpf->detail));
    bpf->state = monitor->probes ? SOURCE_UP : SOURCE_DOWN;
    monitor->processes.filter = options.root_pid && !monitor->probes;
    if (monitor->probes) {
        struct probes_status status = probes_status(monitor->probes);

        text_format(bpf->detail, sizeof(bpf->detail),
                    "mapping calls: %s; faults: %s; OOM kills: %s", status.mapping_hook,
                    status.fault_hook ?: "none", status.oom_hook ?: "none");
    }
    devices_follow_driver(monitor->devices, monitor->probes);
}

static bool set_up(struct monitor *monitor, struct inheritance *inheritance)
{
    struct tick *tick = &monitor->tick;
    struct proc_stat root = {0};

    tick->options = &monitor->options;
    tick->inherited = inheritance->saved;
    inheritance->saved = NULL;
    tick->inspector = inspector_new();
    cgroup_find_mount(&tick->cgroups);
    if (monitor->options.root_pid)
        proc_read_stat(monitor->options.root_pid, &root);

    monitor->processes = (struct processes){.tick = tick,
                                            .root_start_ticks = root.start_ticks,
                                            .on_gone = jobs_note_gone,
                                            .context = &monitor->jobs};
    monitor->jobs = (struct jobs){.tick = tick, .processes = &monitor->processes};
    monitor->devices = devices_new(tick);
    monitor->episodes = episodes_new(inheritance->episodes.items, inheritance->episodes.count);
    /* What no job accounts for is known only to one who sees every job. */
    if (!monitor->options.root_pid && proc_in_host_namespace() &&
        !jobs_get(&monitor->jobs, &(struct job_key){JOB_NODE, "node"}))
        return false;
    return tick->inspector && monitor->devices && monitor->episodes;
}

struct monitor *monitor_new(const struct monitor_options *options, struct inheritance *inheritance)
{
    struct inheritance nothing = {0};
    struct monitor *monitor = calloc(1, sizeof(*monitor));
    bool ready = false;

    inheritance = inheritance ?: &nothing;
    if (monitor) {
        monitor->options = *options;
        ready = set_up(monitor, inheritance);
    }
    saved_clear(&inheritance->saved);
    free(inheritance->episodes.items);
    *inheritance = (struct inheritance){0};
    if (!ready || !proc_is_ours()) {
        log_error(ready ? PROC_NOT_OURS : "out of memory");
        monitor_free(monitor);
        return NULL;
    }
    devices_ask(monitor->devices, clock_boot_seconds());
    start_probes(monitor);
    return monitor;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    probes_free(monitor->probes);
    episodes_free(monitor->episodes);
    jobs_clear(&monitor->jobs);
    selection_clear(&monitor->job_selection);
    processes_clear(&monitor->processes);
    devices_free(monitor->devices);
    worker_finish(monitor->tick.inspector, 0.5);
    saved_clear(&monitor->tick.inherited);
    free(monitor);
}

static void advance_clock(struct monitor *monitor)
{
    struct tick *tick = &monitor->tick;
    double interval = monitor->options.interval_seconds;
    double now = clock_boot_seconds();

    if (tick->number++ == 0) {
        monitor->first_boot_seconds = monitor->due_boot_seconds = now;
        monitor->origin_boot_seconds = monitor->options.one_job ? now : 0;
        monitor->save_due_boot_seconds = now + monitor->options.save_seconds / STATE_PARTS;
    }
    tick->boot_seconds = now;
    tick->wall_seconds = clock_wall_seconds();
    /* Whole milliseconds, so that a recording replays exactly. */
    tick->seconds = round((now - monitor->origin_boot_seconds) * 1000) / 1000;
    /* Ticks that were missed are not made up for. */
    if (monitor->due_boot_seconds <= now)
        monitor->due_boot_seconds +=
            interval * (1 + floor((now - monitor->due_boot_seconds) / interval));
    monitor->asked_devices = false;
    if (now - monitor->first_boot_seconds > INHERITANCE_SECONDS)
        saved_clear(&tick->inherited);
}

static void read_sources(struct monitor *monitor)
{
    struct processes *processes = &monitor->processes;
    struct probes *probes = monitor->probes;

    devices_follow_driver(monitor->devices, probes);
    devices_collect(monitor->devices);
    monitor->tick.node = node_read_memory();

    int err = probes ? probes_list(probes, processes_update, processes)
                     : proc_list(processes_update, processes);

    /* Between the listing and the sweep: a victim that the listing lacks has its event here. */
    if (probes)
        probes_drain(probes);
    if (err) {
        monitor->proc.state = SOURCE_DOWN;
        text_format(monitor->proc.detail, sizeof(monitor->proc.detail), "cannot list processes: %s",
                    strerror(-err));
        return;
    }
    monitor->proc = (struct source){SOURCE_UP, ""};
    processes_sweep(processes);
    if (monitor->tick.number == 1 && probes)
        FOR_EACH_PROCESS(process, processes)
            monitor->uncounted_at_start +=
                isnan(process->reading.counters.of[COUNTER_MMAP_CALLS]) != 0;
}

static void publish_sources(const struct monitor *monitor, struct snapshot *snapshot)
{
    snapshot->sources[SOURCE_PROC] = monitor->proc;
    snapshot->sources[SOURCE_BPF] = monitor->bpf;
    devices_describe(monitor->devices, &snapshot->sources[SOURCE_UVM],
                     &snapshot->sources[SOURCE_NVML]);
    memcpy(snapshot->dropped, monitor->tick.dropped, sizeof(snapshot->dropped));
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        snapshot->tree_counters.of[i] = NAN;
    if (!monitor->probes)
        return;

    struct probes_status status = probes_status(monitor->probes);

    snapshot->dropped[DROP_PROCESS_MAP_FULL] =
        status.processes_dropped + (double)monitor->uncounted_at_start;
    snapshot->dropped[DROP_EVENT_RING_FULL] = status.events_dropped;
    snapshot->dropped[DROP_PROBE_MISSED] = status.runs_missed;
    if (monitor->options.root_pid)
        snapshot->tree_counters = probes_totals(monitor->probes);
    if (snapshot->sources[SOURCE_UVM].state == SOURCE_DOWN)
        snapshot->tree_counters.of[COUNTER_UVM_IOCTLS] = NAN;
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

    if (!snapshot || publish_subjects(snapshot, &monitor->jobs) ||
        episodes_publish(monitor->episodes, snapshot)) {
        snapshot_unref(snapshot);
        return NULL;
    }
    snapshot->seconds = tick->seconds;
    snapshot->boot_seconds = tick->boot_seconds;
    snapshot->wall_seconds = tick->wall_seconds;
    snapshot->node_shmem_bytes = tick->node.shmem_bytes;
    publish_sources(monitor, snapshot);
    if (monitor->options.save_seconds > 0)
        save_state(monitor, snapshot);
    return snapshot;
}

struct snapshot *monitor_tick(struct monitor *monitor)
{
    advance_clock(monitor);
    inspector_replace_if_stuck(&monitor->tick);
    read_sources(monitor);
    jobs_regroup(&monitor->jobs);
    /* With no listing the readings are old, and would pass for a plateau. */
    if (monitor->proc.state == SOURCE_UP) {
        processes_judge(&monitor->processes, monitor->devices);
        devices_sweep(monitor->devices);
        dossiers_update(&monitor->jobs, &monitor->job_selection, monitor->devices);
    }
    episodes_update(monitor->episodes, &monitor->jobs);
    jobs_bury(&monitor->jobs);
    return publish(monitor);
}

void monitor_save_at_next_tick(struct monitor *monitor)
{
    monitor->save_everything = true;
}

int monitor_wait(struct monitor *monitor, struct pollfd *fds, size_t count)
{
    double lead = fmin(DEVICE_LEAD_SECONDS, monitor->options.interval_seconds / 2);
    struct pollfd all[MAX_WAIT_FDS] = {
        {monitor->probes ? probes_event_fd(monitor->probes) : -1, POLLIN, 0}};

    count = MIN(count, MAX_WAIT_FDS - 1);
    memcpy(all + 1, fds, count * sizeof(*fds));
    for (;;) {
        double now = clock_boot_seconds();
        double remaining = monitor->due_boot_seconds - now;

        if (remaining <= lead && !monitor->asked_devices) {
            devices_ask(monitor->devices, now);
            monitor->asked_devices = true;
        }

        struct timespec timeout =
            timespec_from_seconds(remaining - (monitor->asked_devices ? 0 : lead));
        int ready = ppoll(all, count + 1, &timeout, NULL);

        if (ready > 0 && all[0].revents) {
            probes_drain(monitor->probes);
            ready--;
        }
        if (ready > 0) {
            memcpy(fds, all + 1, count * sizeof(*fds));
            return 1;
        }
        if (remaining <= 0)
            return 0;
        /* poll() fails when the limit on descriptors is lower than its count. */
        if (ready < 0)
            nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
}
