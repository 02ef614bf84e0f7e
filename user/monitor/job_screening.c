#include "monitor/job_screening.h"

#include <math.h>

#include "monitor/judged_job.h"

#define CGROUP_READ_TICKS 6

static struct standing standing_of(const struct jobs *jobs, struct job *job)
{
    struct standing standing = {
        .growing = job->judged && series_set_is_growing(job->judged->series),
        .inherited = !job->interest.known && judged_job_is_inherited(jobs, job),
    };
    bool is_due = !job->interest.known || tick_is_turn(jobs->tick, CGROUP_READ_TICKS, job->serial);
    struct host_memory charged;

    FOR_EACH_MEMBER(process, job) {
        standing.bytes += process_rough_bytes(process);
        standing.uses_gpu |= process->uses_gpu;
    }
    if (job->judged)
        job->cgroup_bytes = job->cgroup ? job->judged->footprint.parts.footprint_bytes : 0;
    else if (job->cgroup && is_due &&
             jobs->sources->read_cgroup_memory(jobs->sources, job->cgroup, &charged) == 0)
        job->cgroup_bytes = footprint_bytes(&charged);
    standing.bytes = fmax(standing.bytes, job->cgroup_bytes);
    return standing;
}

void jobs_screen(struct jobs *jobs, struct selection *selection)
{
    FOR_EACH_JOB(job, jobs) {
        if (job->key.kind == JOB_NODE || job == jobs->only)
            job->interest.judged = job->interest.exported = true;
        else
            selection_offer(selection, jobs->tick->seconds, &job->interest, standing_of(jobs, job));
    }
    selection_decide(selection);
}
