#include "monitor/devices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "device/ledger.h"
#include "device/uvm_driver.h"
#include "device/vendor.h"
#include "host/proc.h"

#define MAX_LEDGERS        4096
#define MAX_LEDGER_BYTES   (32 * MIB) /* All together */
#define EVENTS_PER_AUDIT   4096
#define MIN_ASK_SECONDS    0.9 /* A query holds the driver's locks */
#define FIRST_WAIT_SECONDS 0.1

struct account {
    UT_hash_handle hh;
    struct process_id id;
    struct ledger *ledger;
    unsigned int events_lost;
    uint64_t seen_tick;
};

struct devices {
    struct tick *tick;
    struct vendor *vendor;
    double asked_boot_seconds;
    bool in_host_namespace;
    struct account *accounts; /* By PID */
    uint64_t events;
    uint64_t generation;
    struct uvm_installation uvm;
    const char *hook;        /* NULL while not attached */
    uint64_t attached_ticks; /* A process that is older may have done things unseen */
};

struct devices *devices_new(struct tick *tick)
{
    struct devices *devices = calloc(1, sizeof(*devices));

    if (!devices)
        return NULL;
    devices->tick = tick;
    devices->in_host_namespace = proc_in_host_namespace();
    devices->vendor = vendor_new("nvml-helper", fmax(tick->options->interval_seconds, 1));
    if (devices->vendor)
        return devices;
    free(devices);
    return NULL;
}

static void close_account(struct devices *devices, struct account *account)
{
    HASH_DEL(devices->accounts, account); // NOLINT(clang-analyzer-unix.Malloc)
    ledger_free(account->ledger);
    free(account);
}

static void close_all_accounts(struct devices *devices)
{
    while (devices->accounts)
        close_account(devices, devices->accounts); // NOLINT(clang-analyzer-unix.Malloc)
}

void devices_free(struct devices *devices)
{
    if (!devices)
        return;
    close_all_accounts(devices);
    vendor_free(devices->vendor);
    free(devices);
}

void devices_follow_driver(struct devices *devices, struct probes *probes)
{
    uint64_t generation = uvm_driver_generation();

    /* The module shows in sysfs a moment before it has its device number. */
    if (generation == devices->generation && (!generation || devices->uvm.driver.major))
        return;
    devices->generation = generation;
    devices->uvm = generation ? uvm_driver_find() : (struct uvm_installation){0};
    if (!probes)
        return;
    probes_drain(probes);
    close_all_accounts(devices);
    probes_follow_uvm(probes, &devices->uvm.driver);
    devices->hook = probes_status(probes).uvm_hook;
    if (devices->tick->number || !devices->tick->options->root_is_new)
        devices->attached_ticks = (uint64_t)(clock_boot_seconds() * 100) + 1;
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
        devices->tick->dropped[DROP_LEDGER_FULL]++;
    }
}

void devices_take_event(struct devices *devices, const struct process_id *id,
                        const struct uvm_event *event)
{
    struct account *account = account_for(devices, id);

    if (!account || ledger_apply(account->ledger, event))
        devices->tick->dropped[DROP_LEDGER_FULL]++;
    if (++devices->events % EVENTS_PER_AUDIT == 0)
        audit_ledgers(devices);
}

void devices_ask(struct devices *devices, double boot_seconds)
{
    if (boot_seconds - devices->asked_boot_seconds < MIN_ASK_SECONDS)
        return;
    devices->asked_boot_seconds = boot_seconds;
    vendor_ask(devices->vendor, boot_seconds,
               !devices->generation  ? DEMAND_UNKNOWN
               : uvm_driver_in_use() ? DEMAND_SOME
                                     : DEMAND_NONE);
}

void devices_collect(struct devices *devices)
{
    vendor_collect(devices->vendor, devices->tick->boot_seconds,
                   devices->tick->number == 1 ? FIRST_WAIT_SECONDS : 0);
}

static const struct report_entry *entries_of(const struct devices *devices,
                                             const struct process_reading *process, size_t *count)
{
    const struct device_report *report = vendor_report(devices->vendor);
    bool translate = report && report->host_pids && !devices->in_host_namespace;

    return vendor_entries(devices->vendor, translate ? process->host_pid : process->id.pid, count);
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

    if (!account && process->uvm_events_lost && devices->hook &&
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
    double no_uvm = devices->hook ? 0 : NAN;

    usage->count = 0;
    usage->has_ledger = usage->missed_release = false;
    usage->report_incomplete = vendor_state(devices->vendor) != VENDOR_UP;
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
    if (usage->count == MAX_GPUS_PER_SUBJECT)
        return NULL;

    struct gpu_use *use = &usage->gpus[usage->count++];

    *use = (struct gpu_use){.mapped_bytes = NAN};
    text_copy(use->device, sizeof(use->device), device);
    return use;
}

static void add_report(const struct devices *devices, const struct process_reading *process,
                       struct gpu_usage *usage)
{
    size_t count;
    const struct report_entry *entries = entries_of(devices, process, &count);

    for (size_t i = 0; i < count; i++) {
        const struct report_device *device =
            &vendor_report(devices->vendor)->devices[entries[i].device];
        struct gpu_use *use = use_of(usage, device->uuid);

        if (usage->report_incomplete || !use)
            usage->totals.device_partial = true;
        if (!use)
            continue;
        use->listed = true;
        use->bytes += entries[i].bytes;
        use->device_used_bytes = device->used_bytes;
        use->device_total_bytes = device->total_bytes;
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
    bool uncounted = isnan(process->counters.of[COUNTER_UVM_IOCTLS]);

    add_report(devices, process, usage);
    if (account)
        add_ledger(ledger_totals(account->ledger), usage);
    /* Without the layout, failed calls are counted too. */
    if (devices->hook && (account ? !devices->uvm.driver.map_status_offset
                                  : uncounted || process->id.start_ticks < devices->attached_ticks))
        usage->totals.uvm_partial = true;
}

void devices_describe(const struct devices *devices, struct source *uvm, struct source *nvml)
{
    static const enum source_state states[] = {[VENDOR_STARTING] = SOURCE_STARTING,
                                               [VENDOR_UP] = SOURCE_UP,
                                               [VENDOR_ABSENT] = SOURCE_ABSENT,
                                               [VENDOR_DOWN] = SOURCE_DOWN};

    nvml->state = states[vendor_state(devices->vendor)];
    text_copy(nvml->detail, sizeof(nvml->detail), vendor_detail(devices->vendor));
    if (!devices->uvm.driver.major) {
        *uvm = (struct source){SOURCE_ABSENT, "the nvidia_uvm module is not loaded"};
    } else if (!devices->hook) {
        *uvm = (struct source){SOURCE_DOWN, "no probe could be attached to the driver"};
    } else {
        uvm->state = SOURCE_UP;
        text_format(uvm->detail, sizeof(uvm->detail), "driver %s, through %s",
                    devices->uvm.driver.map_status_offset ? devices->uvm.version
                                                          : "of unknown layout",
                    devices->hook);
    }
}
