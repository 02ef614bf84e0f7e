#include "monitor/node_memory.h"

#include <math.h>

#include "monitor/judged_job.h"

void node_memory_judge(const struct jobs *jobs, struct job *node)
{
    double slab_bytes = jobs->sources->node.unreclaimable_slab_bytes;
    double shmem_bytes = jobs->sources->node.shmem_bytes - jobs->processes->resting_shmem_bytes;

    FOR_EACH_AWAKE_JOB(job, jobs) {
        if (job->judged && job != node) {
            shmem_bytes -= job->judged->footprint.memory.shmem_bytes;
            continue;
        }
        FOR_EACH_MEMBER(process, job)
            shmem_bytes -= process->reading.memory.shmem_bytes;
    }
    shmem_bytes = fmax(shmem_bytes, 0);
    node->judged->footprint.parts = (struct parts){.seconds = jobs->tick->seconds,
                                                   .footprint_bytes = slab_bytes + shmem_bytes,
                                                   .shmem_bytes = shmem_bytes,
                                                   .slab_bytes = slab_bytes};
    judged_job_update_node(
        jobs, node, &(struct host_memory){.anon_bytes = slab_bytes, .shmem_bytes = shmem_bytes});
}
