#include "explain/capture/gpu_mappings.h"

static void apply_free(struct gpu_mappings *gpu, uint64_t base, uint32_t ms)
{
    const struct span *found = spans_first_overlap(&gpu->ranges, (struct span){base, base + 1});

    /* The driver is not told the size. An older range is taken to be like the newer ones. */
    if (!found) {
        if (gpu->latest_bytes)
            mappings_count_old(&gpu->mappings, gpu->latest_bytes, ms);
        return;
    }

    struct span range = *found;
    size_t old_count = gpu->mappings.old_unmaps.count;

    spans_remove(&gpu->ranges, range);
    mappings_remove(&gpu->mappings, range.start, range.end, ms);
    gpu->mappings.old_unmaps.count = old_count; /* The rest of the range was only reserved */
}

void gpu_mappings_apply(struct gpu_mappings *gpu, const struct explain_event *event)
{
    const struct uvm_event *uvm = &event->uvm;
    struct span span = {uvm->base, uvm->base + uvm->length};
    uint32_t ms = event->header.ms;

    if (span.end < span.start || (!gpu->ledger && !(gpu->ledger = ledger_new())))
        return;

    double before = ledger_totals(gpu->ledger)->mapped_bytes;

    gpu->mappings.dropped += ledger_apply(gpu->ledger, uvm) != 0;

    double change = ledger_totals(gpu->ledger)->mapped_bytes - before;

    if (uvm->operation == UVM_RESERVE ||
        (uvm->operation == UVM_MAP && !spans_first_overlap(&gpu->ranges, span)))
        spans_add(&gpu->ranges, span);
    if (uvm->operation == UVM_MAP && change > 0) {
        gpu->latest_bytes = uvm->length;
        mappings_add(&gpu->mappings,
                     &(struct mapping){span.start, span.end, event->header.trace, .ms = ms});
    } else if (uvm->operation == UVM_UNMAP &&
               (change < 0 || !mappings_find(&gpu->mappings, span.start))) {
        mappings_remove(&gpu->mappings, span.start, span.end, ms);
    } else if (uvm->operation == UVM_FREE) {
        apply_free(gpu, span.start, ms);
    }
}

void gpu_mappings_release(struct gpu_mappings *gpu)
{
    mappings_release(&gpu->mappings);
    ledger_free(gpu->ledger);
    spans_clear(&gpu->ranges);
}
