/* Acting with another's rights for a moment, in the calling thread only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define RIGHTS_MAX_GROUPS 256

struct rights {
    uid_t uid;
    gid_t gid;
    uint64_t capabilities; /* A bit for each */
    size_t group_count;
    gid_t groups[RIGHTS_MAX_GROUPS];
};

/* Those that a process opens files with, from its /proc/PID/status. Returns 0 or -EINVAL. */
int rights_parse(struct rights *rights, const char *status);

/* Returns what `act` returns, or -EPERM if we cannot take on these rights. */
int rights_act_with(const struct rights *rights, int (*act)(const void *context),
                    const void *context);
