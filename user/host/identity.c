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

/* The length of the path up to the end of one part. */
static size_t length_through(const struct cgroup_path *path, size_t index)
{
    return (size_t)(path->parts[index] - path->text) + strlen(path->parts[index]);
}

/* Where a user's own service manager begins, or `count`. Below it the user chooses the names. */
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

static bool find_slurm(const struct cgroup_path *path, struct job_key *key, size_t *length)
{
    for (size_t i = 1; i < user_manager_index(path); i++) {
        const char *part = path->parts[i];
        bool v2 = text_ends_with(path->parts[i - 1], "slurmstepd.scope");
        bool v1 = i >= 2 && text_starts_with(path->parts[i - 2], "slurm") &&
                  is_numbered(path->parts[i - 1], "uid_");

        if ((v1 || v2) && is_numbered(part, "job_"))
            text_copy(key->id, sizeof(key->id), part + strlen("job_"));
        else if (v2 && identity_is_sluid(part))
            text_copy(key->id, sizeof(key->id), part);
        else
            continue;
        *length = length_through(path, i);
        return true;
    }
    return false;
}

static bool find_pod(const struct cgroup_path *path, struct job_key *key, size_t *length)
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
        /* In "slice:runtime:ID" each container has a cgroup, and the pod has none. */
        *length = strchr(part, ':') ? 0 : length_through(path, i);
        return true;
    }
    return false;
}

static bool find_container(const struct cgroup_path *path, struct job_key *key, size_t *length)
{
    for (size_t i = path->count; i-- > 0;) {
        const char *part = path->parts[i];
        size_t end = strlen(part) - (text_ends_with(part, ".scope") ? strlen(".scope") : 0);
        const char *id = end >= 64 ? part + end - 64 : NULL;

        if (id && strspn(id, HEX) == 64 && (id == part || id[-1] == '-' || id[-1] == ':')) {
            text_copy(key->id, 64 + 1, id);
            *length = length_through(path, i);
            return true;
        }
    }
    return false;
}

static bool find_unit(const struct cgroup_path *path, struct job_key *key, size_t *length)
{
    /* These hold other people's work, not work of their own. */
    static const char *const hosts[] = {
        "user@*",  "ssh.*",  "sshd.*",  "ssh@*",    "sshd@*",
        "*getty*", "cron.*", "crond.*", "slurmd.*", "*terminal-server*",
        NULL};
    size_t manager = user_manager_index(path);

    for (size_t i = path->count; i-- > 0;) {
        if (!text_ends_with(path->parts[i], ".service"))
            continue;
        if (text_matches_any(path->parts[i], hosts))
            return false;
        /* Two users can each have a unit of one name. */
        if (manager < i)
            text_format(key->id, sizeof(key->id), "%s/", path->parts[manager]);
        text_append(key->id, sizeof(key->id), "%s", path->parts[i]);
        *length = length_through(path, i);
        return true;
    }
    return false;
}

size_t identity_from_cgroup(const char *text, struct job_key *key)
{
    static const struct {
        enum job_kind kind;
        bool (*find)(const struct cgroup_path *, struct job_key *, size_t *);
    } finders[] = {{JOB_SLURM, find_slurm},
                   {JOB_POD, find_pod},
                   {JOB_CONTAINER, find_container},
                   {JOB_UNIT, find_unit}};
    struct cgroup_path path = {0};
    char *rest = text_copy(path.text, sizeof(path.text), text);
    size_t length = 0;

    *key = (struct job_key){JOB_TREE, ""};
    /* A container's supervisor carries the container's ID, and is no part of it. */
    if (strstr(text, "/crio-conmon-") || strstr(text, "/libpod-conmon-"))
        return 0;
    for (const char *part; path.count < MAX_DEPTH && (part = strsep(&rest, "/"));)
        if (*part)
            path.parts[path.count++] = part;
    for (size_t i = 0; i < ARRAY_SIZE(finders); i++) {
        if (finders[i].find(&path, key, &length)) {
            key->kind = finders[i].kind;
            break;
        }
    }
    return length;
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
