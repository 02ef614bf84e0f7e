#include "monitor/job_limit.h"

static struct limit limit_of_node(const struct node_memory *node)
{
    double headroom_bytes = node->available_bytes + node->swap_free_bytes;

    return isnan(headroom_bytes) ? NO_LIMIT : (struct limit){LIMIT_NODE, NAN, headroom_bytes};
}

/* Managed memory fills the GPUs that the job uses, and what they cannot hold stays on the host. */
static void judge_managed(const struct series_set *set, const struct tick *tick, struct limit host)
{
    FOR_EACH_SERIES(series, set)
        if (series->view.verdict.signal == SIGNAL_DEVICE && series->limit.kind == LIMIT_DEVICE)
            host.headroom_bytes += series->limit.headroom_bytes;
    FOR_EACH_SERIES(series, set)
        if (series->view.verdict.signal == SIGNAL_UVM_MANAGED)
            series_forecast(series, tick, (struct limit){host.kind, NAN, host.headroom_bytes}, 0);
}

/* How fast memory rose along with a gauge; NAN if by too little to be the reason. */
static double memory_rate(const struct series_set *set, const struct tick *tick,
                          double since_seconds)
{
    double rate = set->host->peaks ? risk_pace(set->host->peaks, since_seconds) : NAN;

    return rate * (tick->seconds - since_seconds) >= set->options->detector.min_growth_bytes / 4
               ? rate
               : NAN;
}

static void put_gauge_first(struct series_set *set, struct job_gauges *gauges,
                            const struct tick *tick)
{
    struct gauge_outlook outlook = job_gauges_judge(gauges, set, tick);
    struct series *host = set->host;
    struct verdict *verdict = &host->view.verdict;
    bool is_at_risk = outlook.risk.level >= RISK_NEAR;

    if (outlook.kind == GAUGE_COUNT || (is_at_risk == verdict_is_at_risk(verdict)
                                            ? verdict->seconds_to_limit <= outlook.seconds_left
                                            : !is_at_risk))
        return;
    host->view.limit_kind = gauge_limit_kinds[outlook.kind];
    verdict->limit_bytes = gauge_is_in_bytes(outlook.kind) ? gauges->of[outlook.kind].limit : NAN;
    verdict->seconds_to_limit = outlook.seconds_left;
    verdict->risk = outlook.risk;
    verdict->risk.rate_bytes_per_second = memory_rate(set, tick, outlook.risk.since_seconds);
}

/* The node's limit must not stand in for a nearer one that cannot be read. Its warning is true. */
static void withhold_node_limit(struct series_view *view)
{
    if (view->limit_kind != LIMIT_NODE || verdict_is_at_risk(&view->verdict))
        return;
    view->limit_kind = LIMIT_NONE;
    view->verdict = verdict_from_trend(view->verdict.signal, view->verdict.trend);
}

void job_limit_judge(struct job_limit *limit, const struct jobs *jobs, const struct job *job,
                     struct series_set *set, const struct job_load *load, enum cause last_cause)
{
    struct series *host = set->host;
    double given_bytes = jobs->options->limit_bytes;
    struct cgroup_limits cgroups = job->members
                                       ? job_cgroups_update(&limit->cgroups, jobs, job, load)
                                       : (struct cgroup_limits){NO_LIMIT, false, UNLIMITED_GAUGE};
    struct limit memory = tighter_limit(cgroups.memory, limit_of_node(&jobs->sources->node));

    if (given_bytes > 0) {
        memory = (struct limit){LIMIT_GIVEN, given_bytes, given_bytes - host->view.bytes};
        cgroups.memory_unknown = false;
    }
    series_forecast(host, jobs->tick, memory, set->usage.host.kernel_bytes);
    judge_managed(set, jobs->tick, memory);
    job_gauges_update(&limit->gauges, jobs, job, set->usage.host.shmem_bytes, cgroups.pids,
                      load->tasks);
    put_gauge_first(set, &limit->gauges, jobs->tick);

    limit->unknown =
        job_gauges_unknown(&limit->gauges) | (cgroups.memory_unknown ? LIMIT_BIT(LIMIT_CGROUP) : 0);
    FOR_EACH_SERIES(series, set)
        if (cgroups.memory_unknown && !signal_is_on_device(series->view.verdict.signal))
            withhold_node_limit(&series->view);
    if (last_cause == CAUSE_SHARED_MEMORY &&
        limit->unknown & (LIMIT_BIT(LIMIT_DEV_SHM) | LIMIT_BIT(LIMIT_DESCRIPTORS)))
        withhold_node_limit(&host->view);
}

void job_limit_add_evidence(const struct job_limit *limit, const struct jobs *jobs,
                            const struct series_view *lead, struct finding *finding)
{
    finding->unknown_limits = limit->unknown;
    for (enum gauge_kind kind = 0; kind < GAUGE_COUNT; kind++) {
        if (gauge_share(limit->gauges.of[kind]) > fmax(gauge_share(finding->fullest), 0)) {
            finding->fullest_limit = gauge_limit_kinds[kind];
            finding->fullest = limit->gauges.of[kind];
        }
        if (gauge_limit_kinds[kind] != lead->limit_kind)
            continue;
        finding->gauge_limit = lead->limit_kind;
        finding->gauge_is_estimate = kind == GAUGE_DEV_SHM && isnan(limit->gauges.shm.used);
        finding->gauge = limit->gauges.of[kind];
        finding->gauge_pid = kind < PROCESS_GAUGES ? limit->gauges.fullest.pids[kind] : 0;
    }

    const struct process *process =
        finding->gauge_pid ? processes_find(jobs->processes, finding->gauge_pid) : NULL;

    if (process && finding->cause == CAUSE_NONE) {
        finding->pid = finding->gauge_pid;
        memcpy(finding->comm, process->reading.comm, COMM_SIZE);
    }
}
