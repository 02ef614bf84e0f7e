/*
 * One process's GPU address spaces, rebuilt from UVM events. Pure.
 *
 * Reserved bytes are addresses only. Mapped bytes are those that a GPU can reach: device memory,
 * but also pinned host memory and imports. Managed bytes are mappings of the device itself.
 */
#pragma once

#include "bpf/common/uvm_event.h"
#include "model/reading.h"

#define LEDGER_MAX_GPUS 32

struct ledger_totals {
    double reserved_bytes;
    double mapped_bytes; /* A span that is mapped on two GPUs counts once */
    double managed_bytes;
    bool partial;        /* Some events were missed: the figures are changes since then */
    bool missed_release; /* Something older was freed, so a rise may only be turnover */
    size_t gpu_count;
    struct {
        char device[DEVICE_SIZE];
        double mapped_bytes;
    } gpus[LEDGER_MAX_GPUS];
};

struct ledger;

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);

/* Returns 0, or a negative errno if the event did not fit, after which the ledger starts anew. */
int ledger_apply(struct ledger *ledger, const struct uvm_event *event);

/* After lost events. It forgets all, since a missed FREE would look like a leak for ever. */
void ledger_start_anew(struct ledger *ledger);

/* What its spans take of our memory. */
size_t ledger_size(const struct ledger *ledger);

/* Valid until the ledger next changes. */
const struct ledger_totals *ledger_totals(struct ledger *ledger);
