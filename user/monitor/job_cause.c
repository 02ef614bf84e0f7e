#include "monitor/job_cause.h"

/* One odd moment, such as the threads going at an exit, does not overturn a cause. */
#define OVERTURN_TICKS 6

/* A process that has not been judged to grow may still be what puts its job at risk. */
static double rate_since(const struct series *series, double since_seconds)
{
    const struct sample_buffer *samples = &series->samples;
    size_t first =
        FIRST_WHERE(seconds, samples->seconds, samples->count, *seconds >= since_seconds);

    if (verdict_is_growing(&series->view.verdict) || first + 1 >= samples->count)
        return series->view.verdict.trend.rate_bytes_per_second;
    return (samples->bytes[samples->count - 1] - samples->bytes[first]) /
           (samples->seconds[samples->count - 1] - since_seconds);
}

/* Names the process that rises fastest in the same signal or, failing that, the main one. */
static void name_process(struct finding *finding, const struct job *job,
                         const struct job_name *name, const struct verdict *of_job)
{
    double fastest = 0;

    finding->pid = name->main.pid;
    memcpy(finding->comm, name->main_comm, COMM_SIZE);
    if (finding->cause == CAUSE_PROCESSES || finding->cause == CAUSE_COPY_ON_WRITE)
        return;
    FOR_EACH_MEMBER(process, job) {
        FOR_EACH_SERIES(series, process->series) {
            double rate = rate_since(series, of_job->risk.since_seconds);

            if (series->view.verdict.signal == of_job->signal && rate > fastest) {
                fastest = rate;
                finding->pid = process->reading.id.pid;
                memcpy(finding->comm, process->reading.comm, COMM_SIZE);
            }
        }
    }
}

/* What is not in brk's heap is in a mapping, but that need not be a new one. */
static enum channel mapping_channel(const struct job *job, double bytes)
{
    double mapped_bytes = 0, remapped_bytes = 0;

    FOR_EACH_MEMBER(process, job) {
        mapped_bytes += fmax(process->reading.counters.of[COUNTER_MMAP_BYTES], 0);
        remapped_bytes += fmax(process->reading.counters.of[COUNTER_MREMAP_BYTES], 0);
    }
    if (mapped_bytes + remapped_bytes < bytes / 2)
        return CHANNEL_FILLING;
    return mapped_bytes < bytes / 2 ? CHANNEL_MREMAP : CHANNEL_MMAP;
}

void job_cause_update(struct job_cause *cause, const struct job *job, const struct job_name *name,
                      struct verdict *host, const struct host_memory *memory)
{
    struct trend rise = {.rate_bytes_per_second = verdict_rate(host),
                         .since_seconds = verdict_since_seconds(host)};

    /* A job can run out of descriptors, say, while its memory is flat. */
    if (!(rise.rate_bytes_per_second > 0)) {
        cause->host = (struct finding){.cause = CAUSE_NONE};
        return;
    }

    struct finding finding = cause_find(&cause->history, &rise);
    bool dissents = finding.cause != cause->host.cause && cause->host.span_seconds > 0;

    if (finding.channel == CHANNEL_MMAP)
        finding.channel = mapping_channel(job, finding.bytes);
    cause->dissenting_ticks = dissents ? cause->dissenting_ticks + 1 : 0;
    if (finding.cause != CAUSE_NONE && (!dissents || cause->dissenting_ticks >= OVERTURN_TICKS))
        cause->host = finding;
    else if (cause->host.cause == CAUSE_NONE)
        cause->host.cause =
            job->key.kind == JOB_NODE || memory->kernel_bytes > footprint_bytes(memory)
                ? CAUSE_KERNEL
                : CAUSE_ANONYMOUS;
    name_process(&cause->host, job, name, host);
    host->cause = cause->host.cause;
}

struct finding job_cause_finding(const struct job_cause *cause, const struct job *job,
                                 const struct job_name *name, const struct verdict *lead)
{
    struct finding finding = {.cause = lead->cause};

    if (lead->cause == cause->host.cause && lead->signal == SIGNAL_HOST &&
        lead->cause != CAUSE_NONE)
        return cause->host;
    name_process(&finding, job, name, lead);
    return finding;
}
