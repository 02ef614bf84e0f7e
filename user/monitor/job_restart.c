#include "monitor/job_restart.h"

#define TEARDOWN_TICKS 12

bool job_restart_just_lost_main(const struct job_restart *restart, const struct tick *tick)
{
    return restart->main_gone_tick && tick->number < restart->main_gone_tick + TEARDOWN_TICKS;
}

void job_restart_update(struct job_restart *restart, const struct jobs *jobs,
                        const struct process_id *main, double last_bytes, double bytes)
{
    const struct process *found = processes_find(jobs->processes, main->pid);

    if (main->pid && !(found && same_process(&found->reading.id, main))) {
        restart->bytes_with_last_main = last_bytes;
        restart->main_gone_tick = jobs->tick->number;
    }
    restart->restarted = !jobs->options->one_job &&
                         job_restart_just_lost_main(restart, jobs->tick) &&
                         bytes < restart->bytes_with_last_main / 2;
}
