#include "explain/target/rights.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "host/fields.h"

/* The line has the real, the effective, the saved and the file system ID. */
static bool parse_file_system_id(const char *line, unsigned int *id)
{
    for (int i = 0; i < 4; i++) {
        char *end = NULL;
        unsigned long value = line ? strtoul(line, &end, 10) : 0;

        if (end == line || value >= UINT_MAX)
            return false;
        *id = (unsigned int)value;
        line = end;
    }
    return true;
}

int rights_parse(struct rights *rights, const char *status)
{
    const char *groups = field_text(status, "Groups:");

    *rights =
        (struct rights){.capabilities = strtoull(field_text(status, "CapEff:") ?: "0", NULL, 16)};
    for (char *end; groups && rights->group_count < RIGHTS_MAX_GROUPS; groups = end) {
        gid_t group = (gid_t)strtoul(groups, &end, 10);

        if (end == groups)
            break;
        rights->groups[rights->group_count++] = group;
    }
    return parse_file_system_id(field_text(status, "Uid:"), &rights->uid) &&
                   parse_file_system_id(field_text(status, "Gid:"), &rights->gid)
               ? 0
               : -EINVAL;
}

static bool use_capabilities(uint64_t wanted)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];

    if (syscall(SYS_capget, &header, sets))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        sets[i].effective = sets[i].permitted & (uint32_t)(wanted >> 32 * i);
    return syscall(SYS_capset, &header, sets) == 0;
}

/* The C library's forms of these calls would change every thread. */
static bool assume(const struct rights *rights)
{
    bool is_us = rights->uid == geteuid();
    bool has_groups = use_capabilities(UINT64_MAX) &&
                      syscall(SYS_setgroups, rights->group_count, rights->groups) == 0 &&
                      syscall(SYS_setresgid, -1, rights->gid, -1) == 0;

    return (has_groups || is_us) && syscall(SYS_setresuid, -1, rights->uid, -1) == 0 &&
           use_capabilities(rights->capabilities);
}

int rights_act_with(const struct rights *rights, int (*act)(const void *context),
                    const void *context)
{
    struct rights ours = {geteuid(), getegid(), .capabilities = UINT64_MAX};
    int count = getgroups(RIGHTS_MAX_GROUPS, ours.groups), death_signal = 0;
    pid_t parent = getppid();

    ours.group_count = (size_t)MAX(count, 0);
    prctl(PR_GET_PDEATHSIG, &death_signal);
    /* A user who is not root would lose their capabilities on the way back from root. */
    prctl(PR_SET_KEEPCAPS, 1);

    int result = assume(rights) ? act(context) : -EPERM;

    assume(&ours);
    /* The kernel drops the signal at every change of rights. */
    prctl(PR_SET_PDEATHSIG, death_signal);
    if (death_signal && getppid() != parent)
        raise(death_signal);
    return result;
}
