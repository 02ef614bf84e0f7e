/* What the name of a column or of a metric says about its values. */
#pragma once

#include <stdbool.h>

#include "model/verdict.h"

enum role {
    ROLE_UNKNOWN,
    ROLE_MEMORY,
    ROLE_SIDE_MEMORY, /* A total, a peak, a virtual size: judged only if there is nothing better */
    ROLE_OTHER,       /* Plainly not memory in use */
    ROLE_TIME,
    ROLE_STEP,
    ROLE_KEY, /* Says whose row it is: a GPU, a process, a pod */
};

struct heading {
    enum role role;
    enum signal signal;
    double unit_bytes;   /* 0 if it names none */
    double unit_seconds; /* Likewise */
    bool from_nvidia_smi;
};

struct heading heading_parse(const char *name);

/* True if the word is one of those in the list, which has single spaces between them. */
bool word_in(const char *word, const char *list);
