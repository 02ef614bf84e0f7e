#include "monitor/job_screening.h"

#include <math.h>

#include "base/macros.h"
#include "monitor/judged_job.h"

#define CGROUP_READ_TICKS 6
#define YOUNG_TICKS       24 /* A new job's cgroup is read at each, since it may not live for long */

/* A job that has this much is judged, which leaves time to see the rest go. */
#define NOTABLE_GAUGE_SHARE 0.125
#define NOTABLE_SHMEM_BYTES MIB /* A container's /dev/shm is often only 64 MiB */
#define NOTABLE_TASKS       16

static struct standing standing_of(const struct jobs *jobs, struct job *job)
{
    struct standing standing = {
        .is_alarm = job->judged && series_set_is_alarm(job->judged->series),
        .inherited =
            job->has_episode || (!job->interest.known && jobs_is_inherited(jobs, &job->key)),
    };
    bool is_due = jobs->tick->number < job->first_tick + YOUNG_TICKS ||
                  tick_is_turn(jobs->tick, CGROUP_READ_TICKS, job->serial);
    unsigned int tasks = 0;
    struct host_memory charged = {0};

    job->has_episode = false;
    FOR_EACH_MEMBER(process, job) {
        standing.bytes += process_rough_bytes(process);
        standing.uses_gpu |= process->uses_gpu;
        tasks += process->reading.threads;
        for (enum gauge_kind kind = 0; kind < PROCESS_GAUGES; kind++)
            standing.nears_limits |=
                gauge_share(process->reading.gauges[kind]) >= NOTABLE_GAUGE_SHARE;
    }
    standing.nears_limits |= tasks >= NOTABLE_TASKS;
    if (job->judged)
        job->cgroup_bytes = job->cgroup ? charged_bytes(&job->judged->footprint.memory) : 0;
    else if (job->cgroup && is_due &&
             jobs->sources->read_cgroup_memory(jobs->sources, job->cgroup, &charged) == 0)
        job->cgroup_bytes = charged_bytes(&charged);
    standing.nears_limits |= charged.shmem_bytes >= NOTABLE_SHMEM_BYTES;
    standing.bytes = fmax(standing.bytes, job->cgroup_bytes);
    return standing;
}

void jobs_screen(struct jobs *jobs, struct selection *selection)
{
    FOR_EACH_AWAKE_JOB(job, jobs) {
        if (job->key.kind == JOB_NODE || job == jobs->only)
            job->interest.judged = job->interest.exported = true;
        else
            selection_offer(selection, jobs->tick->seconds, &job->interest, standing_of(jobs, job));
    }
    selection_decide(selection);
}
