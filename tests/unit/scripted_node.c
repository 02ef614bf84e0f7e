#include "scripted_node.h"

#include <errno.h>
#include <math.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_PROCESSES 1024
#define MAX_CGROUPS   16
#define SESSION       "/user.slice/user-1000.slice/session-1.scope"

struct scripted_node node;

/* What no test needs to see. */
static struct {
    struct sources sources;
    struct monitor *monitor;
    struct scripted_process processes[MAX_PROCESSES];
    size_t process_count;
    struct scripted_cgroup cgroups[MAX_CGROUPS];
    size_t cgroup_count;
    struct device_report report;
    sem_t blocked;
} world;

#define FOR_EACH_LIVE(process)                                                                     \
    for (struct scripted_process * (process) = world.processes;                                    \
         (process) < world.processes + world.process_count; (process)++)                           \
        if ((process)->alive)

static struct scripted_process *with_pid(pid_t pid)
{
    FOR_EACH_LIVE(process)
        if (process->pid == pid)
            return process;
    return NULL;
}

struct scripted_process *start_process(struct scripted_process process)
{
    assert_true(world.process_count < MAX_PROCESSES);
    process.pid = process.pid ?: 1000 + (pid_t)world.process_count;
    process.comm = process.comm ?: "python3";
    process.cgroup = process.cgroup ?: process.parent ? process.parent->cgroup : SESSION;
    process.id = (struct process_id){process.pid, (uint64_t)(node.seconds * 100), 1};
    process.alive = true;
    process.inherited_mib = process.forked && process.parent ? process.parent->anon.now : 0;
    process.anon.now += process.inherited_mib;
    world.processes[world.process_count] = process;
    return &world.processes[world.process_count++];
}

struct scripted_cgroup *add_cgroup(struct scripted_cgroup cgroup)
{
    assert_true(world.cgroup_count < MAX_CGROUPS);
    world.cgroups[world.cgroup_count] = cgroup;
    return &world.cgroups[world.cgroup_count++];
}

void exit_process(struct scripted_process *process)
{
    process->alive = false;
}

void exec_process(struct scripted_process *process, double anon_mib)
{
    process->id.exec_id++;
    process->anon = (struct amount){.now = anon_mib};
}

static pid_t parent_pid(const struct scripted_process *process)
{
    return process->parent && process->parent->alive ? process->parent->pid : 1;
}

void oom_kill(struct scripted_process *process)
{
    struct oom_kill kill = {.id = process->id, .parent_pid = parent_pid(process)};

    text_copy(kill.comm, sizeof(kill.comm), process->comm);
    world.sources.listener.on_oom_kill(world.sources.listener.context, &kill);
    exit_process(process);
}

void send_uvm_event(const struct scripted_process *process, struct uvm_event event)
{
    world.sources.listener.on_uvm_event(world.sources.listener.context, &process->id, &event);
}

void reload_uvm_driver(void)
{
    world.sources.listener.on_uvm_driver_change(world.sources.listener.context);
}

static double shared_mib(const struct scripted_process *process)
{
    return fmax(process->inherited_mib - process->copied.now - process->copied_unseen, 0);
}

static bool is_below(const char *path, const char *ancestor)
{
    return text_starts_with(path, ancestor) && strchr("/", path[strlen(ancestor)]);
}

/* What is charged to a cgroup and those below it; with "" the whole node's. */
static struct host_memory charged(const char *path)
{
    struct host_memory memory = {0};

    FOR_EACH_LIVE(process) {
        if (is_below(process->cgroup, path)) {
            memory.anon_bytes += (process->anon.now - shared_mib(process)) * MIB;
            memory.shmem_bytes += process->shmem.now * MIB;
        }
    }
    for (size_t i = 0; i < world.cgroup_count; i++) {
        if (is_below(world.cgroups[i].path, path)) {
            memory.shmem_bytes += world.cgroups[i].files.now * MIB;
            memory.kernel_bytes += world.cgroups[i].kernel.now * MIB;
        }
    }
    return memory;
}

static double room_bytes(const struct scripted_cgroup *cgroup)
{
    struct host_memory used = charged(cgroup->path);

    return cgroup->limit_mib > 0 ? cgroup->limit_mib * MIB - charged_bytes(&used) : INFINITY;
}

static void enforce_limit(const struct scripted_cgroup *cgroup)
{
    struct scripted_process *largest = NULL;

    if (room_bytes(cgroup) >= 0)
        return;
    FOR_EACH_LIVE(process)
        if (is_below(process->cgroup, cgroup->path) &&
            (!largest || process->anon.now > largest->anon.now))
            largest = process;
    if (largest)
        oom_kill(largest);
}

static void change(struct amount *amount, double seconds)
{
    amount->now = fmax(amount->now + amount->per_hour * seconds / HOUR, 0);
}

void pass_time(double seconds)
{
    node.seconds += seconds;
    change(&node.slab, seconds);
    change(&node.files, seconds);
    FOR_EACH_LIVE(process) {
        struct amount *amounts[] = {&process->anon,    &process->shmem,       &process->copied,
                                    &process->threads, &process->descriptors, &process->gpu[0],
                                    &process->gpu[1],  &process->reserved,    &process->mappings};

        for (size_t i = 0; i < ARRAY_SIZE(amounts); i++)
            change(amounts[i], seconds);
    }
    for (size_t i = 0; i < world.cgroup_count; i++) {
        change(&world.cgroups[i].files, seconds);
        change(&world.cgroups[i].kernel, seconds);
        change(&world.cgroups[i].zombies, seconds);
        enforce_limit(&world.cgroups[i]);
    }
}

static double boot_seconds(void)
{
    return node.seconds;
}

static double wall_seconds(void)
{
    return WALL_AT_BOOT + node.seconds;
}

static bool wait_for_events(struct sources *sources, double seconds, struct pollfd *fds,
                            size_t count)
{
    (void)sources, (void)fds, (void)count;
    if (seconds > 0)
        pass_time(seconds);
    return false;
}

static int by_pid(const void *left, const void *right)
{
    return ((const struct report_entry *)left)->pid - ((const struct report_entry *)right)->pid;
}

static const struct device_report *report_gpus(void)
{
    struct device_report *report = &world.report;

    report->entry_count = 0;
    report->device_count = GPU_COUNT;
    report->devices[0] =
        (struct report_device){GPU_0, 0, GPU_MIB * MIB, false, node.gpus_use_host_memory};
    report->devices[1] =
        (struct report_device){GPU_1, 0, GPU_MIB * MIB, false, node.gpus_use_host_memory};
    FOR_EACH_LIVE(process) {
        for (uint32_t gpu = 0; gpu < GPU_COUNT; gpu++) {
            double bytes = process->gpu[gpu].now * MIB;

            report->devices[gpu].used_bytes += bytes;
            if (bytes > 0)
                report->entries[report->entry_count++] =
                    (struct report_entry){process->pid, gpu, bytes};
        }
    }
    qsort(report->entries, report->entry_count, sizeof(*report->entries), by_pid);
    return report;
}

static void refresh(struct sources *sources)
{
    struct host_memory used = charged("");

    used.shmem_bytes += node.files.now * MIB;
    FOR_EACH_LIVE(process)
        used.anon_bytes += node.gpus_use_host_memory ? process->gpu[0].now * MIB : 0;
    sources->node = (struct node_memory){
        .available_bytes = (node.total_mib - node.slab.now) * MIB - footprint_bytes(&used),
        .shmem_bytes = used.shmem_bytes,
        .unreclaimable_slab_bytes = node.slab.now * MIB,
    };
    sources->devices = (struct device_readings){
        .report = node.gpus_answer ? report_gpus() : NULL,
        .report_complete = node.gpus_answer,
        .uvm_followed = node.has_uvm,
        .uvm_layout_known = true,
    };
}

static struct host_memory rss_of(const struct scripted_process *process)
{
    return (struct host_memory){.anon_bytes = rint(process->anon.now * MIB),
                                .shmem_bytes = rint(process->shmem.now * MIB)};
}

static void read_gauges(const struct scripted_process *process, struct gauge gauges[PROCESS_GAUGES])
{
    double mapped_bytes = (process->anon.now + process->reserved.now) * MIB;

    gauges[GAUGE_DESCRIPTORS] =
        (struct gauge){floor(process->descriptors.now), node.descriptor_limit};
    gauges[GAUGE_MAPPINGS] = (struct gauge){floor(process->mappings.now), MAX_MAPPINGS};
    gauges[GAUGE_ADDRESS_SPACE] = (struct gauge){
        mapped_bytes, process->address_limit_mib > 0 ? process->address_limit_mib * MIB : INFINITY};
    gauges[GAUGE_DATA] = (struct gauge){
        mapped_bytes, process->data_limit_mib > 0 ? process->data_limit_mib * MIB : INFINITY};
}

static struct process_reading reading_of(const struct scripted_process *process)
{
    double pages_per_mib = (double)MIB / getpagesize();
    struct process_reading reading = {
        .id = process->id,
        .parent_pid = parent_pid(process),
        .tid = process->pid,
        .threads = 1 + (unsigned int)process->threads.now,
        .forked = process->forked,
        .memory = rss_of(process),
        .inherited_bytes = node.has_probes ? process->inherited_mib * MIB : NAN,
        .counters.of =
            {
                [COUNTER_PAGE_FAULTS] =
                    floor((process->anon.now + process->copied.now) * pages_per_mib),
                [COUNTER_COPY_FAULTS] = floor(process->copied.now * pages_per_mib),
            },
    };

    for (size_t i = 0; i < COUNTER_COUNT && !node.has_probes; i++)
        reading.counters.of[i] = NAN;
    if (node.has_probes)
        read_gauges(process, reading.gauges);
    text_copy(reading.comm, sizeof(reading.comm), process->comm);
    return reading;
}

static bool is_in_tree(const struct scripted_process *process)
{
    while (process && process->pid != node.options.root_pid)
        process = process->parent;
    return process || !node.options.root_pid;
}

static int list_processes(struct sources *sources, process_visitor *visit, void *context)
{
    if (node.listing_error)
        return node.listing_error;
    FOR_EACH_LIVE(process) {
        struct process_reading reading = reading_of(process);

        if (sources->lists_beyond_tree || is_in_tree(process))
            visit(context, &reading);
    }
    return 0;
}

static int read_status(pid_t tid, struct proc_status *status)
{
    struct scripted_process *process = with_pid(tid);

    if (!process)
        return -ESRCH;
    process->status_reads++;
    *status = (struct proc_status){.memory = rss_of(process), .tgid = tid};
    return 0;
}

static pid_t read_session(pid_t pid)
{
    const struct scripted_process *process = with_pid(pid);

    return process && process->leads_session ? pid : 1;
}

static double dev_shm_used_mib(void)
{
    double mib = charged("").shmem_bytes / MIB + node.files.now;

    FOR_EACH_LIVE(process)
        mib -= process->in_memfd ? process->shmem.now : 0;
    return mib;
}

static void answer(struct inspection *inspection)
{
    const struct scripted_process *named = with_pid(inspection->describe_pid);

    if (named && named->blocks_inspection && sem_post(&world.blocked) == 0)
        pause();
    if (named) {
        text_copy(inspection->description.name, NAME_SIZE, named->script ?: named->comm);
        text_copy(inspection->description.user, NAME_SIZE, "trainer");
    }
    if (inspection->dev_shm_pid)
        inspection->dev_shm = (struct gauge){node.dev_shm_closed ? NAN : dev_shm_used_mib() * MIB,
                                             node.dev_shm_mib * MIB};
    for (size_t i = 0; inspection->asks_gauges && i < inspection->member_count; i++) {
        struct gauge gauges[PROCESS_GAUGES];

        read_gauges(with_pid(inspection->members[i]), gauges);
        fullest_gauges_add(&inspection->gauges, inspection->members[i], gauges);
    }
    for (size_t i = 0; inspection->asks_sharing && i < inspection->member_count; i++) {
        struct scripted_process *sharer = with_pid(inspection->members[i]);
        double seconds = 0.007 * sharer->anon.now / 1024; /* What smaps_rollup takes */

        sharer->sharing_reads++;
        inspection->sharing.overlap_bytes += shared_mib(sharer) * MIB;
        inspection->sharing.shmem_bytes += sharer->shmem.now * MIB;
        inspection->cpu_seconds += seconds;
        inspection->longest_seconds = fmax(inspection->longest_seconds, seconds);
    }
}

static struct inspection *inspect(struct sources *sources, struct inspection *inspection)
{
    (void)sources;
    if (node.inspector.worker)
        return inspector_submit(&node.inspector, inspection, answer);
    inspection->begun = true;
    answer(inspection);
    inspection_release(inspection);
    return inspection;
}

void use_inspector_thread(void)
{
    assert_int_equal(sem_init(&world.blocked, 0, 0), 0);
    assert_true(inspector_start(&node.inspector));
}

void await_blocked_inspection(void)
{
    assert_int_equal(sem_wait(&world.blocked), 0);
}

static int read_membership(struct sources *sources, pid_t pid, struct cgroup_membership *out)
{
    const struct scripted_process *process = with_pid(pid);
    char text[CGROUP_PATH_SIZE] = "";

    (void)sources;
    if (process && !process->cgroup_unreadable)
        text_format(text, sizeof(text), "0::%s\n", process->cgroup);
    cgroup_parse_membership(text, "", out);
    return *text ? 0 : -ESRCH;
}

static int read_cgroup_memory(struct sources *sources, const char *path, struct host_memory *out)
{
    (void)sources;
    *out = charged(path);
    return 0;
}

static double tasks_in(const char *path)
{
    double tasks = 0;

    FOR_EACH_LIVE(process)
        if (is_below(process->cgroup, path))
            tasks += 1 + floor(process->threads.now);
    return tasks;
}

static struct cgroup_limits read_cgroup_limits(struct sources *sources,
                                               const struct cgroup_membership *membership)
{
    struct cgroup_limits limits = {NO_LIMIT, false, UNLIMITED_GAUGE};

    (void)sources;
    node.limit_reads++;
    for (const struct scripted_cgroup *at = world.cgroups; at < world.cgroups + world.cgroup_count;
         at++) {
        if (!is_below(membership->process_path, at->path))
            continue;
        limits.memory_unknown |= at->unreadable;
        if (at->limit_mib > 0 && !at->unreadable)
            limits.memory = tighter_limit(
                limits.memory, (struct limit){LIMIT_CGROUP, at->limit_mib * MIB, room_bytes(at)});
        if (at->max_tasks > 0)
            limits.pids =
                (struct gauge){tasks_in(at->path) + floor(at->zombies.now), at->max_tasks};
    }
    return limits;
}

static void describe(struct sources *sources, struct snapshot *snapshot)
{
    (void)sources;
    snapshot->sources[SOURCE_BPF].state = node.has_probes ? SOURCE_UP : SOURCE_DOWN;
}

static void free_sources(struct sources *sources)
{
    *sources = (struct sources){0};
}

static void start_monitor(void)
{
    const struct scripted_process *root = with_pid(node.options.root_pid);
    struct inheritance inheritance = {0};

    world.sources = (struct sources){
        .sees_whole_node = true,
        .lists_beyond_tree = root && !node.has_probes,
        .lists_gauges = node.has_probes,
        .root_start_ticks = root ? root->id.start_ticks : 0,
        .boot_seconds = boot_seconds,
        .wall_seconds = wall_seconds,
        .wait = wait_for_events,
        .refresh = refresh,
        .list_processes = list_processes,
        .read_status = read_status,
        .read_session = read_session,
        .inspect = inspect,
        .read_membership = read_membership,
        .read_cgroup_memory = read_cgroup_memory,
        .read_cgroup_limits = read_cgroup_limits,
        .describe = describe,
        .free = free_sources,
    };
    for (const struct saved *item = node.saved; item; item = item->hh.next)
        saved_put(&inheritance.saved, item->key, item->boot_seconds, item->data, item->size);
    ARRAY_EACH(episode, &node.episodes)
        if (episode->outcome == OUTCOME_ONGOING)
            ARRAY_ADD(&inheritance.episodes, SIZE_MAX, *episode);
    world.monitor = monitor_new(&node.options, &world.sources, &inheritance);
    assert_non_null(world.monitor);
}

static void keep_episode(const struct episode_view *view)
{
    if (view->news)
        ARRAY_ADD(&node.news, SIZE_MAX, *view);
    ARRAY_EACH(kept, &node.episodes) {
        if (same_job(&kept->job, &view->episode.job) &&
            kept->detected_boot_seconds == view->episode.detected_boot_seconds) {
            *kept = view->episode;
            return;
        }
    }
    ARRAY_ADD(&node.episodes, SIZE_MAX, view->episode);
}

/* As the history does: new state replaces old, and stale state goes. */
static void keep_state(const struct snapshot *snapshot)
{
    struct saved *kept = NULL;

    if (!snapshot->saved && snapshot->saved_stale_boot_seconds <= 0)
        return;
    for (const struct saved *item = snapshot->saved; item; item = item->hh.next)
        saved_put(&kept, item->key, item->boot_seconds, item->data, item->size);
    for (const struct saved *item = node.saved; item; item = item->hh.next)
        if (item->boot_seconds >= snapshot->saved_stale_boot_seconds)
            saved_put(&kept, item->key, item->boot_seconds, item->data, item->size);
    saved_clear(&node.saved);
    node.saved = kept;
}

static void tick(void)
{
    snapshot_unref(node.snapshot);
    node.snapshot = monitor_tick(world.monitor);
    assert_non_null(node.snapshot);
    node.ticks++;
    ARRAY_EACH(view, &node.snapshot->episodes)
        keep_episode(view);
    keep_state(node.snapshot);
}

void play_ticks(size_t count)
{
    for (; count; count--) {
        if (world.monitor)
            assert_int_equal(monitor_wait(world.monitor, NULL, 0), 0);
        else
            start_monitor();
        tick();
    }
}

void play(double seconds)
{
    for (double end = node.seconds + seconds; node.seconds < end;)
        play_ticks(1);
}

void stop_monitor(bool cleanly)
{
    if (cleanly) {
        monitor_save_at_next_tick(world.monitor);
        tick();
    }
    monitor_free(world.monitor);
    world.monitor = NULL;
}

const struct process_view *find_process(const struct scripted_process *process)
{
    ARRAY_EACH(view, &node.snapshot->processes)
        if (same_process(&view->id, &process->id))
            return view;
    return NULL;
}

const struct job_view *find_job(const char *id)
{
    ARRAY_EACH(job, &node.snapshot->jobs)
        if (strcmp(job->key.id, id) == 0)
            return job;
    return NULL;
}

const struct job_view *job_of(const struct scripted_process *process)
{
    const struct process_view *view = find_process(process);
    const struct job_view *job = view ? find_job(view->job.id) : NULL;

    if (job)
        return job;
    fail_msg("pid %d or its job was not exported", process->pid);
    abort();
}

const struct verdict *verdict_of(const struct scripted_process *process)
{
    return &job_of(process)->memory.lead->verdict;
}

double job_mib(const struct scripted_process *process)
{
    return footprint_bytes(&job_of(process)->memory.usage.host) / MIB;
}

int node_set_up(void **state)
{
    (void)state;
    memset(&world, 0, sizeof(world));
    node = (struct scripted_node){
        .options = {.interval_seconds = 5,
                    .detector = detector_unattended_defaults,
                    .max_series = MONITOR_MAX_SERIES},
        .total_mib = 1024 * 1024,
        .dev_shm_mib = 512 * 1024,
        .descriptor_limit = 1024 * 1024,
        .slab.now = 500,
        .has_probes = true,
        .gpus_answer = true,
        .seconds = 1000,
    };
    return 0;
}

int node_tear_down(void **state)
{
    (void)state;
    stop_monitor(false);
    inspector_stop(&node.inspector);
    snapshot_unref(node.snapshot);
    saved_clear(&node.saved);
    free(node.news.items);
    free(node.episodes.items);
    return 0;
}
