#include "host/identity.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

#define MAX_DEPTH 32
#define HEX       "0123456789abcdef"
#define DIGITS    "0123456789"

struct cgroup_path {
    char text[1024];
    const char *parts[MAX_DEPTH];
    size_t count;
};

static bool is_unit(const char *part)
{
    return text_ends_with(part, ".service") || text_ends_with(part, ".scope");
}

/*
 * The first part that is no slice, or `count`. Root names the cgroups down to it. Below it they may
 * have been delegated, to a user's service manager, a service or a container.
 */
static size_t first_below_slices(const struct cgroup_path *path)
{
    size_t i = 0;

    while (i < path->count &&
           (text_ends_with(path->parts[i], ".slice") || strcmp(path->parts[i], "..") == 0))
        i++;
    return i;
}

/* Where a user's own service manager begins, or `count`. */
static size_t user_manager_index(const struct cgroup_path *path)
{
    size_t i = 0;

    while (i < path->count && fnmatch("user@*.service", path->parts[i], 0) != 0)
        i++;
    return i;
}

static bool is_numbered(const char *name, const char *prefix)
{
    const char *number = text_starts_with(name, prefix) ? name + strlen(prefix) : "";

    return *number && !number[strspn(number, DIGITS)];
}

bool identity_is_sluid(const char *id)
{
    return id[0] == 's' && strspn(id + 1, DIGITS "ABCDEFGHJKMNPQRSTVWXYZ") == 13 && !id[14];
}

/* Each of these returns the index of the part that names the job, or else `count`. */

static size_t find_slurm(const struct cgroup_path *path, struct job_key *key)
{
    size_t top = first_below_slices(path);
    bool v2 = top + 1 < path->count && text_ends_with(path->parts[top], "slurmstepd.scope");
    bool v1 = top + 2 < path->count && text_starts_with(path->parts[top], "slurm") &&
              !is_unit(path->parts[top]) && is_numbered(path->parts[top + 1], "uid_");
    size_t index = top + (v2 ? 1 : 2);

    if ((v1 || v2) && is_numbered(path->parts[index], "job_"))
        text_copy(key->id, sizeof(key->id), path->parts[index] + strlen("job_"));
    else if (v2 && identity_is_sluid(path->parts[index]))
        text_copy(key->id, sizeof(key->id), path->parts[index]);
    else
        return path->count;
    return index;
}

static size_t find_pod(const struct cgroup_path *path, struct job_key *key)
{
    bool in_kubepods = false;

    for (size_t i = 0; i < user_manager_index(path); i++) {
        const char *part = path->parts[i];
        const char *slice = strstr(part, "-pod");
        const char *uid = slice ? slice + 4 : text_starts_with(part, "pod") ? part + 3 : "";
        size_t uid_length = strspn(uid, HEX "-_");

        in_kubepods = in_kubepods || strstr(part, "kubepods");
        if (!in_kubepods || (uid_length != 32 && uid_length != 36))
            continue;
        text_copy(key->id, uid_length + 1, uid);
        for (char *at = key->id; (at = strchr(at, '_'));)
            *at = '-';
        return i;
    }
    return path->count;
}

static size_t find_container(const struct cgroup_path *path, struct job_key *key)
{
    for (size_t i = path->count; i-- > 0;) {
        const char *part = path->parts[i];
        size_t end = strlen(part) - (text_ends_with(part, ".scope") ? strlen(".scope") : 0);
        const char *id = end >= 64 ? part + end - 64 : NULL;

        if (id && strspn(id, HEX) == 64 && (id == part || id[-1] == '-' || id[-1] == ':')) {
            text_copy(key->id, 64 + 1, id);
            return i;
        }
    }
    return path->count;
}

static size_t find_unit(const struct cgroup_path *path, struct job_key *key)
{
    /* These hold other people's work, not work of their own. */
    static const char *const hosts[] = {
        "user@*",  "ssh.*",  "sshd.*",  "ssh@*",    "sshd@*",
        "*getty*", "cron.*", "crond.*", "slurmd.*", "*terminal-server*",
        NULL};
    size_t top = first_below_slices(path);

    for (size_t i = path->count; i-- > 0;) {
        if (!text_ends_with(path->parts[i], ".service"))
            continue;
        if (text_matches_any(path->parts[i], hosts))
            break;
        /* Two users, or two containers, can each have a unit of one name. */
        if (top < i)
            text_format(key->id, sizeof(key->id), "%s/", path->parts[top]);
        text_append(key->id, sizeof(key->id), "%s", path->parts[i]);
        return i;
    }
    return path->count;
}

/* Without systemd, the engines keep their cgroups in plain folders at the top. */
static bool is_roots_to_name(const struct cgroup_path *path, size_t index)
{
    static const char *const engines[] = {"docker", "libpod_parent", "kubepods", NULL};
    static const char *const classes[] = {"burstable", "besteffort", NULL};
    size_t top = first_below_slices(path);

    return index <= top ||
           (text_matches_any(path->parts[top], engines) &&
            (index == top + 1 ||
             (index == top + 2 && text_matches_any(path->parts[top + 1], classes))));
}

struct identity identity_from_cgroup(const char *text)
{
    static const struct {
        enum job_kind kind;
        size_t (*find)(const struct cgroup_path *, struct job_key *);
    } finders[] = {{JOB_SLURM, find_slurm},
                   {JOB_POD, find_pod},
                   {JOB_CONTAINER, find_container},
                   {JOB_UNIT, find_unit}};
    struct cgroup_path path = {0};
    char *rest = text_copy(path.text, sizeof(path.text), text);
    struct identity identity = {.job = {JOB_TREE, ""}};

    /* A container's supervisor carries the container's ID, and is no part of it. */
    if (strstr(text, "/crio-conmon-") || strstr(text, "/libpod-conmon-"))
        return identity;
    for (const char *part; path.count < MAX_DEPTH && (part = strsep(&rest, "/"));)
        if (*part)
            path.parts[path.count++] = part;
    for (size_t i = 0; i < ARRAY_SIZE(finders) && identity.job.kind == JOB_TREE; i++) {
        size_t index = finders[i].find(&path, &identity.job);

        if (index == path.count)
            continue;
        identity.job.kind = finders[i].kind;
        identity.parent_length = (size_t)(path.parts[index] - path.text);
        /* In "slice:runtime:ID" each container has a cgroup, and the pod has none. */
        if (identity.job.kind != JOB_POD || !strchr(path.parts[index], ':'))
            identity.length = identity.parent_length + strlen(path.parts[index]);
        identity.is_roots_to_name =
            identity.job.kind == JOB_SLURM || is_roots_to_name(&path, index);
    }
    return identity;
}

bool identity_starts_jobs(const char *comm)
{
    static const char *const names[] = {
        "sh",     "ash",      "bash",   "dash",     "zsh",         "fish",   "ksh",  "csh",
        "tcsh",   "tmux*",    "screen", "SCREEN",   "sshd*",       "sudo",   "su",   "login",
        "init",   "systemd",  "tini",   "cron",     "crond",       "slurmd", "make", "xargs",
        "runsv*", "memcreep", "zellij", "jupyter*", "supervisord", NULL};

    return text_matches_any(comm, names);
}

bool identity_starts_workers(const char *comm)
{
    static const char *const names[] = {"torchrun", "pt_elastic", "accelerate", "deepspeed", NULL};

    return text_matches_any(comm, names);
}
