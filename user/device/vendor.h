/*
 * Device memory as a vendor's library reports it, through a helper process. Every wait is bounded.
 * A helper that misses its deadline is killed, and no other starts until it has gone. The helper
 * is let go while no process uses a GPU, since an open driver cannot be reset or unloaded.
 */
#pragma once

#include "device/report.h"

enum vendor_state {
    VENDOR_STARTING,
    VENDOR_UP,
    VENDOR_ABSENT, /* This node has no such driver */
    VENDOR_DOWN,
};

/* Whether any process has a GPU, by a sign that does not touch the driver. */
enum demand { DEMAND_UNKNOWN, DEMAND_NONE, DEMAND_SOME };

struct vendor;

/* `helper` is the subcommand that answers; `interval_seconds` sets the pace of retries. */
struct vendor *vendor_new(const char *helper, double interval_seconds);
void vendor_free(struct vendor *vendor);

/* Asks for a report, if one is due. */
void vendor_ask(struct vendor *vendor, double now_seconds, enum demand demand);

/* Takes what has arrived, waiting for it for at most `wait_seconds`. Returns whether it is new. */
bool vendor_collect(struct vendor *vendor, double now_seconds, double wait_seconds);

/* The latest report, with its entries in order of PID; NULL if it no longer holds. */
const struct device_report *vendor_report(const struct vendor *vendor);

/* A process's entries in such a report, which may be NULL, and how many there are. */
const struct report_entry *vendor_entries(const struct device_report *report, pid_t pid,
                                          size_t *count);

enum vendor_state vendor_state(const struct vendor *vendor);
const char *vendor_detail(const struct vendor *vendor);
