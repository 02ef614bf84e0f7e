/* What the scripted node's files share, and no test needs to see. */
#pragma once

#include <semaphore.h>

#include "scripted_node.h"

#define MAX_PROCESSES 1024
#define MAX_CGROUPS   16

struct scripted_world {
    struct sources sources;
    struct scripted_process processes[MAX_PROCESSES];
    size_t process_count;
    struct scripted_cgroup cgroups[MAX_CGROUPS];
    size_t cgroup_count;
    struct device_report report;
    struct pool_reading pool;
    unsigned short random_state[3];
    sem_t blocked;
};

extern struct scripted_world world;

#define FOR_EACH_LIVE(process)                                                                     \
    for (struct scripted_process * (process) = world.processes;                                    \
         (process) < world.processes + world.process_count; (process)++)                           \
        if ((process)->alive)

/* NULL unless it is alive. */
struct scripted_process *with_pid(pid_t pid);

pid_t parent_pid(const struct scripted_process *process);
double shared_mib(const struct scripted_process *process);
bool is_below(const char *path, const char *ancestor);

/* What is charged to a cgroup and those below it; with "" the whole node's. */
struct host_memory charged(const char *path);

double room_bytes(const struct scripted_cgroup *cgroup);

/* Sources that read the node, for a monitor that is about to start. */
struct sources *new_scripted_sources(void);
