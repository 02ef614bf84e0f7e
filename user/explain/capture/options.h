/* What a run of explain is asked to do. */
#pragma once

#include "explain/target/target.h"

enum audience {
    AUDIENCE_CALLER,
    AUDIENCE_VIEWER,         /* Only the processes that the viewer may read are looked into */
    AUDIENCE_VIEWER_IF_OPEN, /* The same, but for the caller alone if the first is not one */
};

struct explain_options {
    pid_t pid;
    uint64_t start_ticks; /* Tells it from a later process with its ID; 0 for any */
    double seconds;
    bool may_end_early; /* Once the answer is settled */
    bool passive;       /* No allocator probes */
    bool is_frugal;     /* Our memory may count against the job's own limit */
    enum audience audience;
    struct viewer viewer;
    /* Yama lets only ancestors open a process's memory, and the helper is a sibling. */
    bool borrows_memory;
};
