#include "monitor/job_name.h"

#include "base/text.h"

#define MAX_ANCESTORS 64

pid_t job_name_leader(const struct job_name *name, const struct jobs *jobs)
{
    const struct process *process = processes_find(jobs->processes, name->main.pid);

    if (jobs->options->one_job)
        return jobs->options->root_pid;
    for (int i = 0; process && i < MAX_ANCESTORS; i++) {
        const struct process *parent = processes_find(jobs->processes, process->reading.parent_pid);

        if (!parent || parent->job != process->job ||
            !(process->reading.forked || strcmp(parent->reading.comm, process->reading.comm) == 0))
            break;
        process = parent;
    }
    return process ? process->reading.id.pid : 0;
}

/*
 * Root's processes, such as a scheduler's, stand beside most jobs. But one that uses a GPU could
 * have its lines quoted, and like a second user's it makes the job no one user's for good.
 */
static void find_owner(struct job_name *name, const struct job *job, const struct process *main)
{
    bool root_uses_gpu = false;

    FOR_EACH_MEMBER(process, job) {
        root_uses_gpu |= process->has_uid && !process->uid && (process->uses_gpu || process->pool);
        if (!process->has_uid || !process->uid)
            continue;
        name->is_shared |= name->first_user && name->first_user != process->uid;
        name->first_user = name->first_user ?: process->uid;
    }
    name->is_shared |= root_uses_gpu && name->first_user;
    name->description.has_owner = main->has_uid && !name->is_shared;
    /* What is left after a kill is often root's. */
    name->owner_uid = main->uid ?: name->owner_uid;
    name->description.owner_uid = name->owner_uid;
}

void job_name_update(struct job_name *name, const struct job *job)
{
    const struct process *main = NULL;
    double most = -1;

    FOR_EACH_MEMBER(process, job) {
        double weight = footprint_bytes(&process->memory) * (process->reading.forked ? 0.1 : 1) *
                        (same_process(&process->reading.id, &name->main) ? 2 : 1);

        if (weight > most) {
            most = weight;
            main = process;
        }
    }
    if (!main)
        return;
    name->asked &= same_process(&main->reading.id, &name->main);
    name->main = main->reading.id;
    find_owner(name, job, main);
    memcpy(name->main_comm, main->reading.comm, COMM_SIZE);
    if (!name->description.name[0])
        text_copy(name->description.name, NAME_SIZE, main->reading.comm);
}
