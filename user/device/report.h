/* What a vendor's helper process answers. Another vendor would fill in the same. */
#pragma once

#include <stddef.h>

#include "model/reading.h"

#define REPORT_MAX_DEVICES 128 /* GPUs and their MIG instances */
#define REPORT_MAX_ENTRIES 8192

/* A request is one of these bytes. After the second, the helper lets go of the idle GPUs. */
enum report_request { ASK_ALL_GPUS = '?', ASK_BUSY_GPUS = 'b' };

enum report_status { REPORT_OK, REPORT_NO_DRIVER, REPORT_NO_LIBRARY, REPORT_NO_GPU, REPORT_FAILED };

struct report_device {
    char uuid[DEVICE_SIZE];
    double used_bytes; /* NAN for unknown */
    double total_bytes;
    uint32_t unreadable;       /* Its processes could not be listed */
    uint32_t uses_host_memory; /* It has none of its own, as on a GB10 */
};

struct report_entry {
    int32_t pid;
    uint32_t device; /* Index into `devices` */
    double bytes;    /* NAN for unknown */
};

/* Only the entries in use are sent. */
struct device_report {
    uint32_t status;
    uint32_t host_pids; /* PIDs are those of the first namespace, whichever ours is */
    uint32_t is_denied; /* The driver answered as it does to one who may not open its devices */
    uint32_t uvm_files; /* That the library itself has open */
    uint32_t left_out_count; /* Of GPUs that were idle, and so were not looked at */
    uint32_t device_count;
    uint32_t entry_count;
    char detail[160]; /* The driver's version, or what went wrong */
    struct report_device devices[REPORT_MAX_DEVICES];
    struct report_entry entries[REPORT_MAX_ENTRIES];
};

static inline size_t report_size(const struct device_report *report)
{
    return offsetof(struct device_report, entries) +
           report->entry_count * sizeof(struct report_entry);
}
