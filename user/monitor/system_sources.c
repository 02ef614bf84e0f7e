#include "monitor/system_sources.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/kept_files.h"
#include "base/log.h"
#include "base/text.h"
#include "device/pool_client.h"
#include "device/uvm_driver.h"
#include "device/vendor.h"
#include "host/accounts.h"
#include "host/proc_lister.h"
#include "host/sluids.h"
#include "probe/probes.h"

#define MAX_WAIT_FDS            8
#define DEVICE_LEAD_SECONDS     0.5 /* NVML is asked this long before the tick that needs it */
#define MIN_ASK_SECONDS         0.9 /* A query holds the driver's locks */
#define MIN_POOL_LEAD_SHARE     0.1 /* Of the interval */
#define LATE_POOL_SECONDS       2   /* Totals that are no later than this still count */
#define FIRST_WAIT_SECONDS      0.1
#define STUCK_INSPECTOR_SECONDS 2

struct system {
    struct sources sources; /* First, so that SYSTEM() can cast */
    struct monitor_options options;
    struct cgroup_mount cgroups; /* Of the memory controller */
    struct cgroup_mount pids_cgroups;
    struct sluids sluids;
    struct inspector inspector;
    struct proc_lister lister;
    struct kept_files files;
    struct probes *probes; /* NULL without BPF */
    struct source bpf;
    struct vendor *vendor;
    struct pool_client *pools; /* NULL if they are not read */
    double pool_lead_seconds;  /* How long before the next tick they are; 0 once they have been */
    unsigned short random_state[3];
    double asked_boot_seconds;
    bool asked_for_next_tick;
    bool has_ticked;
    uint64_t uvm_generation;
    struct uvm_installation uvm;
};

#define SYSTEM(sources) ((struct system *)(sources))

/* Attaches when the UVM driver appears or is reloaded, and detaches when it goes. */
static void follow_uvm_driver(struct system *system)
{
    const struct event_listener *listener = &system->sources.listener;
    struct device_readings *devices = &system->sources.devices;
    uint64_t generation = uvm_driver_generation();

    /* The module shows in sysfs a moment before it has its device number. */
    if (generation == system->uvm_generation && (!generation || system->uvm.driver.major))
        return;
    system->uvm_generation = generation;
    system->uvm = generation ? uvm_driver_find() : (struct uvm_installation){0};
    if (!system->probes)
        return;
    if (system->has_ticked) {
        probes_drain(system->probes);
        listener->on_uvm_driver_change(listener->context);
    }
    probes_follow_uvm(system->probes, &system->uvm.driver);
    devices->uvm_followed = probes_status(system->probes).uvm_hook;
    devices->uvm_layout_known = system->uvm.driver.map_status_offset;
    if (system->has_ticked || !system->options.root_is_new)
        devices->uvm_since_ticks = (uint64_t)(clock_boot_seconds() * 100) + 1;
}

static void ask_vendor(struct system *system)
{
    double now = clock_boot_seconds();

    system->asked_for_next_tick = true;
    if (now - system->asked_boot_seconds < MIN_ASK_SECONDS)
        return;
    system->asked_boot_seconds = now;

    bool has_uvm = uvm_driver_generation();

    vendor_ask(system->vendor, now,
               (struct demand){has_uvm, has_uvm ? uvm_driver_open_files() : 0,
                               system->sources.devices.has_new_gpu});
    system->sources.devices.has_new_gpu = false;
}

static bool wait_for_events(struct sources *sources, double seconds, struct pollfd *fds,
                            size_t count)
{
    struct system *system = SYSTEM(sources);
    double lead = fmin(DEVICE_LEAD_SECONDS, system->options.interval_seconds / 2);
    struct pollfd all[MAX_WAIT_FDS] = {
        {system->probes ? probes_event_fd(system->probes) : -1, POLLIN, 0}};

    count = MIN(count, MAX_WAIT_FDS - 1);
    memcpy(all + 1, fds, count * sizeof(*fds));
    if (seconds <= lead && !system->asked_for_next_tick)
        ask_vendor(system);
    if (system->pool_lead_seconds > 0 && seconds <= system->pool_lead_seconds) {
        pool_client_ask(system->pools, clock_boot_seconds());
        system->pool_lead_seconds = 0;
    }

    struct timespec timeout = timespec_from_seconds(
        seconds - fmax(system->asked_for_next_tick ? 0 : lead, system->pool_lead_seconds));
    int ready = ppoll(all, count + 1, &timeout, NULL);

    if (ready > 0 && all[0].revents) {
        probes_drain(system->probes);
        ready--;
    }
    if (ready > 0)
        memcpy(fds, all + 1, count * sizeof(*fds));
    /* poll() fails when the limit on descriptors is lower than its count. */
    if (ready < 0 && seconds > 0)
        clock_pause(0.02);
    return ready > 0;
}

/*
 * Tensors come and go within each step, and steps are regular. Readings at a fixed pace could creep
 * through the step and look like growth, so each is taken at a random moment between two ticks.
 */
static void refresh_pools(struct system *system)
{
    pool_client_collect(system->pools, clock_boot_seconds(), LATE_POOL_SECONDS,
                        &system->sources.listener);
    system->pool_lead_seconds = system->options.interval_seconds *
                                (1 - (1 - MIN_POOL_LEAD_SHARE) * erand48(system->random_state));
}

static void refresh(struct sources *sources)
{
    struct system *system = SYSTEM(sources);
    struct device_readings *devices = &sources->devices;
    double wait_seconds = system->has_ticked ? 0 : FIRST_WAIT_SECONDS;

    system->has_ticked = true;
    system->asked_for_next_tick = false;
    inspector_replace_if_stuck(&system->inspector, STUCK_INSPECTOR_SECONDS);
    follow_uvm_driver(system);
    vendor_collect(system->vendor, clock_boot_seconds(), wait_seconds);
    devices->report = vendor_report(system->vendor);
    devices->report_complete = vendor_state(system->vendor) == VENDOR_UP;
    devices->report_needs_host_pids =
        devices->report && devices->report->host_pids && !sources->sees_whole_node;
    if (system->pools)
        refresh_pools(system);
    kept_files_sweep(&system->files);
    sources->node = node_read_memory();
}

static const struct pool_reading *read_pool(struct sources *sources,
                                            const struct process_reading *process, bool uses_gpu)
{
    return pool_client_get(SYSTEM(sources)->pools, process, uses_gpu);
}

static void take_gpu_ooms(struct sources *sources, double wait_seconds)
{
    pool_client_receive(SYSTEM(sources)->pools, clock_boot_seconds(), wait_seconds,
                        &sources->listener);
}

static int list_processes(struct sources *sources, process_visitor *visit, exit_visitor *visit_exit,
                          void *context)
{
    struct probes *probes = SYSTEM(sources)->probes;
    int err = probes ? probes_list(probes, node_read_max_mappings(), visit, visit_exit, context)
                     : proc_lister_list(&SYSTEM(sources)->lister, visit, context);

    if (probes)
        probes_drain(probes);
    return err;
}

static int read_status(struct sources *sources, pid_t tid, struct proc_status *status)
{
    return proc_reread_status(&SYSTEM(sources)->files, tid, status);
}

static int read_statm(struct sources *sources, pid_t pid, struct proc_statm *statm)
{
    return proc_reread_statm(&SYSTEM(sources)->files, pid, statm);
}

static struct inspection *inspect(struct sources *sources, struct inspection *inspection)
{
    return inspector_submit(&SYSTEM(sources)->inspector, inspection, inspection_answer);
}

static bool account_refuses_login(uid_t uid)
{
    return accounts_refuses_login("/etc/passwd", uid);
}

static int read_membership(struct sources *sources, pid_t pid, struct cgroup_membership *out)
{
    int err = cgroup_read_membership(&SYSTEM(sources)->cgroups, pid, out);

    sluids_resolve(&SYSTEM(sources)->sluids, &SYSTEM(sources)->cgroups, out);
    return err;
}

static int recall_membership(struct sources *sources, const char *path,
                             struct cgroup_membership *out)
{
    int err = cgroup_recall_membership(&SYSTEM(sources)->cgroups, path, out);

    sluids_resolve(&SYSTEM(sources)->sluids, &SYSTEM(sources)->cgroups, out);
    return err;
}

static int read_cgroup_memory(struct sources *sources, const char *path, struct host_memory *out)
{
    return cgroup_read_memory(&SYSTEM(sources)->cgroups, path, out);
}

static bool holds_only(struct sources *sources, const char *path, pid_test *is_known,
                       const void *context)
{
    return cgroup_holds_only(&SYSTEM(sources)->cgroups, path, is_known, context);
}

static struct cgroup_limits read_cgroup_limits(struct sources *sources,
                                               const struct cgroup_membership *membership)
{
    return cgroup_read_limits(&SYSTEM(sources)->cgroups, &SYSTEM(sources)->pids_cgroups, membership,
                              sources->node.swap_free_bytes);
}

static void describe_devices(const struct system *system, struct source *uvm, struct source *nvml)
{
    static const enum source_state states[] = {[VENDOR_STARTING] = SOURCE_STARTING,
                                               [VENDOR_UP] = SOURCE_UP,
                                               [VENDOR_ABSENT] = SOURCE_ABSENT,
                                               [VENDOR_DOWN] = SOURCE_DOWN};

    nvml->state = states[vendor_state(system->vendor)];
    text_copy(nvml->detail, sizeof(nvml->detail), vendor_detail(system->vendor));
    if (!system->uvm.driver.major) {
        *uvm = (struct source){SOURCE_ABSENT, "the nvidia_uvm module is not loaded"};
    } else if (!system->sources.devices.uvm_followed) {
        *uvm = (struct source){SOURCE_DOWN, "no probe could be attached to the driver"};
    } else {
        uvm->state = SOURCE_UP;
        text_format(uvm->detail, sizeof(uvm->detail), "driver %s, through %s",
                    system->uvm.driver.map_status_offset ? system->uvm.version
                                                         : "of unknown layout",
                    probes_status(system->probes).uvm_hook);
    }
}

static void describe(struct sources *sources, struct snapshot *snapshot)
{
    const struct system *system = SYSTEM(sources);

    snapshot->sources[SOURCE_BPF] = system->bpf;
    describe_devices(system, &snapshot->sources[SOURCE_UVM], &snapshot->sources[SOURCE_NVML]);
    snapshot->lost_devices = vendor_has_lost_access(system->vendor);
    snapshot->dropped[DROP_QUEUE_FULL] += system->inspector.dropped;
    if (!system->probes)
        return;

    struct probes_status status = probes_status(system->probes);

    snapshot->dropped[DROP_PROCESS_MAP_FULL] += status.processes_dropped;
    snapshot->dropped[DROP_EVENT_RING_FULL] += status.events_dropped;
    snapshot->dropped[DROP_PROBE_MISSED] += status.runs_missed;
    if (system->options.root_pid)
        snapshot->tree_counters = probes_totals(system->probes);
    if (snapshot->sources[SOURCE_UVM].state == SOURCE_DOWN)
        snapshot->tree_counters.of[COUNTER_UVM_IOCTLS] = NAN;
}

static void free_system(struct sources *sources)
{
    probes_free(SYSTEM(sources)->probes);
    vendor_free(SYSTEM(sources)->vendor);
    pool_client_free(SYSTEM(sources)->pools);
    inspector_stop(&SYSTEM(sources)->inspector);
    proc_lister_clear(&SYSTEM(sources)->lister);
    kept_files_clear(&SYSTEM(sources)->files);
    sluids_clear(&SYSTEM(sources)->sluids);
    free(sources);
}

static void start_probes(struct system *system)
{
    const struct probes_options options = {system->options.root_pid, system->options.max_processes,
                                           &system->sources.listener};
    struct source *bpf = &system->bpf;

    system->probes = probes_new(&options, bpf->detail, sizeof(bpf->detail));
    bpf->state = system->probes ? SOURCE_UP : SOURCE_DOWN;
    system->sources.lists_beyond_tree = options.root_pid && !system->probes;
    system->sources.lists_gauges = system->sources.lists_changes = system->probes;
    system->sources.read_statm = system->probes ? read_statm : NULL;
    if (system->probes) {
        struct probes_status status = probes_status(system->probes);

        text_format(bpf->detail, sizeof(bpf->detail),
                    "mapping calls: %s; faults: %s; OOM kills: %s", status.mapping_hook,
                    status.fault_hook ?: "none", status.oom_hook ?: "none");
    }
}

struct sources *system_sources_new(const struct monitor_options *options)
{
    struct system *system = proc_is_ours() ? calloc(1, sizeof(*system)) : NULL;
    struct proc_stat root = {0};

    if (system)
        system->vendor = vendor_new("nvml-helper", fmax(options->interval_seconds, 1));
    if (system && options->pools)
        system->pools = pool_client_new(options->pools == POOLS_TOTALS_AND_OOMS);
    if (!system || !system->vendor || (options->pools && !system->pools) ||
        !inspector_start(&system->inspector)) {
        log_error(proc_is_ours() ? "out of memory" : PROC_NOT_OURS);
        if (system)
            free_system(&system->sources);
        return NULL;
    }
    if (options->root_pid)
        proc_read_stat(options->root_pid, &root);
    system->options = *options;
    system->sluids.proc_folder = "/proc";
    system->lister.read = proc_read_process;
    system->sources = (struct sources){
        .sees_whole_node = proc_in_host_namespace(),
        .root_start_ticks = root.start_ticks,
        .boot_seconds = clock_boot_seconds,
        .wall_seconds = clock_wall_seconds,
        .wait = wait_for_events,
        .refresh = refresh,
        .list_processes = list_processes,
        .read_status = read_status,
        .read_session = getsid,
        .read_audit_session = proc_read_audit_session,
        .account_refuses_login = account_refuses_login,
        .inspect = inspect,
        .read_pool = read_pool,
        .take_gpu_ooms = take_gpu_ooms,
        .read_membership = read_membership,
        .recall_membership = recall_membership,
        .read_cgroup_memory = read_cgroup_memory,
        .cgroup_holds_only = holds_only,
        .read_cgroup_limits = read_cgroup_limits,
        .describe = describe,
        .free = free_system,
    };
    cgroup_find_mount(&system->cgroups, "memory");
    cgroup_find_mount(&system->pids_cgroups, "pids");
    ask_vendor(system);
    start_probes(system);
    follow_uvm_driver(system);
    return &system->sources;
}
