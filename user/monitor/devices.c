#include "monitor/devices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "device/ledger.h"
#include "device/vendor.h"
#include "model/device_label.h"

#define MAX_LEDGERS      4096
#define MAX_LEDGER_BYTES (32 * MIB) /* All together */
#define EVENTS_PER_AUDIT 4096

struct account {
    UT_hash_handle hh;
    struct process_id id;
    struct ledger *ledger;
    unsigned int events_lost;
    size_t gpu_count;
    uint64_t seen_tick;
};

static void close_account(struct devices *devices, struct account *account)
{
    HASH_DEL(devices->accounts, account); // NOLINT(clang-analyzer-unix.Malloc)
    ledger_free(account->ledger);
    free(account);
}

void devices_clear(struct devices *devices)
{
    while (devices->accounts)
        close_account(devices, devices->accounts); // NOLINT(clang-analyzer-unix.Malloc)
}

static struct account *find_account(const struct devices *devices, pid_t pid)
{
    struct account *account = NULL;

    HASH_FIND(hh, devices->accounts, &pid, sizeof(pid), account);
    return account;
}

static struct account *account_for(struct devices *devices, const struct process_id *id)
{
    struct account *account = find_account(devices, id->pid);

    if (account && same_process(&account->id, id))
        return account;
    if (account)
        close_account(devices, account);
    if (HASH_COUNT(devices->accounts) >= MAX_LEDGERS || !(account = calloc(1, sizeof(*account))))
        return NULL;
    account->id = *id;
    account->seen_tick = devices->tick->number;
    account->ledger = ledger_new();
    if (!account->ledger) {
        free(account);
        return NULL;
    }
    HASH_ADD(hh, devices->accounts, id.pid, sizeof(pid_t), account);
    return account;
}

/* Any user can open the device, and must not be able to fill our memory through it. */
static void audit_ledgers(struct devices *devices)
{
    struct ledger *largest = NULL;
    size_t bytes = 0;

    for (struct account *account = devices->accounts; account; account = account->hh.next) {
        bytes += ledger_size(account->ledger);
        if (!largest || ledger_size(account->ledger) > ledger_size(largest))
            largest = account->ledger;
    }
    if (bytes > MAX_LEDGER_BYTES) {
        ledger_start_anew(largest);
        devices->dropped++;
    }
}

void devices_take_event(struct devices *devices, const struct process_id *id,
                        const struct uvm_event *event)
{
    struct account *account = account_for(devices, id);

    if (!account || ledger_apply(account->ledger, event))
        devices->dropped++;
    if (++devices->events % EVENTS_PER_AUDIT == 0)
        audit_ledgers(devices);
}

static const struct report_entry *entries_of(const struct devices *devices,
                                             const struct process_reading *process, size_t *count)
{
    pid_t pid = devices->readings->report_needs_host_pids ? process->host_pid : process->id.pid;

    return vendor_entries(devices->readings->report, pid, count);
}

static struct account *account_of(const struct devices *devices,
                                  const struct process_reading *process)
{
    struct account *account = find_account(devices, process->id.pid);

    return account && same_process(&account->id, &process->id) ? account : NULL;
}

static const char *label_of(const struct devices *devices, const char *device)
{
    for (size_t i = 0; i < MIN(devices->instances_seen, MAX_INSTANCES); i++)
        if (same_device(devices->instances[i], device))
            return devices->instances[i];
    return device;
}

void devices_note_report(struct devices *devices)
{
    const struct device_report *report = devices->readings->report;

    for (size_t i = 0; report && i < report->device_count; i++) {
        const char *uuid = report->devices[i].uuid;

        if (text_starts_with(uuid, "MIG-") && label_of(devices, uuid) == uuid)
            text_copy(devices->instances[devices->instances_seen++ % MAX_INSTANCES], DEVICE_SIZE,
                      uuid);
    }
}

static bool has_device(const struct pool_reading *pool, const char *uuid)
{
    for (size_t i = 0; i < pool->count; i++)
        if (same_device(pool->devices[i].uuid, uuid))
            return true;
    return false;
}

void devices_place_pool(const struct devices *devices, const struct process_reading *process,
                        struct pool_reading *pool)
{
    size_t count;
    const struct report_entry *entries = entries_of(devices, process, &count);

    for (struct pool_device *device = pool->devices; device < pool->devices + pool->count;
         device++) {
        const char *only = NULL;
        size_t fits = 0;

        for (size_t i = 0; i < count && !device->uuid[0]; i++) {
            const char *uuid = devices->readings->report->devices[entries[i].device].uuid;

            if (!(entries[i].bytes < device->totals.reserved_bytes) && !has_device(pool, uuid)) {
                only = uuid;
                fits++;
            }
        }
        /* A report that lacks one of its GPUs leaves a wrong one as the only one. */
        if (fits == 1 && count >= pool->count && devices->readings->report_complete &&
            !devices->readings->report->left_out_count)
            text_copy(device->uuid, DEVICE_SIZE, only);
        memmove(device->uuid, label_of(devices, device->uuid), DEVICE_SIZE);
    }
}

bool devices_note_process(struct devices *devices, const struct process_reading *process)
{
    struct account *account = account_of(devices, process);
    size_t count;

    if (!account && process->uvm_events_lost && devices->readings->uvm_followed &&
        !find_account(devices, process->id.pid))
        account = account_for(devices, &process->id);
    if (!account)
        return entries_of(devices, process, &count);
    account->seen_tick = devices->tick->number;
    if (account->events_lost != process->uvm_events_lost)
        ledger_start_anew(account->ledger);
    account->events_lost = process->uvm_events_lost;

    size_t gpu_count = ledger_totals(account->ledger)->gpu_count;

    devices->readings->has_new_gpu |= gpu_count > account->gpu_count;
    account->gpu_count = gpu_count;
    return true;
}

void devices_sweep(struct devices *devices)
{
    for (struct account *account = devices->accounts, *next; account; account = next) {
        next = account->hh.next;
        if (account->seen_tick + 1 < devices->tick->number)
            close_account(devices, account);
    }
}

void devices_begin_usage(const struct devices *devices, struct gpu_usage *usage)
{
    double no_uvm = devices->readings->uvm_followed ? 0 : NAN;

    usage->count = 0;
    usage->has_ledger = usage->has_pool = usage->missed_release = false;
    usage->report_incomplete = !devices->readings->report_complete;
    usage->totals = (struct usage){
        .device_bytes = usage->report_incomplete ? NAN : 0,
        .uvm_reserved_bytes = no_uvm,
        .uvm_mapped_bytes = no_uvm,
        .uvm_managed_bytes = no_uvm,
        .pool_allocated_bytes = NAN,
        .pool_reserved_bytes = NAN,
    };
}

static struct gpu_use *use_of(struct gpu_usage *usage, const char *device)
{
    for (size_t i = 0; i < usage->count; i++)
        if (strcmp(usage->gpus[i].device, device) == 0)
            return &usage->gpus[i];
    if (usage->count == MAX_GPUS_IN_USE)
        return NULL;

    struct gpu_use *use = &usage->gpus[usage->count++];

    *use = (struct gpu_use){.mapped_bytes = NAN, .device_used_bytes = NAN, .limit = NO_LIMIT};
    text_copy(use->device, sizeof(use->device), device);
    return use;
}

static struct limit limit_of(const struct report_device *device, const struct node_memory *node)
{
    /* A GPU's memory cannot be swapped, so only what is available counts. */
    struct limit limit = device->uses_host_memory
                             ? (struct limit){LIMIT_NODE, NAN, node->available_bytes}
                             : (struct limit){LIMIT_DEVICE, device->total_bytes,
                                              device->total_bytes - device->used_bytes};

    return isnan(limit.headroom_bytes) ? NO_LIMIT : limit;
}

/* Returns whether the process is in it. */
static bool add_report(const struct devices *devices, const struct process_reading *process,
                       struct gpu_usage *usage)
{
    size_t count;
    const struct report_entry *entries = entries_of(devices, process, &count);

    for (size_t i = 0; i < count; i++) {
        const struct report_device *device = &devices->readings->report->devices[entries[i].device];
        struct gpu_use *use = use_of(usage, device->uuid);

        if (usage->report_incomplete || !use)
            usage->totals.device_partial = true;
        if (!use)
            continue;
        use->listed = true;
        use->bytes += entries[i].bytes;
        use->device_used_bytes = device->used_bytes;
        use->limit = limit_of(device, devices->node);
    }
    if (!count)
        return false;
    /* The sum of what is known; unknown if nothing is. */
    usage->totals.device_bytes = NAN;
    for (const struct gpu_use *use = usage->gpus; use < usage->gpus + usage->count; use++) {
        if (use->listed && isnan(use->bytes))
            usage->totals.device_partial = true;
        else if (use->listed)
            usage->totals.device_bytes = fmax(usage->totals.device_bytes, 0) + use->bytes;
    }
    return true;
}

static void add_ledger(const struct devices *devices, const struct ledger_totals *ledger,
                       struct gpu_usage *usage)
{
    usage->has_ledger = true;
    usage->missed_release |= ledger->missed_release;
    usage->totals.uvm_reserved_bytes += ledger->reserved_bytes;
    usage->totals.uvm_mapped_bytes += ledger->mapped_bytes;
    usage->totals.uvm_managed_bytes += ledger->managed_bytes;
    usage->totals.uvm_partial |= ledger->partial;
    for (size_t i = 0; i < ledger->gpu_count; i++) {
        struct gpu_use *use = use_of(usage, label_of(devices, ledger->gpus[i].device));

        if (use)
            use->mapped_bytes = fmax(use->mapped_bytes, 0) + ledger->gpus[i].mapped_bytes;
    }
}

/* It has memory on a GPU, yet NVML does not list it, as in a container that has other GPUs. */
static void add_unlisted(struct gpu_usage *usage)
{
    bool is_any_listed = false;

    for (size_t i = 0; i < usage->count; i++)
        is_any_listed |= usage->gpus[i].listed;
    usage->totals.device_partial |= !usage->report_incomplete;
    if (!is_any_listed)
        usage->totals.device_bytes = NAN;
}

/* NVML may know the GPU and not the process, as from inside some containers. */
static void find_limit(const struct devices *devices, struct gpu_use *use)
{
    const struct device_report *report = devices->readings->report;

    for (size_t i = 0; report && i < report->device_count; i++) {
        if (same_device(report->devices[i].uuid, use->device)) {
            use->device_used_bytes = report->devices[i].used_bytes;
            use->limit = limit_of(&report->devices[i], devices->node);
        }
    }
}

static void add_pool(const struct devices *devices, const struct pool_reading *pool, bool is_listed,
                     struct gpu_usage *usage)
{
    struct usage *totals = &usage->totals;
    char label[DEVICE_SIZE];

    if (!usage->has_pool)
        totals->pool_allocated_bytes = totals->pool_reserved_bytes = 0;
    totals->sees_gpu_ooms = pool->sees_ooms && (totals->sees_gpu_ooms || !usage->has_pool);
    usage->has_pool = true;
    for (const struct pool_device *device = pool->devices; device < pool->devices + pool->count;
         device++) {
        struct gpu_use *use = use_of(usage, pool_device_label(label, device));

        totals->pool_allocated_bytes += device->totals.allocated_bytes;
        totals->pool_reserved_bytes += device->totals.reserved_bytes;
        if (!use)
            continue;
        use->has_pool = true;
        use->pool_is_listed_elsewhere |= is_listed && !device->uuid[0];
        use->pool.allocated_bytes += device->totals.allocated_bytes;
        use->pool.reserved_bytes += device->totals.reserved_bytes;

        /* A peak that has been given back is over. */
        double peak_bytes = fmin(device->totals.peak_bytes, device->totals.reserved_bytes);

        use->pool.peak_bytes += peak_bytes;
        /* What the peak used is no room: the next step needs it, or a CUDA graph holds it. */
        use->pool.releasable_bytes +=
            fmin(device->totals.releasable_bytes, device->totals.reserved_bytes - peak_bytes);
        if (!use->listed)
            find_limit(devices, use);
    }
}

/* Any process can be closed to us, or load PyTorch and leave the GPU alone. That is no news. */
static bool is_missed(enum pool_state state, bool uses_gpu)
{
    return uses_gpu ? state != POOL_ABSENT : state > POOL_READ && state < POOL_FORBIDDEN;
}

void devices_add_usage(struct devices *devices, const struct process_reading *process,
                       const struct pool_reading *pool, struct gpu_usage *usage)
{
    struct account *account = account_of(devices, process);
    const struct device_readings *readings = devices->readings;
    bool uncounted = isnan(process->counters.of[COUNTER_UVM_IOCTLS]);
    bool is_listed = add_report(devices, process, usage);
    const struct ledger_totals *ledger = account ? ledger_totals(account->ledger) : NULL;

    if (ledger)
        add_ledger(devices, ledger, usage);
    if (!is_listed && ledger && ledger->mapped_bytes > 0)
        add_unlisted(usage);
    if (pool && pool->state == POOL_READ)
        add_pool(devices, pool, is_listed, usage);
    else if (pool && is_missed(pool->state, is_listed || account))
        usage->totals.pool_unknown = MAX(usage->totals.pool_unknown, pool->state);
    /* Without the layout, failed calls are counted too. */
    if (readings->uvm_followed &&
        (account ? !readings->uvm_layout_known
                 : uncounted || process->id.start_ticks < readings->uvm_since_ticks))
        usage->totals.uvm_partial = true;
}
