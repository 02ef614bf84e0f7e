#include "output/on_risk.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/worker.h"
#include "output/json.h"
#include "output/phrases.h"

#define LANES         8 /* Commands that run at once, so that one that hangs holds up no other */
#define LANE_CAPACITY 16
#define GRACE_SECONDS 2
#define POLL_MS       20

struct lane {
    struct worker *worker; /* Started when it is first needed */
    atomic_uint load;
};

struct on_risk {
    struct on_risk_options options;
    _Atomic double exit_boot_seconds; /* No command runs past this */
    struct lane lanes[LANES];
};

struct run {
    struct lane *lane;
    struct job_key job;
    pid_t pid, suspect_pid;
    char *input;
};

static void run_free(struct run *run)
{
    free(run->input);
    free(run);
}

static int start(const struct on_risk_options *options, const struct run *run, struct child *child)
{
    char pid[16], suspect[16];
    /* clang-format off */
    const char *const args[] = {
        "on-risk-helper",
        "--pid", text_format(pid, sizeof(pid), "%d", run->pid),
        "--suspect", text_format(suspect, sizeof(suspect), "%d", run->suspect_pid),
        "--job-kind", job_kind_names[run->job.kind],
        "--job-id", run->job.id,
        "--command", options->command,
        options->as_owner ? "--as-owner" : NULL, NULL};
    /* clang-format on */
    int err = child_start(child, args);

    /* It fits the socket's buffer. If the helper has gone already, its status will say so. */
    if (!err) {
        send(child->socket, run->input, strlen(run->input), MSG_NOSIGNAL | MSG_DONTWAIT);
        shutdown(child->socket, SHUT_WR);
    }
    return err;
}

/* Leaves it to be reaped, so that its PID still names its process group. */
static bool has_ended(const struct child *child)
{
    siginfo_t info = {0};

    return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

/* Returns what went wrong; empty if nothing did. */
static struct phrase see_through(struct on_risk *on_risk, const struct run *run)
{
    double deadline = clock_boot_seconds() + on_risk->options.timeout_seconds;
    struct child child;

    if (clock_boot_seconds() > atomic_load(&on_risk->exit_boot_seconds))
        return phrase_format("was not run, since memcreep is exiting");

    int err = start(&on_risk->options, run, &child);

    if (err)
        return phrase_format("could not be started: %s", strerror(-err));
    while (!has_ended(&child) &&
           clock_boot_seconds() < fmin(deadline, atomic_load(&on_risk->exit_boot_seconds)))
        poll(NULL, 0, POLL_MS);

    bool is_overdue = !has_ended(&child);

    if (is_overdue)
        kill(-child.pid, SIGKILL);

    int status = child_end(&child);

    if (is_overdue)
        return phrase_format("was killed, since %s", clock_boot_seconds() < deadline
                                                         ? "memcreep is exiting"
                                                         : "it took longer than --on-risk-timeout");
    if (WIFSIGNALED(status))
        return phrase_format("was ended by signal %d", WTERMSIG(status));
    return status ? phrase_format("failed with status %d", WEXITSTATUS(status))
                  : (struct phrase){""};
}

static void run_command(void *context, void *item)
{
    struct run *run = item;
    struct phrase problem = see_through(context, run);
    char job[JOB_ID_SIZE];

    job_in_words(job, sizeof(job), &run->job);
    if (problem.text[0])
        log_warning("the --on-risk command for %s %s", job, problem.text);
    else
        log_info("ran the --on-risk command for %s", job);
    atomic_fetch_sub(&run->lane->load, 1);
    run_free(run);
}

struct on_risk *on_risk_new(const struct on_risk_options *options)
{
    struct on_risk *on_risk = calloc(1, sizeof(*on_risk));

    if (on_risk) {
        on_risk->options = *options;
        atomic_init(&on_risk->exit_boot_seconds, INFINITY);
    }
    return on_risk;
}

static char *input_for(const struct episode_view *view)
{
    const struct episode *episode = &view->episode;
    json_t *object = json_pack("{si si ss}", "pid", view->leader_pid, "suspect_pid", episode->pid,
                               "job_kind", job_kind_names[episode->job.kind]);
    struct phrase alarm = phrase_alarm(&episode->verdict, episode->device, episode->limit_kind);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    json_set_text(object, "job_id", episode->job.id);
    json_set_text(object, "name", episode->description.name);
    json_set_text(object, "user", episode->description.user[0] ? episode->description.user : NULL);
    json_set_verdict(object, &episode->verdict);
    json_set_limit(object, episode->limit_kind, &episode->verdict);
    json_set_unknown_limits(object, view->unknown_limits);
    json_set_text(object, "device", episode->device[0] ? episode->device : NULL);
    json_set_quantity(object, "bytes", episode->bytes);
    json_set_text(object, "evidence", episode->words.evidence);
    json_set_text(
        object, "text",
        phrase_format("%s: %s", phrase_job(&episode->job, &episode->description).text, alarm.text)
            .text);
    if (!out) {
        json_decref(object);
        return NULL;
    }
    json_print_line(out, object);
    fclose(out);
    return text;
}

static bool submit(struct on_risk *on_risk, const struct episode_view *view)
{
    struct lane *lane = on_risk->lanes;
    struct run *run = malloc(sizeof(*run));

    if (!run)
        return false;
    for (struct lane *other = lane; other < on_risk->lanes + LANES; other++)
        if (atomic_load(&other->load) < atomic_load(&lane->load))
            lane = other;
    lane->worker = lane->worker ?: worker_new("on-risk", LANE_CAPACITY, run_command, on_risk);
    *run =
        (struct run){lane, view->episode.job, view->leader_pid, view->episode.pid, input_for(view)};
    atomic_fetch_add(&lane->load, 1);
    if (run->input && lane->worker && worker_submit(lane->worker, run))
        return true;
    atomic_fetch_sub(&lane->load, 1);
    run_free(run);
    return false;
}

unsigned int on_risk_consider(struct on_risk *on_risk, const struct snapshot *snapshot)
{
    unsigned int dropped = 0;

    /* The node has no process, and `kill 0` would mean the command's whole group. */
    ARRAY_EACH(view, &snapshot->episodes)
        if (on_risk->options.command && view->became_at_risk && view->leader_pid)
            dropped += !submit(on_risk, view);
    if (dropped)
        log_warning("too many --on-risk commands wait, so %u will not be run", dropped);
    return dropped;
}

void on_risk_free(struct on_risk *on_risk)
{
    bool all_finished = true;

    if (!on_risk)
        return;
    atomic_store(&on_risk->exit_boot_seconds, clock_boot_seconds() + GRACE_SECONDS);
    for (size_t i = 0; i < LANES; i++)
        all_finished &= worker_finish(on_risk->lanes[i].worker, 2 * GRACE_SECONDS);
    if (all_finished)
        free(on_risk);
}
