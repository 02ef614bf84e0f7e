/* GPU memory for each process: joins its UVM ledger, the vendor's report and its pool. */
#pragma once

#include "monitor/sources.h"
#include "monitor/tick.h"

#define MAX_GPUS_IN_USE 32
#define MAX_INSTANCES   64

struct gpu_use {
    char device[DEVICE_SIZE];
    bool listed; /* By the vendor's library */
    double bytes;
    double mapped_bytes; /* NAN if UVM has not named this GPU */
    double device_used_bytes;
    struct limit limit; /* Its `bytes` are NAN if that is the node's memory */
    bool has_pool;
    bool pool_is_listed_elsewhere; /* On one of the process's GPUs, and it is not known which */
    struct pool_totals pool;
};

/* Of one process, or of several added up. */
struct gpu_usage {
    struct usage totals; /* But for `host` */
    bool has_ledger;
    bool has_pool;
    bool missed_release;
    bool report_incomplete;
    size_t count;
    struct gpu_use gpus[MAX_GPUS_IN_USE];
};

/* Starts zeroed, but for the first three. */
struct devices {
    const struct tick *tick;
    struct device_readings *readings;
    const struct node_memory *node;
    struct account *accounts; /* By PID */
    uint64_t events;
    double dropped; /* Events that a ledger had no room for */
    /* MIG instances that NVML has named, so that they keep their labels while it is down. */
    char instances[MAX_INSTANCES][DEVICE_SIZE];
    size_t instances_seen;
};

/* Drops every ledger. */
void devices_clear(struct devices *devices);

void devices_take_event(struct devices *devices, const struct process_id *id,
                        const struct uvm_event *event);

/* Call at each tick, before the rest. */
void devices_note_report(struct devices *devices);

/* Call for every live process at each tick. Returns whether it uses a GPU. */
bool devices_note_process(struct devices *devices, const struct process_reading *process);

/* Then drops the ledgers of those that have gone. */
void devices_sweep(struct devices *devices);

/* Where the pool has no UUID for a device, gives it that of the only GPU that it can be on. */
void devices_place_pool(const struct devices *devices, const struct process_reading *process,
                        struct pool_reading *pool);

/* Starts from no use, where that can be known, and adds processes to it. `pool` may be NULL. */
void devices_begin_usage(const struct devices *devices, struct gpu_usage *usage);
void devices_add_usage(struct devices *devices, const struct process_reading *process,
                       const struct pool_reading *pool, struct gpu_usage *usage);
