#include "monitor/ceiling.h"

#include <math.h>

static const struct limit no_limit = {LIMIT_NONE, NAN, NAN};

void shm_watch_add(struct shm_watch *watch, pid_t pid, const struct shm_room *room,
                   double shmem_bytes)
{
    if (watch->pid != pid)
        *watch = (struct shm_watch){.pid = pid, .first = *room, .first_shmem_bytes = shmem_bytes};
    watch->last = *room;
    watch->last_shmem_bytes = shmem_bytes;
}

struct limit limit_of_shm(const struct shm_watch *watch)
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

struct limit limit_of_cgroups(const struct tick *tick, pid_t pid)
{
    struct cgroup_membership membership;

    if (cgroup_read_membership(&tick->cgroups, pid, &membership))
        return no_limit;
    return cgroup_tightest_limit(&tick->cgroups, membership.process_path,
                                 tick->node.swap_free_bytes);
}

struct limit limit_of_node(const struct tick *tick, double bytes)
{
    double headroom_bytes = tick->node.available_bytes + tick->node.swap_free_bytes;

    return isnan(headroom_bytes)
               ? no_limit
               : (struct limit){LIMIT_NODE, bytes + headroom_bytes, headroom_bytes};
}
