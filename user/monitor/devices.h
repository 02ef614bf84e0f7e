/* GPU memory for each process: follows the UVM driver, keeps the ledgers, and asks NVML. */
#pragma once

#include "monitor/tick.h"
#include "probe/probes.h"

#define MAX_GPUS_PER_SUBJECT 32

struct gpu_use {
    char device[DEVICE_SIZE];
    bool listed; /* By the vendor's library */
    double bytes;
    double mapped_bytes; /* NAN if UVM has not named this GPU */
    double device_used_bytes;
    double device_total_bytes;
};

/* Of one process, or of several added up. */
struct gpu_usage {
    struct usage totals; /* But for `host` */
    bool has_ledger;
    bool missed_release;
    bool report_incomplete;
    size_t count;
    struct gpu_use gpus[MAX_GPUS_PER_SUBJECT];
};

struct devices;

struct devices *devices_new(struct tick *tick);
void devices_free(struct devices *devices);

/* Attaches when the UVM driver appears or is reloaded, and detaches when it goes. */
void devices_follow_driver(struct devices *devices, struct probes *probes);

void devices_take_event(struct devices *devices, const struct process_id *id,
                        const struct uvm_event *event);

/* Ask a little before each tick, and collect during it. */
void devices_ask(struct devices *devices, double boot_seconds);
void devices_collect(struct devices *devices);

/* Call for every live process at each tick. Returns whether it uses a GPU. */
bool devices_note_process(struct devices *devices, const struct process_reading *process);

/* Then drops the ledgers of those that have gone. */
void devices_sweep(struct devices *devices);

/* Starts from no use, where that can be known, and adds processes to it. */
void devices_begin_usage(const struct devices *devices, struct gpu_usage *usage);
void devices_add_usage(struct devices *devices, const struct process_reading *process,
                       struct gpu_usage *usage);

void devices_describe(const struct devices *devices, struct source *uvm, struct source *nvml);
