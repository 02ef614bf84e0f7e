/*
 * Device memory as a vendor's library reports it, through a helper process. Every wait is bounded.
 * A helper that misses its deadline is killed, and no other starts until it has gone. The helper
 * lets go of each GPU that no process uses, since an open one cannot be reset or reconfigured.
 */
#pragma once

#include "device/report.h"

enum vendor_state {
    VENDOR_STARTING,
    VENDOR_UP,
    VENDOR_ABSENT, /* This node has no such driver */
    VENDOR_DOWN,
};

/* Who uses a GPU, by signs that do not touch the driver. */
struct demand {
    bool has_uvm;           /* The module is loaded, so there is a driver, and the rest is known */
    unsigned int uvm_files; /* That are open */
    bool has_new_gpu;       /* A process has begun to use one since the last call */
};

struct vendor;

/* `helper` is the subcommand that answers; `interval_seconds` sets the pace of retries. */
struct vendor *vendor_new(const char *helper, double interval_seconds);
void vendor_free(struct vendor *vendor);

/* Asks for a report, if one is due. */
void vendor_ask(struct vendor *vendor, double now_seconds, struct demand demand);

/* Takes what has arrived, waiting for it for at most `wait_seconds`. Returns whether it is new. */
bool vendor_collect(struct vendor *vendor, double now_seconds, double wait_seconds);

/* The latest report, with its entries in order of PID; NULL if it no longer holds. */
const struct device_report *vendor_report(const struct vendor *vendor);

/* A process's entries in such a report, which may be NULL, and how many there are. */
const struct report_entry *vendor_entries(const struct device_report *report, pid_t pid,
                                          size_t *count);

enum vendor_state vendor_state(const struct vendor *vendor);
const char *vendor_detail(const struct vendor *vendor);

/* It worked once, and now the driver shuts it out. In a container only a restart mends that. */
bool vendor_has_lost_access(const struct vendor *vendor);
