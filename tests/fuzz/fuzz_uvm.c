/* UVM events in any order, with any contents: a process can rewrite a block after the call. */
#include <stdlib.h>

#include "device/ledger.h"

#define EVENT_BYTES 5

/* Mostly small, so that spans meet, and sometimes near the top of the address space. */
static uint64_t address_from(uint8_t byte)
{
    return (uint64_t)(byte < 248 ? byte : byte - 256) << 12;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ledger *ledger = ledger_new();

    for (; ledger && size >= EVENT_BYTES; data += EVENT_BYTES, size -= EVENT_BYTES) {
        ledger_apply(ledger, &(struct uvm_event){.operation = data[0] % 16U,
                                                 .file = data[1],
                                                 .gpu = {data[2]},
                                                 .base = address_from(data[3]),
                                                 .length = address_from(data[4])});

        const struct ledger_totals *totals = ledger_totals(ledger);
        double sum = 0;

        for (size_t gpu = 0; gpu < totals->gpu_count; gpu++) {
            sum += totals->gpus[gpu].mapped_bytes;
            if (totals->gpus[gpu].mapped_bytes > totals->mapped_bytes * (1 + 1e-9))
                abort();
        }
        if (totals->mapped_bytes > sum * (1 + 1e-9))
            abort();
    }
    ledger_free(ledger);
    return 0;
}
