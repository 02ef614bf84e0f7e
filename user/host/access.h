/* Whether this user may read a process's memory, and what to do if not. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum access {
    ACCESS_GRANTED,
    ACCESS_IF_LAUNCHED, /* Yama allows it only to the process's ancestors */
    ACCESS_FORBIDDEN_BY_YAMA,
    ACCESS_NOT_OURS,
};

/* For a process that we did not start. It opens none of its memory. */
enum access access_to(pid_t pid);

/* Why it is refused, and what works: the end of a sentence. NULL for ACCESS_GRANTED. */
const char *access_refusal(enum access access);

struct next_step {
    char text[256];
};

/* A sentence that says how this user can have the process explained. */
struct next_step access_next_step(pid_t pid, bool daemon_explains);
