/* What the name of a column or of a metric says about its values. */
#pragma once

#include "model/verdict.h"

enum role {
    ROLE_UNKNOWN, /* From here to ROLE_PERCENT, what may be an amount of memory */
    ROLE_MEMORY,
    ROLE_SIDE_MEMORY, /* A total, a peak, a virtual size: judged only if there is nothing better */
    ROLE_FREE,        /* What is left, so that its fall is growth */
    ROLE_AVAILABLE,   /* The same, but page cache does not lower it */
    ROLE_PERCENT,
    ROLE_OTHER, /* Plainly not memory in use */
    ROLE_TIME,
    ROLE_STEP,
    ROLE_KEY, /* Says whose row it is: a GPU, a process, a pod */
};

struct heading {
    enum role role;
    enum signal signal;
    double unit_bytes;   /* 0 if it names none */
    double unit_seconds; /* Likewise */
    bool names_use;      /* It says "rss" or the like, and not just a unit */
    bool names_cache;    /* Or swap, or another part of the whole */
    bool names_change;   /* Such as "delta" */
    bool from_nvidia_smi;
};

static inline bool heading_counts_down(const struct heading *heading)
{
    return heading->role == ROLE_FREE || heading->role == ROLE_AVAILABLE;
}

struct heading heading_parse(const char *name);
