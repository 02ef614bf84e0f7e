#include "monitor/job_cause.h"

/* One odd moment, such as the threads going at an exit, does not overturn a cause. */
#define OVERTURN_TICKS 6

/* Names the process that grows fastest in the same signal or, failing that, the main one. */
static void name_process(struct finding *finding, const struct job *job,
                         const struct job_name *name, enum signal signal)
{
    double fastest = 0;

    finding->pid = name->main.pid;
    memcpy(finding->comm, name->main_comm, COMM_SIZE);
    if (finding->cause == CAUSE_PROCESSES || finding->cause == CAUSE_COPY_ON_WRITE)
        return;
    FOR_EACH_MEMBER(process, job) {
        FOR_EACH_SERIES(series, process->series) {
            const struct verdict *verdict = &series->view.verdict;

            if (verdict->signal == signal && verdict->trend.rate_bytes_per_second > fastest) {
                fastest = verdict->trend.rate_bytes_per_second;
                finding->pid = process->reading.id.pid;
                memcpy(finding->comm, process->reading.comm, COMM_SIZE);
            }
        }
    }
}

void job_cause_update(struct job_cause *cause, const struct job *job, const struct job_name *name,
                      struct verdict *host)
{
    if (host->trend.state != STATE_GROWING) {
        cause->host = (struct finding){.cause = CAUSE_NONE};
        return;
    }

    struct finding finding = cause_find(&cause->history, &host->trend);
    bool dissents = finding.cause != cause->host.cause && cause->host.span_seconds > 0;

    cause->dissenting_ticks = dissents ? cause->dissenting_ticks + 1 : 0;
    if (finding.cause != CAUSE_NONE && (!dissents || cause->dissenting_ticks >= OVERTURN_TICKS))
        cause->host = finding;
    else if (cause->host.cause == CAUSE_NONE)
        cause->host.cause = job->key.kind == JOB_NODE ? CAUSE_KERNEL : CAUSE_ANONYMOUS;
    name_process(&cause->host, job, name, SIGNAL_HOST);
    host->cause = cause->host.cause;
}

struct finding job_cause_finding(const struct job_cause *cause, const struct job *job,
                                 const struct job_name *name, const struct verdict *lead)
{
    struct finding finding = {.cause = lead->cause};

    if (lead->cause == cause->host.cause && lead->signal == SIGNAL_HOST)
        return cause->host;
    name_process(&finding, job, name, lead->signal);
    return finding;
}
