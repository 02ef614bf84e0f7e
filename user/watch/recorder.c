#include "watch/recorder.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/macros.h"

#define JUMP_SECONDS        10  /* How recent one must be to matter */
#define JUMP_SHARE          0.1 /* Of the limit */
#define LATE_DEVICE_SECONDS 3   /* NVML is asked once a second at most, and takes its time */

/* Tensors come and go within each step. */
static bool swings(const struct series_view *series)
{
    return series->verdict.signal == SIGNAL_DEVICE_POOL;
}

static void look_for_jump(struct recorder *recorder, const struct snapshot *snapshot)
{
    const struct job_view *job = watched_job(snapshot);

    ARRAY_EACH(now, &job->memory.series) {
        const struct series_view *before =
            memory_twin_of(&watched_job(recorder->recent[0])->memory, now);
        double bytes = before ? now->bytes - before->bytes : NAN;
        bool outdone = recorder->jump.bytes > bytes &&
                       snapshot->seconds - recorder->jump.seconds < JUMP_SECONDS;

        if (!(bytes >= JUMP_SHARE * now->verdict.limit_bytes) || outdone || swings(now))
            continue;
        recorder->jump = (struct jump){
            .signal = now->verdict.signal,
            .bytes = bytes,
            .seconds = snapshot->seconds,
            .used_bytes =
                now->verdict.signal == SIGNAL_DEVICE ? now->device_used_bytes : now->bytes,
            .limit_bytes = now->verdict.limit_bytes,
        };
        memcpy(recorder->jump.device, now->device, DEVICE_SIZE);
    }
}

static double other_shmem_bytes(const struct snapshot *snapshot)
{
    return snapshot->node_shmem_bytes - watched_job(snapshot)->memory.usage.host.shmem_bytes;
}

static void note_episode(struct recorder *recorder, const struct snapshot *snapshot,
                         const struct episode *episode)
{
    double offset = snapshot->seconds - snapshot->wall_seconds;
    bool is_over =
        episode->outcome != OUTCOME_ONGOING || episode->seen_wall_seconds < snapshot->wall_seconds;
    struct watched_episode *noted =
        recorder->episodes.count ? &recorder->episodes.items[recorder->episodes.count - 1] : NULL;

    /* A kill that nothing foretold has a sentence of its own. */
    if (!verdict_is_alarm(&episode->verdict))
        return;
    if (!noted || noted->detected_boot_seconds != episode->detected_boot_seconds)
        noted =
            ARRAY_ADD_SLIDING(&recorder->episodes, WATCHED_EPISODES, &recorder->episodes_dropped,
                              (struct watched_episode){
                                  .detected_boot_seconds = episode->detected_boot_seconds,
                                  .since_seconds = verdict_since_seconds(&episode->verdict),
                                  .detected_seconds = snapshot->seconds,
                                  .warned_seconds = NAN,
                              });
    if (!noted)
        return;
    noted->verdict = episode->verdict;
    noted->limit_kind = episode->limit_kind;
    memcpy(noted->device, episode->device, DEVICE_SIZE);
    if (verdict_is_at_risk(&episode->verdict))
        noted->warned_seconds = fmin(noted->warned_seconds, snapshot->seconds);
    noted->ended_seconds =
        is_over ? rint((episode->seen_wall_seconds + offset) * 1000) / 1000 : NAN;
}

void recorder_add(struct recorder *recorder, struct snapshot *snapshot)
{
    if (!recorder->last)
        recorder->first_other_shmem_bytes = other_shmem_bytes(snapshot);
    look_for_jump(recorder, snapshot);
    recorder->peak_bytes =
        fmax(recorder->peak_bytes, watched_job(snapshot)->memory.series.items->bytes);
    ARRAY_EACH(view, &snapshot->episodes)
        note_episode(recorder, snapshot, &view->episode);
    recorder->oom_killed |= snapshot->oom_counts.count > 0;
    snapshot_unref(recorder->last);
    recorder->last = snapshot_ref(snapshot);
    /* A process is no longer listed while the kernel frees its memory, which can take minutes. */
    if (!snapshot->jobs.count && recorder->recent[0] && !recorder->recent[0]->jobs.count)
        return;
    snapshot_unref(recorder->recent[RECORDER_SNAPSHOTS - 1]);
    for (size_t i = RECORDER_SNAPSHOTS - 1; i > 0; i--)
        recorder->recent[i] = recorder->recent[i - 1];
    recorder->recent[0] = snapshot_ref(snapshot);
}

void recorder_count_kills(struct recorder *recorder, double node_kills)
{
    if (recorder->last->seconds > 0 && node_kills > recorder->node_kills)
        recorder->node_kill_seconds = recorder->last->seconds;
    recorder->node_kills = node_kills;
}

/* What happened between two snapshots. Of several, the last in this list counts. */
enum change {
    NO_CHANGE,
    DEVICE_MEMORY_CAME, /* With no other sign that the job is at work */
    MEMORY_CAME,
    SOMETHING_WENT,
};

static enum change memory_change(const struct snapshot *before, const struct snapshot *after)
{
    const struct job_view *job = watched_job(before);
    enum change change = NO_CHANGE;
    bool tensors_move = false;

    ARRAY_EACH(series, &job->memory.series) {
        const struct series_view *twin = memory_twin_of(&watched_job(after)->memory, series);
        double bytes = series->bytes;

        if (!twin || twin->bytes < (swings(series) ? 0.5 : 0.99) * bytes ||
            (swings(series) && isnan(twin->bytes) > isnan(bytes)))
            return SOMETHING_WENT;
        if (swings(series))
            tensors_move |= fabs(twin->bytes - bytes) > 0;
        else if (twin->bytes > bytes + MAX(0.001 * bytes, MIB))
            change = MAX(change, series->verdict.signal == SIGNAL_DEVICE ? DEVICE_MEMORY_CAME
                                                                         : MEMORY_CAME);
    }
    return change == DEVICE_MEMORY_CAME && tensors_move ? MEMORY_CAME : change;
}

/* Of memory or of processes. */
static enum change job_change(const struct snapshot *before, const struct snapshot *after)
{
    if (watched_job(after)->process_count < watched_job(before)->process_count)
        return SOMETHING_WENT;
    return memory_change(before, after);
}

static double summed_bytes(const struct snapshot *snapshot)
{
    double bytes = 0;

    ARRAY_EACH(series, &watched_job(snapshot)->memory.series)
        bytes += fmax(series->bytes, 0);
    return bytes;
}

/* Whether what went since `before` has not been made up for. */
static bool has_shrunk(const struct snapshot *before, const struct snapshot *after)
{
    enum change change = memory_change(before, after);

    return change == NO_CHANGE ? job_change(before, after) == SOMETHING_WENT
                               : change == SOMETHING_WENT;
}

/*
 * An exit lets go of memory in steps, with pauses: go back to before the first of them.
 * A step that was made up for later, as by a script's next command or by further growth, is not
 * one of those. But NVML may tell of the last growth only after the first step, so a rise there
 * does not hide a larger fall just before it.
 */
static const struct snapshot *before_exit(const struct recorder *recorder)
{
    struct snapshot *const *recent = recorder->recent;
    const struct snapshot *settled = recent[0];
    double earliest_seconds = recent[0]->seconds - EXIT_SECONDS;
    bool device_rose = false;

    for (size_t i = 1; i < RECORDER_SNAPSHOTS && recent[i]; i++) {
        enum change step = job_change(recent[i], recent[i - 1]);

        if (step == MEMORY_CAME || recent[i - 1]->seconds < earliest_seconds)
            break;
        if (step == DEVICE_MEMORY_CAME) {
            device_rose = true;
            earliest_seconds = fmax(earliest_seconds, recent[i - 1]->seconds - LATE_DEVICE_SECONDS);
        }
        if (step == SOMETHING_WENT && has_shrunk(recent[i], settled) &&
            (!device_rose || summed_bytes(recent[i]) > summed_bytes(settled)))
            settled = recent[i];
    }
    return settled;
}

struct summary recorder_summary(const struct recorder *recorder, pid_t pid,
                                const struct ending *ending)
{
    bool exited = ending;
    struct summary summary = {
        .pid = pid,
        .last = recorder->last,
        .settled = exited ? before_exit(recorder) : recorder->recent[0],
        .episodes = {.items = recorder->episodes.items, .count = recorder->episodes.count},
        .episodes_dropped = recorder->episodes_dropped,
        .exited = exited,
        .oom_killed = recorder->oom_killed,
        .peak_bytes = recorder->peak_bytes,
        .ending = ending ? *ending : UNKNOWN_ENDING,
    };

    summary.node_had_kill = summary_is_failure(&summary) && recorder->node_kill_seconds > 0 &&
                            recorder->node_kill_seconds >= summary.settled->seconds;
    /* A shell passes the signal on as a status. */
    summary.oom_killed |= summary.node_had_kill && (summary.ending.signal == SIGKILL ||
                                                    summary.ending.status == 128 + SIGKILL);
    summary.job = watched_job(summary.settled);
    summary.other_shmem_bytes =
        other_shmem_bytes(summary.settled) - recorder->first_other_shmem_bytes;
    if (summary.settled->seconds - recorder->jump.seconds <= JUMP_SECONDS)
        summary.jump = recorder->jump;
    return summary;
}

void recorder_clear(struct recorder *recorder)
{
    snapshot_unref(recorder->last);
    for (size_t i = 0; i < RECORDER_SNAPSHOTS; i++)
        snapshot_unref(recorder->recent[i]);
    free(recorder->episodes.items);
    *recorder = (struct recorder){0};
}
