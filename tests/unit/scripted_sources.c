/* What a monitor reads from the scripted node. */
#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "base/text.h"
#include "scripted_world.h"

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

/* The pool takes memory from the driver in stairs. */
static double reserved_mib(const struct scripted_pool *pool)
{
    return 20 * ceil(fmax(pool->reserved.now, pool->allocated.now + pool->swing) / 20);
}

/* send_gpu_oom() tells the listener at once. */
static void take_gpu_ooms(struct sources *sources, double wait_seconds)
{
    (void)sources, (void)wait_seconds;
}

static const struct pool_reading *read_pool(struct sources *sources,
                                            const struct process_reading *reading, bool uses_gpu)
{
    struct scripted_process *process = with_pid(reading->id.pid);

    (void)sources, (void)uses_gpu;
    process->pool_reads++;
    world.pool = (struct pool_reading){.state = process->pool_state, .sees_ooms = true};
    for (int gpu = 0; gpu < GPU_COUNT; gpu++) {
        const struct scripted_pool *pool = &process->pool[gpu];
        double reserved = reserved_mib(pool);
        double allocated = pool->allocated.now + pool->swing * erand48(world.random_state);
        double spare = reserved - pool->allocated.now - pool->swing;

        if (reserved <= 0 || process->pool_state)
            continue;

        struct pool_device *device = &world.pool.devices[world.pool.count++];

        world.pool.state = POOL_READ;
        *device = (struct pool_device){
            .index = GPU_COUNT - 1 - gpu,
            .totals = {rint(allocated * MIB), reserved * MIB, pool->is_releasable ? spare * MIB : 0,
                       fmax(pool->allocated.now + pool->swing, pool->old_peak) * MIB}};
        if (pool->is_late)
            device->totals = POOL_TOTALS_UNKNOWN;
        if (!process->pool_lacks_uuids)
            text_copy(device->uuid, DEVICE_SIZE, gpu ? GPU_1 : GPU_0);
    }
    return &world.pool;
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
    if (node.second_gpu_is_instance)
        text_copy(report->devices[1].uuid, DEVICE_SIZE, MIG_1);
    FOR_EACH_LIVE(process) {
        for (uint32_t gpu = 0; gpu < GPU_COUNT; gpu++) {
            double bytes = (process->gpu[gpu].now + reserved_mib(&process->pool[gpu])) * MIB;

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
    FOR_EACH_LIVE(process)
        sources->node.swap_used_bytes += process->unlisted.swap_bytes;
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
        .owner_uid = node.has_probes ? process->uid : 0,
        .threads = 1 + (unsigned int)process->threads.now,
        .forked = process->forked,
        .has_terminal = process->has_terminal,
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

static int list_processes(struct sources *sources, process_visitor *visit, exit_visitor *visit_exit,
                          void *context)
{
    (void)visit_exit;
    if (node.listing_error)
        return node.listing_error;
    FOR_EACH_LIVE(process) {
        struct process_reading reading = reading_of(process);

        if (sources->lists_beyond_tree || is_in_tree(process))
            visit(context, &reading);
    }
    return 0;
}

static int read_status(struct sources *sources, pid_t tid, struct proc_status *status)
{
    struct scripted_process *process = with_pid(tid);

    (void)sources;
    if (!process)
        return -ESRCH;
    process->status_reads++;
    *status = (struct proc_status){.memory = rss_of(process), .tgid = tid, .uid = process->uid};
    status->memory.shmem_bytes += process->unlisted.shmem_bytes;
    status->memory.swap_bytes += process->unlisted.swap_bytes;
    return 0;
}

static int read_statm(struct sources *sources, pid_t pid, struct proc_statm *statm)
{
    struct scripted_process *process = with_pid(pid);

    (void)sources;
    if (!process)
        return -ESRCH;
    process->statm_reads++;
    *statm = (struct proc_statm){rss_of(process).anon_bytes,
                                 rss_of(process).shmem_bytes + process->unlisted.shmem_bytes};
    return 0;
}

static pid_t read_session(pid_t pid)
{
    const struct scripted_process *process = with_pid(pid);

    while (process && !process->leads_session)
        process = process->parent;
    return process ? process->pid : 1;
}

static unsigned int read_audit_session(pid_t pid)
{
    const struct scripted_process *process = with_pid(pid);

    return process ? process->audit_session : 0;
}

static bool account_refuses_login(uid_t uid)
{
    return uid == SERVICE_UID;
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
    if (inspection->asks_owner)
        text_copy(inspection->description.user, NAME_SIZE, "trainer");
    if (inspection->dev_shm_pid > 1 && !with_pid(inspection->dev_shm_pid))
        inspection->dev_shm = UNKNOWN_GAUGE;
    else if (inspection->dev_shm_pid)
        inspection->dev_shm = (struct gauge){node.dev_shm_closed ? NAN : dev_shm_used_mib() * MIB,
                                             node.dev_shm_mib * MIB};
    for (size_t i = 0; inspection->asks_shm_signs && i < inspection->member_count; i++) {
        const struct scripted_process *member = with_pid(inspection->members[i]);

        inspection->shm_signs.mapped_bytes += member->shmem.now * MIB;
        inspection->shm_signs.written_bytes +=
            member->io_unreadable ? NAN : member->written.now * MIB;
        inspection->shm_signs.faulted_bytes += member->faulted.now * MIB;
    }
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
        text_format(text, sizeof(text), "%s%s\n",
                    process->is_on_v1 ? "2:memory:/\n1:name=systemd:" : "0::", process->cgroup);
    cgroup_parse_membership(text, "", out);
    return *text ? 0 : -ESRCH;
}

static int recall_membership(struct sources *sources, const char *path,
                             struct cgroup_membership *out)
{
    (void)sources;
    return cgroup_recall_membership(&(struct cgroup_mount){0}, path, out);
}

static int read_cgroup_memory(struct sources *sources, const char *path, struct host_memory *out)
{
    (void)sources;
    *out = charged(path);
    return 0;
}

static bool holds_only(struct sources *sources, const char *path, pid_test *is_known,
                       const void *context)
{
    (void)sources;
    FOR_EACH_LIVE(process)
        if (strcmp(process->cgroup, path) == 0 && !is_known(context, process->pid))
            return false;
    return true;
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

struct sources *new_scripted_sources(void)
{
    const struct scripted_process *root = with_pid(node.options.root_pid);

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
        .read_statm = node.has_probes ? read_statm : NULL,
        .read_session = read_session,
        .read_audit_session = read_audit_session,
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
        .free = free_sources,
    };
    return &world.sources;
}
