/* The mappings for a GPU that were made during the run and are still there. Pure. */
#pragma once

#include "device/ledger.h"
#include "device/spans.h"
#include "explain/capture/mappings.h"

/* Starts zeroed. */
struct gpu_mappings {
    struct mappings mappings;
    struct ledger *ledger; /* Knows when a span's last GPU lets go of it */
    struct spans ranges;   /* What each FREE frees */
    uint64_t latest_bytes;
};

void gpu_mappings_apply(struct gpu_mappings *gpu, const struct explain_event *event);
void gpu_mappings_release(struct gpu_mappings *gpu);
