#include "monitor/devices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "device/ledger.h"
#include "device/vendor.h"

#define MAX_LEDGERS      4096
#define MAX_LEDGER_BYTES (32 * MIB) /* All together */
#define EVENTS_PER_AUDIT 4096

struct account {
    UT_hash_handle hh;
    struct process_id id;
    struct ledger *ledger;
    unsigned int events_lost;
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
    usage->has_ledger = usage->missed_release = false;
    usage->report_incomplete = !devices->readings->report_complete;
    usage->totals = (struct usage){
        .device_bytes = usage->report_incomplete ? NAN : 0,
        .uvm_reserved_bytes = no_uvm,
        .uvm_mapped_bytes = no_uvm,
        .uvm_managed_bytes = no_uvm,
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

    *use = (struct gpu_use){.mapped_bytes = NAN};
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

static void add_report(const struct devices *devices, const struct process_reading *process,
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
        return;
    /* The sum of what is known; unknown if nothing is. */
    usage->totals.device_bytes = NAN;
    for (const struct gpu_use *use = usage->gpus; use < usage->gpus + usage->count; use++) {
        if (use->listed && isnan(use->bytes))
            usage->totals.device_partial = true;
        else if (use->listed)
            usage->totals.device_bytes = fmax(usage->totals.device_bytes, 0) + use->bytes;
    }
}

static void add_ledger(const struct ledger_totals *ledger, struct gpu_usage *usage)
{
    usage->has_ledger = true;
    usage->missed_release |= ledger->missed_release;
    usage->totals.uvm_reserved_bytes += ledger->reserved_bytes;
    usage->totals.uvm_mapped_bytes += ledger->mapped_bytes;
    usage->totals.uvm_managed_bytes += ledger->managed_bytes;
    usage->totals.uvm_partial |= ledger->partial;
    for (size_t i = 0; i < ledger->gpu_count; i++) {
        struct gpu_use *use = use_of(usage, ledger->gpus[i].device);

        if (use)
            use->mapped_bytes = fmax(use->mapped_bytes, 0) + ledger->gpus[i].mapped_bytes;
    }
}

void devices_add_usage(struct devices *devices, const struct process_reading *process,
                       struct gpu_usage *usage)
{
    struct account *account = account_of(devices, process);
    const struct device_readings *readings = devices->readings;
    bool uncounted = isnan(process->counters.of[COUNTER_UVM_IOCTLS]);

    add_report(devices, process, usage);
    if (account)
        add_ledger(ledger_totals(account->ledger), usage);
    /* Without the layout, failed calls are counted too. */
    if (readings->uvm_followed &&
        (account ? !readings->uvm_layout_known
                 : uncounted || process->id.start_ticks < readings->uvm_since_ticks))
        usage->totals.uvm_partial = true;
}
