/* All that one run of explain has gathered so far. */
#pragma once

#include "explain/capture/options.h"
#include "explain/capture/traced_process.h"
#include "explain/holders/watcher.h"
#include "explain/target/parser.h"
#include "model/explanation.h"

/* The helper's ties to its launcher. */
struct explain_sockets {
    int stop_fd;   /* When this can be read, the run ends early */
    int lender_fd; /* Answers a thread's ID with a descriptor of its memory; -1 for none */
};

/* How far a run has come towards ending early. */
enum settling {
    SETTLING_WAITING, /* For fast growth */
    SETTLING_LOOKING, /* The first looks are hurried */
    SETTLING_HURRIED, /* And now the other looks, and the bursts */
    SETTLING_DONE,
    SETTLING_GIVEN_UP,
};

struct capture {
    struct explain_options options;
    struct explain_sockets sockets;
    struct tracer *tracer;
    struct watcher *watcher;
    struct parsers parsers;
    ARRAY_OF(struct traced_process *) processes; /* The root is first */
    struct traced_process *by_slot[EXPLAIN_MAX_PROCESSES];
    bool returns_pass_seccomp;
    size_t burst_count, pool_burst_count, heap_count;
    double began_seconds, ended_seconds; /* On the tracer's clock */
    enum settling settling;
    bool cut_short;
    bool was_starting; /* A process was still importing modules */
    struct sentences notes;
};
