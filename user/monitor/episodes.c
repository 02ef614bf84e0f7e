#include "monitor/episodes.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/macros.h"
#include "growth/tracker.h"
#include "monitor/grouping.h"
#include "monitor/judged_job.h"
#include "monitor/reached_level.h"
#include "monitor/recovery.h"
#include "monitor/victim_name.h"

#define MAX_KILLED_JOBS   256
#define KILL_KEPT_SECONDS 3600 /* After the job has ended */
/* Memory falls as a job exits. It gets this many ticks to go before it is said to have stopped. */
#define EXIT_TICKS 4
/* What is left of a job after a kill still looks as if it grew, and more kills often follow. */
#define AFTERMATH_TICKS 12
/* A job that keeps catching errors always has one whose fate is open. */
#define FATE_WAIT_SECONDS 60

struct open_episode {
    struct open_episode *next;
    struct episode_view view;
    struct tracker tracker;
    struct recovery recovery;
    struct reached_level level;
    double alarm_seconds; /* When it last took a verdict */
    bool is_inherited;    /* Until its job has been looked for */
};

struct killed_job {
    struct oom_count count;
    struct oom_kill victim;
    struct victim_name name;
    bool fresh;
    uint64_t recorded_tick;
    double alive_seconds;
};

struct episodes {
    struct open_episode *entries;
    struct killed_job killed[MAX_KILLED_JOBS];
    size_t killed_count;
    double kills_dropped;
};

static struct open_episode *add_entry(struct episodes *episodes)
{
    struct open_episode *entry = calloc(1, sizeof(*entry));

    if (entry) {
        entry->tracker = (struct tracker){.max_pause = EXIT_TICKS, .ongoing = true};
        entry->level = NO_REACHED_LEVEL;
        LL_PREPEND(episodes->entries, entry);
    }
    return entry;
}

struct episodes *episodes_new(void)
{
    return calloc(1, sizeof(struct episodes));
}

void episodes_free(struct episodes *episodes)
{
    while (episodes && episodes->entries) {
        struct open_episode *entry = episodes->entries;

        episodes->entries = entry->next;
        free(entry);
    }
    for (size_t i = 0; episodes && i < episodes->killed_count; i++)
        victim_name_take(&episodes->killed[i].name);
    free(episodes);
}

static struct killed_job *find_killed(struct episodes *episodes, const struct job_key *key)
{
    for (size_t i = 0; i < episodes->killed_count; i++)
        if (same_job(&episodes->killed[i].count.job, key))
            return &episodes->killed[i];
    return NULL;
}

static void forget_killed(struct episodes *episodes, size_t index)
{
    victim_name_take(&episodes->killed[index].name);
    episodes->killed_count--;
    memmove(episodes->killed + index, episodes->killed + index + 1,
            (episodes->killed_count - index) * sizeof(*episodes->killed));
}

void episodes_note_kill(struct episodes *episodes, const struct jobs *jobs,
                        const struct oom_kill *kill)
{
    struct job_key key = grouping_identify(jobs, &kill->id, kill->parent_pid, kill->cgroup);
    struct killed_job *killed = find_killed(episodes, &key);

    if (!killed) {
        if (episodes->killed_count == MAX_KILLED_JOBS) {
            episodes->kills_dropped += episodes->killed[0].fresh;
            forget_killed(episodes, 0);
        }
        killed = &episodes->killed[episodes->killed_count++];
        *killed = (struct killed_job){.count.job = key};
    }
    /* The kernel may mark several threads of one process. */
    if (same_process(&killed->victim.id, &kill->id))
        return;
    killed->count.kills++;
    killed->victim = *kill;
    victim_name_note(&killed->name, jobs, &key, kill);
    killed->fresh = true;
    killed->alive_seconds = jobs->tick->seconds;
}

static struct open_episode *find_ongoing(const struct episodes *episodes, const struct job_key *key)
{
    struct open_episode *entry = episodes->entries;

    while (entry && !(entry->view.episode.outcome == OUTCOME_ONGOING &&
                      same_job(&entry->view.episode.job, key)))
        entry = entry->next;
    return entry;
}

static const struct job *find_ended(const struct jobs *jobs, const struct job_key *key)
{
    const struct job *job = jobs->ended;

    while (job && !same_job(&job->key, key))
        job = job->next_ended;
    return job;
}

/* An episode that began as one user's, or as nobody's, never passes to another user. */
static void copy_description(struct episode *episode, const struct job_description *description)
{
    const struct job_description *old = &episode->description;
    bool keeps_owner =
        !old->name[0] || (old->has_owner && (old->owner_uid == description->owner_uid ||
                                             (old->owner_uid == 0 && !episode->gpu_oom.count)));

    episode->description = *description;
    episode->description.has_owner &= keeps_owner;
}

static void copy_verdict(struct episode *episode, const struct judged_job *judged)
{
    const struct series_view *lead = &judged->series->lead->view;
    struct verdict before = episode->verdict;

    copy_description(episode, &judged->name.description);
    episode->verdict = lead->verdict;
    /* Growth that has stopped at the limit is still what happened. */
    if (verdict_is_growing(&before) && !verdict_is_growing(&lead->verdict) &&
        before.signal == lead->verdict.signal)
        episode->verdict.trend = before.trend;
    episode->limit_kind = lead->limit_kind;
    episode->bytes = lead->bytes;
    memcpy(episode->device, lead->device, DEVICE_SIZE);
    if (verdict_is_alarm(&lead->verdict)) {
        episode->pid = judged->finding.pid;
        memcpy(episode->comm, judged->finding.comm, COMM_SIZE);
        episode->words = finding_in_words(&judged->finding);
    }
}

/* `job` may be NULL, or not have been judged. */
static void make_news(struct open_episode *entry, const struct job *job)
{
    const struct series_set *set = job && job->judged ? job->judged->series : NULL;
    const struct series *gpu = NULL;

    entry->view.news = true;
    FOR_EACH_SERIES(series, set) {
        if (series->recent && series->view.verdict.signal == SIGNAL_HOST)
            entry->view.host_samples = *series->recent;
        else if (series->recent && gpu != set->lead &&
                 (!gpu || series == set->lead || series->view.bytes > gpu->view.bytes))
            gpu = series;
    }
    if (gpu) {
        entry->view.device_samples = *gpu->recent;
        memcpy(entry->view.device, gpu->view.device, DEVICE_SIZE);
        entry->view.device_signal = gpu->view.verdict.signal;
    }
}

/* A series that takes over, as another GPU may in an exit, brings its own past. */
static void note_level(struct open_episode *entry, const struct tick *tick,
                       const struct series *lead)
{
    const struct episode *episode = &entry->view.episode;
    const struct sample_buffer *past = lead->recent;
    double age_seconds = tick->boot_seconds - episode->detected_boot_seconds;

    if (lead->view.verdict.signal != episode->verdict.signal ||
        strcmp(lead->view.device, episode->device) != 0) {
        entry->level = NO_REACHED_LEVEL;
        for (size_t i = 0; past && i < past->count; i++)
            if (tick->seconds - past->seconds[i] <= age_seconds)
                reached_level_add(&entry->level, past->seconds[i], past->bytes[i]);
    }
    reached_level_add(&entry->level, tick->seconds, lead->view.bytes);
}

static void take_verdict(struct open_episode *entry, const struct jobs *jobs, const struct job *job)
{
    struct episode *episode = &entry->view.episode;
    enum risk_level before = episode->verdict.risk.level;

    note_level(entry, jobs->tick, job->judged->series->lead);
    copy_verdict(episode, job->judged);
    entry->alarm_seconds = jobs->tick->seconds;
    if (!verdict_is_at_risk(&episode->verdict) || episode->verdict.risk.level <= before)
        return;
    entry->view.became_at_risk = before < RISK_NEAR;
    entry->view.leader_pid = job_name_leader(&job->judged->name, jobs);
    entry->view.unknown_limits = job->judged->finding.unknown_limits;
    episode->warned_wall_seconds = fmin(episode->warned_wall_seconds, jobs->tick->wall_seconds);
    make_news(entry, job);
}

static struct open_episode *begin(struct episodes *episodes, const struct jobs *jobs,
                                  const struct job_key *key, const struct job *job)
{
    const struct tick *tick = jobs->tick;
    struct open_episode *entry = add_entry(episodes);

    if (!entry)
        return NULL;

    struct episode *episode = &entry->view.episode;

    *episode = (struct episode){
        .job = *key,
        .detected_boot_seconds = tick->boot_seconds,
        .verdict = verdict_from_trend(SIGNAL_HOST, trend_without_growth(STATE_UNKNOWN)),
        .bytes = NAN,
        .detected_wall_seconds = tick->wall_seconds,
        .warned_wall_seconds = NAN,
        .seen_wall_seconds = tick->wall_seconds,
        .ended_wall_seconds = NAN,
    };
    if (job && job->judged)
        take_verdict(entry, jobs, job);
    episode->since_wall_seconds =
        tick->wall_seconds - fmax(tick->seconds - verdict_since_seconds(&episode->verdict), 0);
    make_news(entry, job);
    return entry;
}

static void end(struct open_episode *entry, const struct job *job, enum outcome outcome,
                double wall_seconds)
{
    entry->view.episode.bytes = fmax(entry->view.episode.bytes, reached_level_bytes(&entry->level));
    entry->view.episode.outcome = outcome;
    entry->view.became_at_risk = false;
    entry->view.episode.ended_wall_seconds = wall_seconds;
    make_news(entry, job);
}

static bool in_aftermath(const struct killed_job *killed, const struct tick *tick)
{
    return killed && killed->recorded_tick &&
           tick->number < killed->recorded_tick + AFTERMATH_TICKS;
}

static void record_kill(struct episodes *episodes, const struct jobs *jobs,
                        struct killed_job *killed)
{
    const struct tick *tick = jobs->tick;
    const struct job_key *key = &killed->count.job;
    const struct job *job = find_ended(jobs, key) ?: jobs_find(jobs, key);
    struct open_episode *entry = find_ongoing(episodes, key);
    struct job_description description = victim_name_take(&killed->name);

    killed->fresh = false;
    if (job && job->judged)
        judged_job_forget_risk(job->judged);
    if (in_aftermath(killed, tick) || (!entry && !(entry = begin(episodes, jobs, key, job))))
        return;
    killed->recorded_tick = tick->number;
    if (!verdict_is_alarm(&entry->view.episode.verdict))
        entry->view.episode.description = description;
    entry->view.episode.pid = killed->victim.id.pid;
    memcpy(entry->view.episode.comm, killed->victim.comm, COMM_SIZE);
    end(entry, job, OUTCOME_OOM_KILLED, tick->wall_seconds);
}

static void follow_kills(struct episodes *episodes, const struct jobs *jobs)
{
    for (size_t i = episodes->killed_count; i-- > 0;) {
        struct killed_job *killed = &episodes->killed[i];

        if (killed->fresh)
            record_kill(episodes, jobs, killed);
        if (jobs_find(jobs, &killed->count.job))
            killed->alive_seconds = jobs->tick->seconds;
        else if (jobs->tick->seconds - killed->alive_seconds > KILL_KEPT_SECONDS)
            forget_killed(episodes, i);
    }
}

/* Outside an episode, a death gets one of its own, and so does the first error that is caught. */
static void record_gpu_oom(struct episodes *episodes, const struct jobs *jobs,
                           struct failed_job *failed)
{
    const struct gpu_oom *oom = &failed->oom;
    const struct job_key *key = &failed->process.job;
    const struct job *job = find_ended(jobs, key) ?: jobs_find(jobs, key);
    struct open_episode *entry = find_ongoing(episodes, key);
    bool died = oom->fate == FATE_DIED;

    if (!entry && oom->is_pending &&
        jobs->tick->seconds - failed->unrecorded_seconds < FATE_WAIT_SECONDS)
        return;
    failed->unrecorded_seconds = NAN;
    if (entry && (died || !entry->view.episode.gpu_oom.count)) {
        make_news(entry, job);
    } else if (!entry && (died || !failed->has_episode) &&
               (entry = begin(episodes, jobs, key, job))) {
        entry->view.episode.pid = oom->pid;
        entry->view.episode.description = failed->process.description;
        memcpy(entry->view.episode.comm, failed->process.comm, COMM_SIZE);
        end(entry, job, died || !job ? OUTCOME_EXITED : OUTCOME_STOPPED, jobs->tick->wall_seconds);
    }
    if (entry)
        entry->view.episode.gpu_oom = *oom;
    failed->has_episode = true;
}

/* By a verdict that still holds. */
static bool is_alarm(const struct job *job)
{
    return job->judged && !job->judged->restart.restarted &&
           series_set_is_alarm(job->judged->series);
}

/* Whether the program of an inherited episode has ended, though a job of that name is there. */
static bool has_ended_unseen(const struct episode *episode, const struct jobs *jobs,
                             const struct job *job)
{
    double seen_boot_seconds = episode->detected_boot_seconds +
                               fmax(episode->seen_wall_seconds - episode->detected_wall_seconds, 0);
    bool is_namesake = job->members;
    double bytes = 0;

    FOR_EACH_MEMBER(process, job) {
        is_namesake &= process_start_boot_seconds(process) > seen_boot_seconds;
        bytes += process_rough_bytes(process);
    }
    return is_namesake || (episode->pid && !processes_find(jobs->processes, episode->pid) &&
                           episode->verdict.signal == SIGNAL_HOST &&
                           fmax(bytes, job->cgroup_bytes) < episode->bytes / 2);
}

/* Returns the episode's job, unless that has gone. */
static struct job *follow_job(struct open_episode *entry, const struct jobs *jobs)
{
    const struct episode *episode = &entry->view.episode;
    const struct job *ended = find_ended(jobs, &episode->job);
    struct job *job = jobs_find(jobs, &episode->job);

    if (job && entry->is_inherited && has_ended_unseen(episode, jobs, job)) {
        /* The verdict that it has just inherited is that program's too. */
        if (job->judged && job->first_tick == jobs->tick->number)
            job->judged->restart.restarted = true;
        job = NULL;
    }
    entry->is_inherited = false;
    if (job && !ended)
        return job;
    /* A process is no longer listed while its memory is freed, and only then is its status known.
     */
    if (!episode->gpu_oom.is_pending)
        end(entry, ended, OUTCOME_EXITED,
            ended ? jobs->tick->wall_seconds : episode->seen_wall_seconds);
    else if (ended)
        make_news(entry, ended);
    return NULL;
}

/* Whether the job may be dying of an error that came while the episode was an alarm. */
static bool awaits_fate(const struct open_episode *entry, const struct tick *tick)
{
    return entry->view.episode.gpu_oom.is_pending &&
           tick->seconds - entry->alarm_seconds < FATE_WAIT_SECONDS;
}

/* Whether the series that now leads may only have outlasted the episode's own in an exit. */
static bool lead_is_left_over(const struct open_episode *entry, const struct tick *tick,
                              const struct series_set *set)
{
    const struct episode *episode = &entry->view.episode;
    const struct series *own = series_set_find(set, episode->verdict.signal, episode->device);

    if ((own && verdict_is_alarm(&own->view.verdict)) ||
        set->lead->view.verdict.risk.level > MAX(episode->verdict.risk.level, RISK_NONE))
        return false;
    return tick->seconds - entry->alarm_seconds < EXIT_SECONDS || awaits_fate(entry, tick);
}

static void follow_verdict(struct open_episode *entry, const struct jobs *jobs, struct job *job)
{
    const struct tick *tick = jobs->tick;
    struct episode *episode = &entry->view.episode;
    bool is_known = recovery_update(&entry->recovery, episode, jobs, job);

    job->has_episode = true;
    if (job->judged && job->judged->restart.restarted) {
        end(entry, job, OUTCOME_EXITED, tick->wall_seconds);
    } else if (is_alarm(job)) {
        tracker_add(&entry->tracker, true);
        /* Once the culprit has gone, its memory may linger, and must not be put down to another. */
        if (!job_restart_just_lost_main(&job->judged->restart, tick) &&
            !lead_is_left_over(entry, tick, job->judged->series))
            take_verdict(entry, jobs, job);
        episode->seen_wall_seconds = tick->wall_seconds;
    } else if (tracker_add(&entry->tracker, !is_known || awaits_fate(entry, tick)) == TRACKED_END) {
        end(entry, job, OUTCOME_STOPPED, episode->seen_wall_seconds);
    }
}

static void follow_gpu_ooms(struct episodes *episodes, const struct jobs *jobs,
                            struct gpu_ooms *ooms)
{
    ARRAY_EACH(failed, &ooms->jobs)
        if (!isnan(failed->unrecorded_seconds))
            record_gpu_oom(episodes, jobs, failed);
}

void episodes_update(struct episodes *episodes, const struct jobs *jobs, struct gpu_ooms *ooms)
{
    /* First, so that nothing that happens to a namesake is put down to the job before it. */
    for (struct open_episode *entry = episodes->entries; entry; entry = entry->next)
        if (entry->is_inherited && !find_killed(episodes, &entry->view.episode.job))
            follow_job(entry, jobs);
    follow_kills(episodes, jobs);
    FOR_EACH_AWAKE_JOB(job, jobs)
        if (is_alarm(job) && !find_ongoing(episodes, &job->key) &&
            !in_aftermath(find_killed(episodes, &job->key), jobs->tick))
            begin(episodes, jobs, &job->key, job);
    follow_gpu_ooms(episodes, jobs, ooms);
    for (struct open_episode *entry = episodes->entries; entry; entry = entry->next) {
        struct job *job =
            entry->view.episode.outcome == OUTCOME_ONGOING ? follow_job(entry, jobs) : NULL;

        if (job)
            follow_verdict(entry, jobs, job);
    }
}

void episodes_record_events(struct episodes *episodes, const struct jobs *jobs,
                            struct gpu_ooms *ooms)
{
    follow_kills(episodes, jobs);
    follow_gpu_ooms(episodes, jobs, ooms);
}

void episodes_record_exits(struct episodes *episodes, const struct jobs *jobs)
{
    for (struct open_episode *entry = episodes->entries; entry; entry = entry->next)
        if (entry->view.episode.outcome == OUTCOME_ONGOING)
            follow_job(entry, jobs);
}

/* The two are one stretch, which the history has under the earlier one's identity. */
static void join(struct open_episode *entry, const struct episode *earlier)
{
    struct episode *episode = &entry->view.episode;

    entry->view.replaced_boot_seconds = episode->detected_boot_seconds;
    entry->view.news = true;
    episode->detected_boot_seconds = earlier->detected_boot_seconds;
    episode->detected_wall_seconds = earlier->detected_wall_seconds;
    episode->since_wall_seconds = earlier->since_wall_seconds;
    episode->warned_wall_seconds = fmin(episode->warned_wall_seconds, earlier->warned_wall_seconds);
    episode->description.has_owner &=
        earlier->description.has_owner &&
        earlier->description.owner_uid == episode->description.owner_uid;
}

void episodes_inherit(struct episodes *episodes, const struct jobs *jobs,
                      const struct episode *ongoing)
{
    struct open_episode *entry = find_ongoing(episodes, &ongoing->job);
    const struct job *job = jobs_find(jobs, &ongoing->job);

    if (entry && job && !has_ended_unseen(ongoing, jobs, job)) {
        join(entry, ongoing);
    } else if ((entry = add_entry(episodes))) {
        entry->view.episode = *ongoing;
        entry->recovery = RECOVERY_INHERITED;
        entry->alarm_seconds = -INFINITY;
        entry->is_inherited = true;
    }
}

int episodes_publish(struct episodes *episodes, struct snapshot *snapshot)
{
    struct open_episode *entry;
    size_t count;

    LL_COUNT(episodes->entries, entry, count);
    if (!ARRAY_RESERVE(&snapshot->episodes, count, SIZE_MAX) ||
        !ARRAY_RESERVE(&snapshot->oom_counts, episodes->killed_count, SIZE_MAX))
        return -ENOMEM;
    snapshot->dropped[DROP_QUEUE_FULL] += episodes->kills_dropped;
    for (size_t i = 0; i < episodes->killed_count; i++)
        ARRAY_ADD(&snapshot->oom_counts, SIZE_MAX, episodes->killed[i].count);
    for (struct open_episode **link = &episodes->entries; (entry = *link);) {
        ARRAY_ADD(&snapshot->episodes, SIZE_MAX, entry->view);
        entry->view.news = entry->view.became_at_risk = false;
        entry->view.replaced_boot_seconds = 0;
        if (entry->view.episode.outcome == OUTCOME_ONGOING) {
            link = &entry->next;
        } else {
            *link = entry->next;
            free(entry);
        }
    }
    return 0;
}
