#include "device/ledger.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device/spans.h"
#include "model/device_label.h"

#define MAX_SPACES 16

/* What one open file of the device holds. */
struct space {
    uint64_t file;
    struct spans ranges;
    struct spans mapped[LEDGER_MAX_GPUS];
};

struct ledger {
    struct space *spaces[MAX_SPACES];
    size_t space_count;
    struct spans managed;
    __u8 uuids[LEDGER_MAX_GPUS][UVM_UUID_BYTES];
    bool saw_initialize;
    bool totals_stale;
    struct ledger_totals totals;
};

struct ledger *ledger_new(void)
{
    return calloc(1, sizeof(struct ledger));
}

static void clear_space(struct space *space)
{
    spans_clear(&space->ranges);
    for (size_t gpu = 0; gpu < LEDGER_MAX_GPUS; gpu++)
        spans_clear(&space->mapped[gpu]);
}

void ledger_start_anew(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->space_count; i++) {
        clear_space(ledger->spaces[i]);
        free(ledger->spaces[i]);
    }
    ledger->space_count = 0;
    spans_clear(&ledger->managed);
    ledger->totals.partial = true;
    ledger->totals_stale = true;
}

void ledger_free(struct ledger *ledger)
{
    if (ledger)
        ledger_start_anew(ledger);
    free(ledger);
}

static struct space *space_for(struct ledger *ledger, const struct uvm_event *event)
{
    struct space *space = NULL;

    for (size_t i = 0; i < ledger->space_count; i++) {
        if (ledger->spaces[i]->file == event->file)
            return ledger->spaces[i];
        if (!ledger->spaces[i]->ranges.count)
            space = ledger->spaces[i];
    }
    if (event->operation != UVM_INITIALIZE)
        ledger->totals.partial = true;
    /* Closing a file is not seen, so an empty space gives way when there is no other room. */
    if (ledger->space_count < MAX_SPACES && (space = calloc(1, sizeof(*space))))
        ledger->spaces[ledger->space_count++] = space;
    if (space)
        space->file = event->file;
    return space;
}

/* The GPU's mappings in `space`, or NULL if there are too many GPUs. */
static struct spans *mapped_on(struct ledger *ledger, struct space *space, const __u8 *uuid)
{
    struct ledger_totals *totals = &ledger->totals;

    for (size_t gpu = 0; gpu < totals->gpu_count; gpu++)
        if (memcmp(ledger->uuids[gpu], uuid, UVM_UUID_BYTES) == 0)
            return &space->mapped[gpu];
    if (totals->gpu_count == LEDGER_MAX_GPUS)
        return NULL;
    device_label_of(totals->gpus[totals->gpu_count].device, uuid);
    memcpy(ledger->uuids[totals->gpu_count], uuid, UVM_UUID_BYTES);
    return &space->mapped[totals->gpu_count++];
}

static int free_range(struct space *space, struct span range)
{
    int err = spans_remove(&space->ranges, range);

    for (size_t gpu = 0; gpu < LEDGER_MAX_GPUS && !err; gpu++)
        err = spans_remove(&space->mapped[gpu], range);
    return err;
}

static int apply_to_gpu(struct space *space, struct spans *mapped, __u32 operation,
                        struct span span)
{
    if (operation == UVM_DROP_GPU) {
        spans_clear(mapped);
        return 0;
    }
    if (operation == UVM_UNMAP)
        return spans_remove(mapped, span);

    /* If the range is older than the probes, a FREE of this base must still find it. */
    int err = spans_first_overlap(&space->ranges, span) ? 0 : spans_add(&space->ranges, span);

    return err ? err : spans_add(mapped, span);
}

static int apply_to_space(struct ledger *ledger, const struct uvm_event *event, struct span span)
{
    struct space *space = space_for(ledger, event);
    const struct span *range;
    struct spans *mapped;
    int err = 0;

    if (!space)
        return -ENOSPC;
    range = spans_first_overlap(&space->ranges, (struct span){span.start, span.start + 1});
    if (!range && ledger->totals.partial &&
        (event->operation == UVM_FREE || event->operation == UVM_UNMAP))
        ledger->totals.missed_release = true;
    switch (event->operation) {
    case UVM_INITIALIZE:
        ledger->saw_initialize = true;
        clear_space(space);
        return 0;
    case UVM_RESERVE:
        /* The driver allows no overlap, so whatever we still have here is gone. */
        while (!err && (range = spans_first_overlap(&space->ranges, span)))
            err = free_range(space, *range);
        return err ? err : spans_add(&space->ranges, span);
    case UVM_FREE:
        return range && range->start == span.start ? free_range(space, *range) : 0;
    case UVM_MAP:
    case UVM_UNMAP:
    case UVM_DROP_GPU:
        mapped = mapped_on(ledger, space, event->gpu);
        return mapped ? apply_to_gpu(space, mapped, event->operation, span) : -ENOSPC;
    default:
        return 0;
    }
}

int ledger_apply(struct ledger *ledger, const struct uvm_event *event)
{
    struct span span = {event->base, event->base + event->length};
    int err;

    if (span.end < span.start)
        return 0; /* The driver refuses these; the block was changed after it answered */
    if (event->operation == UVM_MANAGE)
        err = spans_add(&ledger->managed, span);
    else if (event->operation == UVM_UNMANAGE)
        err = spans_remove(&ledger->managed, span);
    else
        err = apply_to_space(ledger, event, span);
    if (!ledger->saw_initialize)
        ledger->totals.partial = true;
    if (err)
        ledger_start_anew(ledger);
    ledger->totals_stale = true;
    return err;
}

size_t ledger_size(const struct ledger *ledger)
{
    size_t spans = ledger->managed.capacity;

    for (size_t i = 0; i < ledger->space_count; i++) {
        spans += ledger->spaces[i]->ranges.capacity;
        for (size_t gpu = 0; gpu < ledger->totals.gpu_count; gpu++)
            spans += ledger->spaces[i]->mapped[gpu].capacity;
    }
    return spans * sizeof(struct span) + ledger->space_count * sizeof(struct space);
}

const struct ledger_totals *ledger_totals(struct ledger *ledger)
{
    struct ledger_totals *totals = &ledger->totals;

    if (!ledger->totals_stale)
        return totals;
    ledger->totals_stale = false;
    totals->reserved_bytes = totals->mapped_bytes = 0;
    totals->managed_bytes = (double)ledger->managed.bytes;
    for (size_t gpu = 0; gpu < totals->gpu_count; gpu++)
        totals->gpus[gpu].mapped_bytes = 0;
    for (size_t i = 0; i < ledger->space_count; i++) {
        const struct space *space = ledger->spaces[i];
        const struct spans *sets[LEDGER_MAX_GPUS];

        for (size_t gpu = 0; gpu < totals->gpu_count; gpu++) {
            sets[gpu] = &space->mapped[gpu];
            totals->gpus[gpu].mapped_bytes += (double)sets[gpu]->bytes;
        }
        totals->reserved_bytes += (double)space->ranges.bytes;
        totals->mapped_bytes += (double)spans_union_bytes(sets, totals->gpu_count);
    }
    return totals;
}
