/* GPU memory for each process: keeps its UVM ledger, and finds it in the vendor's report. */
#pragma once

#include "monitor/sources.h"
#include "monitor/tick.h"

#define MAX_GPUS_IN_USE 32

struct gpu_use {
    char device[DEVICE_SIZE];
    bool listed; /* By the vendor's library */
    double bytes;
    double mapped_bytes; /* NAN if UVM has not named this GPU */
    double device_used_bytes;
    struct limit limit; /* Its `bytes` are NAN if that is the node's memory */
};

/* Of one process, or of several added up. */
struct gpu_usage {
    struct usage totals; /* But for `host` */
    bool has_ledger;
    bool missed_release;
    bool report_incomplete;
    size_t count;
    struct gpu_use gpus[MAX_GPUS_IN_USE];
};

/* Starts zeroed, but for the first three. */
struct devices {
    const struct tick *tick;
    const struct device_readings *readings;
    const struct node_memory *node;
    struct account *accounts; /* By PID */
    uint64_t events;
    double dropped; /* Events that a ledger had no room for */
};

/* Drops every ledger. */
void devices_clear(struct devices *devices);

void devices_take_event(struct devices *devices, const struct process_id *id,
                        const struct uvm_event *event);

/* Call for every live process at each tick. Returns whether it uses a GPU. */
bool devices_note_process(struct devices *devices, const struct process_reading *process);

/* Then drops the ledgers of those that have gone. */
void devices_sweep(struct devices *devices);

/* Starts from no use, where that can be known, and adds processes to it. */
void devices_begin_usage(const struct devices *devices, struct gpu_usage *usage);
void devices_add_usage(struct devices *devices, const struct process_reading *process,
                       struct gpu_usage *usage);
