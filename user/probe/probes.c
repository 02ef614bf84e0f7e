#include "probe/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "probe/hooks.h"
#include "probe/roll.h"
#include "probe/support.h"

#define NANOSECONDS_PER_TICK 10000000
#define BYTES_PER_READ       (32 * 1024) /* All that the kernel gives at once */
#define FULL_LISTING_PERIOD  720         /* In case a reading was lost, as for lack of memory */

_Static_assert((int)PROBE_COUNTERS == (int)COUNTER_COUNT &&
                   (int)PROBE_PAGE_FAULTS == (int)COUNTER_PAGE_FAULTS,
               "the counters are copied by position");
_Static_assert(sizeof(struct probe_cpu) % 64 == 0, "CPUs must not share a cache line");

/* Faults that still sit with a CPU. */
struct pending_faults {
    __u32 pid;
    __u64 start_ns;
    __s64 faults;
    __s64 copy_faults;
};

struct probes {
    const struct event_listener *listener;
    struct hooks hooks;
    struct ring_buffer *ring;
    size_t drain_budget; /* libbpf would go on for as long as events keep coming */
    const volatile struct probe_cpu *cpus;
    size_t cpu_count;
    struct pending_faults *pending; /* In order of PID */
    size_t pending_count;
    struct roll roll;
    uint64_t listings;
    double max_mappings; /* At the last of them */
    char buffer[BYTES_PER_READ + sizeof(struct probe_record)];
};

static struct process_id process_id_from(__u32 pid, __u64 start_ns, __u64 exec_id)
{
    return (struct process_id){(pid_t)pid, start_ns / NANOSECONDS_PER_TICK, exec_id};
}

static void dispatch_kill(const struct event_listener *listener, const struct process_id *id,
                          const struct probe_kill *event)
{
    struct oom_kill kill = {.id = *id, .parent_pid = (pid_t)event->parent_pid, .uid = event->uid};
    const char *names = event->cgroup_names;

    text_copy(kill.comm, sizeof(kill.comm), event->comm);
    for (size_t end = event->cgroup_bytes < sizeof(kill.cgroup) ? event->cgroup_bytes : 0; end;) {
        const char *gap = memrchr(names, 0, end - 1);

        end = gap ? (size_t)(gap + 1 - names) : 0;
        text_append(kill.cgroup, sizeof(kill.cgroup), "/%s", names + end);
    }
    listener->on_oom_kill(listener->context, &kill);
}

static int dispatch_event(void *context, void *data, size_t size)
{
    struct probes *probes = context;
    const struct event_listener *listener = probes->listener;
    const struct probe_header *header = data;
    struct process_id id = process_id_from(header->pid, header->start_ns, header->exec_id);

    (void)size;
    if (header->type == PROBE_EVENT_UVM)
        listener->on_uvm_event(listener->context, &id, &((const struct probe_event *)data)->uvm);
    else
        dispatch_kill(listener, &id, data);
    return --probes->drain_budget ? 0 : -EAGAIN;
}

static int open_maps(struct probes *probes)
{
    struct monitor_bpf *bpf = probes->hooks.bpf;

    probes->cpu_count = bpf_map__max_entries(bpf->maps.cpus);

    void *cpus = mmap(NULL, probes->cpu_count * sizeof(struct probe_cpu), PROT_READ, MAP_SHARED,
                      bpf_map__fd(bpf->maps.cpus), 0);

    if (cpus == MAP_FAILED)
        return -errno;
    probes->cpus = cpus;
    probes->pending = calloc(probes->cpu_count, sizeof(*probes->pending));
    if (!probes->pending)
        return -ENOMEM;
    probes->ring = ring_buffer__new(bpf_map__fd(bpf->maps.events), dispatch_event, probes, NULL);
    return probes->ring ? 0 : -errno;
}

static void forget_digests(struct probes *probes)
{
    probes->hooks.bpf->bss->digest_seed += 1 + (__u64)(clock_boot_seconds() * 1e9);
}

DEFINE_ORDER(by_pid, struct pending_faults, ORDER(a->pid, b->pid))

/* Called after the entries were read, so that faults on the move are not counted twice. */
static void collect_pending_faults(struct probes *probes)
{
    probes->pending_count = 0;
    for (size_t i = 0; i < probes->cpu_count; i++) {
        const volatile struct probe_cpu *cpu = &probes->cpus[i];
        struct pending_faults pending = {.pid = cpu->pid, .start_ns = cpu->start_ns};

        pending.faults = cpu->totals[PROBE_PAGE_FAULTS];
        pending.copy_faults = cpu->totals[PROBE_COPY_FAULTS];
        pending.faults -= cpu->faults_moved;
        pending.copy_faults -= cpu->copy_faults_moved;
        if (pending.pid && pending.pid == cpu->pid && pending.faults > 0)
            probes->pending[probes->pending_count++] = pending;
    }
    qsort(probes->pending, probes->pending_count, sizeof(*probes->pending), by_pid);
}

static void add_pending_faults(const struct probes *probes, struct probe_record *record)
{
    const struct pending_faults *found = probes->pending, *end = found + probes->pending_count;

    found += FIRST_WHERE(item, probes->pending, probes->pending_count, item->pid >= record->pid);
    for (; found < end && found->pid == record->pid; found++) {
        if (found->start_ns == record->start_ns) {
            record->counters[PROBE_PAGE_FAULTS] += found->faults;
            record->counters[PROBE_COPY_FAULTS] += found->copy_faults;
        }
    }
}

static void mark_unknown_counters(const struct probes *probes, struct counters *counters)
{
    if (!probes->hooks.fault)
        counters->of[COUNTER_PAGE_FAULTS] = NAN;
    if (!probes->hooks.bpf->links.on_page_fault)
        counters->of[COUNTER_COPY_FAULTS] = NAN;
}

static double limit_from(__u64 rlimit)
{
    return rlimit == UINT64_MAX ? INFINITY : (double)rlimit;
}

static struct process_reading reading_from(const struct probe_record *record, double page_bytes,
                                           double max_mappings)
{
    const struct probe_gauges *gauges = &record->gauges;
    const __s64 *pages = record->rss_pages;
    struct process_reading reading = {
        .id = process_id_from(record->pid, record->start_ns, record->exec_id),
        .parent_pid = (pid_t)record->parent_pid,
        .tid = (pid_t)record->tid,
        .host_pid = (pid_t)record->host_pid,
        .owner_uid = record->owner_uid,
        .threads = record->threads,
        .uvm_events_lost = record->uvm_events_lost,
        .forked = record->forked,
        .has_terminal = record->has_terminal,
        .memory.anon_bytes = (double)MAX(pages[PROBE_RSS_ANON], 0) * page_bytes,
        .memory.shmem_bytes = (double)MAX(pages[PROBE_RSS_SHMEM], 0) * page_bytes,
        .memory.file_bytes = (double)MAX(pages[PROBE_RSS_FILE], 0) * page_bytes,
        .memory.swap_bytes = (double)MAX(pages[PROBE_RSS_SWAP], 0) * page_bytes,
        .memory.hugetlb_bytes = (double)record->hugetlb_pages * page_bytes,
        .inherited_bytes =
            record->inherited_pages < 0 ? NAN : (double)record->inherited_pages * page_bytes,
        .gauges[GAUGE_DESCRIPTORS] = {gauges->descriptors, limit_from(gauges->max_descriptors)},
        .gauges[GAUGE_MAPPINGS] = {gauges->mappings, max_mappings},
        .gauges[GAUGE_ADDRESS_SPACE] = {(double)gauges->address_space_pages * page_bytes,
                                        limit_from(gauges->max_address_space_bytes)},
        .gauges[GAUGE_DATA] = {(double)gauges->data_pages * page_bytes,
                               limit_from(gauges->max_data_bytes)},
    };

    memcpy(reading.comm, record->comm, sizeof(reading.comm) - 1);
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        reading.counters.of[i] = record->counted ? (double)record->counters[i] : NAN;
    return reading;
}

/* Takes the whole items at the start of the buffer. Returns their size, or a negative errno. */
static ssize_t take_items(struct probes *probes, size_t size, process_visitor *visit, void *context)
{
    double page_bytes = getpagesize();
    struct probe_record record;
    size_t used = 0;

    collect_pending_faults(probes);
    while (size - used >= sizeof(record.pid)) {
        memcpy(&record.pid, probes->buffer + used, sizeof(record.pid));
        if (!(record.pid & PROBE_UNCHANGED) && size - used < sizeof(record))
            break;
        if (!roll_add(&probes->roll, (pid_t)(record.pid & ~PROBE_UNCHANGED)))
            return -ENOMEM;
        if (record.pid & PROBE_UNCHANGED) {
            used += sizeof(record.pid);
            continue;
        }
        memcpy(&record, probes->buffer + used, sizeof(record));
        used += sizeof(record);
        add_pending_faults(probes, &record);

        struct process_reading reading = reading_from(&record, page_bytes, probes->max_mappings);

        mark_unknown_counters(probes, &reading.counters);
        visit(context, &reading);
    }
    return (ssize_t)used;
}

/* With no visitor, what is read is thrown away. */
static int read_listing(struct probes *probes, process_visitor *visit, void *context)
{
    int fd = bpf_iter_create(bpf_link__fd(probes->hooks.bpf->links.list_processes));
    int err = MIN(fd, 0);
    size_t held = 0;

    for (ssize_t got; !err && (got = read(fd, probes->buffer + held, BYTES_PER_READ)) != 0;) {
        /* EAGAIN: the kernel has walked many tasks with nothing to say, and takes a breath. */
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            err = -errno;
        if (got < 0 || !visit)
            continue;
        held += (size_t)got;

        ssize_t used = take_items(probes, held, visit, context);

        if (used < 0) {
            err = (int)used;
        } else {
            held -= (size_t)used;
            memmove(probes->buffer, probes->buffer + used, held);
        }
    }
    if (fd >= 0)
        close(fd);
    if (err || !visit)
        forget_digests(probes);
    return err;
}

struct probes *probes_new(const struct probes_options *options, char *problem, size_t size)
{
    struct probes *probes = calloc(1, sizeof(*probes));
    int err = -ENOMEM;

    bpf_support_init();
    if (probes) {
        probes->listener = options->listener;
        err = hooks_attach(&probes->hooks, options->root_pid, options->max_processes);
    }
    if (!err)
        err = open_maps(probes);
    /* Listing adopts older processes. A child with a lower PID than its parent needs two passes. */
    for (int pass = 0; !err && pass < 2; pass++)
        err = read_listing(probes, NULL, NULL);
    malloc_trim(0); /* Loading parsed several megabytes of kernel types */
    if (!err)
        return probes;
    bpf_support_explain_failure(problem, size, err);
    probes_free(probes);
    return NULL;
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    ring_buffer__free(probes->ring);
    if (probes->cpus)
        munmap((void *)probes->cpus, probes->cpu_count * sizeof(struct probe_cpu));
    hooks_detach(&probes->hooks);
    roll_clear(&probes->roll);
    free(probes->pending);
    free(probes);
}

int probes_list(struct probes *probes, double max_mappings, process_visitor *visit,
                exit_visitor *visit_exit, void *context)
{
    if (++probes->listings % FULL_LISTING_PERIOD == 0 ||
        values_differ(max_mappings, probes->max_mappings))
        forget_digests(probes);
    probes->max_mappings = max_mappings;

    int err = read_listing(probes, visit, context);

    if (err)
        roll_abandon(&probes->roll);
    else
        roll_finish(&probes->roll, visit_exit, context);
    return err;
}

struct counters probes_totals(const struct probes *probes)
{
    struct counters totals = {0};

    for (size_t cpu = 0; cpu < probes->cpu_count; cpu++)
        for (size_t i = 0; i < COUNTER_COUNT; i++)
            totals.of[i] += (double)probes->cpus[cpu].totals[i];
    mark_unknown_counters(probes, &totals);
    return totals;
}

int probes_event_fd(const struct probes *probes)
{
    return bpf_map__fd(probes->hooks.bpf->maps.events);
}

void probes_drain(struct probes *probes)
{
    probes->drain_budget = PROBE_RING_BYTES / sizeof(struct probe_event);
    ring_buffer__consume(probes->ring);
}

void probes_follow_uvm(struct probes *probes, const struct uvm_driver *driver)
{
    hooks_detach_uvm(&probes->hooks);
    probes->hooks.bpf->bss->uvm_driver = *driver;
    if (driver->major)
        hooks_attach_uvm(&probes->hooks);
}

static double count_missed_runs(const struct monitor_bpf *bpf)
{
    struct bpf_program *program;
    double missed = 0;

    bpf_object__for_each_program(program, bpf->obj) {
        struct bpf_prog_info info = {0};
        __u32 size = sizeof(info);

        if (bpf_program__autoload(program) &&
            !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
            missed += (double)info.recursion_misses;
    }
    return missed;
}

struct probes_status probes_status(const struct probes *probes)
{
    const struct monitor_bpf *bpf = probes->hooks.bpf;

    return (struct probes_status){
        .mapping_hook = probes->hooks.mapping,
        .fault_hook = probes->hooks.fault,
        .oom_hook = probes->hooks.oom,
        .uvm_hook = probes->hooks.uvm,
        .processes_dropped = (double)bpf->bss->processes_dropped,
        .events_dropped = (double)bpf->bss->events_dropped,
        .runs_missed = count_missed_runs(bpf),
    };
}
