#include "monitor/job_limit.h"

#include <math.h>

#define STEADY_READ_TICKS 120

static const struct limit no_limit = {LIMIT_NONE, NAN, NAN};

void shm_watch_add(struct shm_watch *watch, pid_t pid, const struct shm_room *room,
                   double shmem_bytes)
{
    if (watch->pid != pid)
        *watch = (struct shm_watch){.pid = pid, .first = *room, .first_shmem_bytes = shmem_bytes};
    watch->last = *room;
    watch->last_shmem_bytes = shmem_bytes;
}

/* The size of /dev/shm or the descriptor limit, if the growth is using them up. */
static struct limit limit_of_shm(const struct shm_watch *watch)
{
    const struct shm_room *room = &watch->last;
    double grown_bytes = watch->last_shmem_bytes - watch->first_shmem_bytes;
    double opened = room->descriptors - watch->first.descriptors;
    struct limit limit = no_limit;

    if (!watch->pid || grown_bytes <= 0)
        return no_limit;
    /* Shared memory from memfd or an anonymous mapping is not in /dev/shm. */
    if (room->used_bytes - watch->first.used_bytes >= grown_bytes / 2)
        limit =
            (struct limit){LIMIT_DEV_SHM, room->size_bytes, room->size_bytes - room->used_bytes};
    if (opened >= 4 && room->descriptor_limit > 0) {
        double spare = fmax(room->descriptor_limit - room->descriptors, 0);

        limit = tighter_limit(limit,
                              (struct limit){LIMIT_DESCRIPTORS, NAN, spare * grown_bytes / opened});
    }
    return limit;
}

static struct limit limit_of_cgroups(struct sources *sources, pid_t pid)
{
    struct cgroup_membership membership;

    if (sources->read_membership(sources, pid, &membership))
        return no_limit;
    return sources->read_cgroup_limit(sources, membership.process_path);
}

static struct limit limit_of_node(const struct node_memory *node, double bytes)
{
    double headroom_bytes = node->available_bytes + node->swap_free_bytes;

    return isnan(headroom_bytes)
               ? no_limit
               : (struct limit){LIMIT_NODE, bytes + headroom_bytes, headroom_bytes};
}

struct limit job_limit_find(struct job_limit *limit, const struct jobs *jobs, const struct job *job,
                            pid_t pid, const struct series_view *host)
{
    double given_bytes = jobs->options->limit_bytes;
    bool is_due = !limit->cgroup_read || host->verdict.trend.state == STATE_GROWING ||
                  tick_is_turn(jobs->tick, STEADY_READ_TICKS, job->serial);

    if (given_bytes > 0)
        return (struct limit){LIMIT_GIVEN, given_bytes, given_bytes - host->bytes};
    if (job->members && is_due)
        limit->cgroup = limit_of_cgroups(jobs->sources, pid);
    limit->cgroup_read = true;
    return tighter_limit(
        tighter_limit(limit->cgroup, limit_of_node(&jobs->sources->node, host->bytes)),
        limit_of_shm(&limit->shm));
}
