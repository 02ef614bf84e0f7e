/* The memory controller, on cgroup v1 or v2: which job a process is in, its use and its limits. */
#pragma once

#include "model/job.h"
#include "model/reading.h"

#define CGROUP_PATH_SIZE 512

/* Where the controller's hierarchy is mounted. `folder` is empty if it is not. */
struct cgroup_mount {
    char folder[CGROUP_PATH_SIZE];
    char root[CGROUP_PATH_SIZE];   /* The cgroup that `folder` shows */
    char origin[CGROUP_PATH_SIZE]; /* Our cgroup namespace's root, where `folder` shows more */
    bool v1;
};

struct cgroup_membership {
    struct job_key job;                  /* JOB_TREE if the cgroups name none */
    char job_path[CGROUP_PATH_SIZE];     /* Empty unless the job has a memory cgroup to itself */
    char process_path[CGROUP_PATH_SIZE]; /* The process's own memory cgroup */
};

void cgroup_find_mount(struct cgroup_mount *mount);

/* Takes one line of /proc/self/mountinfo into account. */
void cgroup_parse_mount(const char *line, struct cgroup_mount *mount);

/* From the text of /proc/PID/cgroup, whose memory path is relative to `origin`. */
void cgroup_parse_membership(const char *text, const char *origin,
                             struct cgroup_membership *membership);

/* Also turns a SLUID into Slurm's job number, where it can. Returns 0 or a negative errno. */
int cgroup_read_membership(const struct cgroup_mount *mount, pid_t pid,
                           struct cgroup_membership *membership);

/* Anonymous, shared, mapped-file and swap memory, from memory.stat. Returns 0 or -errno. */
int cgroup_read_memory(const struct cgroup_mount *mount, const char *path,
                       struct host_memory *memory);

/* The limit with the least room, from `path` up to the root. Page cache counts as room. */
struct limit cgroup_tightest_limit(const struct cgroup_mount *mount, const char *path,
                                   double swap_free_bytes);
