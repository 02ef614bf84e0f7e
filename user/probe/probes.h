/*
 * The always-on probes: loads them on the cheapest hooks that this kernel accepts, and reads what
 * they count. Nothing is pinned, so they leave the kernel with this process, however it ends.
 */
#pragma once

#include <stddef.h>

#include "model/reading.h"

struct probes_options {
    pid_t root_pid; /* Count only this process and its descendants; 0 for all */
    size_t max_processes;
    const struct event_listener *listener; /* Called from probes_drain() */
};

struct probes_status {
    const char *mapping_hook;
    const char *fault_hook; /* These are NULL when not attached */
    const char *oom_hook;
    const char *uvm_hook;
    double processes_dropped; /* Not counted, because the map was full */
    double events_dropped;    /* The ring was full */
    double runs_missed; /* The kernel skipped a probe, which was already running on that CPU */
};

struct probes;

/* On failure returns NULL, and says in `problem` what is wrong and how to mend it. */
struct probes *probes_new(const struct probes_options *options, char *problem, size_t size);
void probes_free(struct probes *probes);

/*
 * Visits each process in scope that is new or may have changed since the last call, now and then
 * more than once; and then, unless it fails, each that has gone. Returns 0 or a negative errno.
 */
int probes_list(struct probes *probes, double max_mappings, process_visitor *visit,
                exit_visitor *visit_exit, void *context);

/* With a root_pid: the counts of the whole tree, exited processes included. */
struct counters probes_totals(const struct probes *probes);

/* Readable when events should be drained without waiting for the next tick. */
int probes_event_fd(const struct probes *probes);
void probes_drain(struct probes *probes);

/* Attaches to a UVM driver in place of any earlier one; a major of 0 only detaches. */
void probes_follow_uvm(struct probes *probes, const struct uvm_driver *driver);

struct probes_status probes_status(const struct probes *probes);
