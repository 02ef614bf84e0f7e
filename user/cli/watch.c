/* memcreep watch: follows one process tree, with no daemon. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/signals.h"
#include "cli/monitor_options.h"
#include "explain/attended.h"
#include "host/access.h"
#include "host/ending.h"
#include "host/launch.h"
#include "monitor/system_sources.h"
#include "output/explanation.h"
#include "output/html.h"
#include "output/journal.h"
#include "output/json.h"
#include "output/on_risk.h"
#include "output/watch_json.h"
#include "output/watch_text.h"
#include "socket/client.h"
#include "watch/recorder.h"

struct watch_settings {
    struct monitor_options monitor;
    struct launch_options launch; /* argv is NULL for `watch PID` */
    struct on_risk_options on_risk;
    double duration_seconds;
    bool explains;
    double explain_seconds;
    bool json;
    bool fail_on_growth;
    const char *html;
};

#define HELPER_WAIT_SECONDS 5
#define FATE_POLLS          50
#define FATE_POLL_MS        20

enum { EXIT_FD, SIGNAL_FD, FD_COUNT };

struct watch {
    const struct watch_settings *settings;
    pid_t pid;
    struct pollfd fds[FD_COUNT];
    struct monitor *monitor;
    struct on_risk *on_risk;
    struct attended *attended; /* NULL without --explain */
    struct recorder recorder;
    struct journal journal;
    struct watch_text text;
    int write_error;
};

static int parse(const struct command *command, int argc, char **argv, struct watch_settings *s)
{
    const struct command_option options[] = {
        JUDGING_OPTIONS(s->monitor, "1s", "30s", "8MiB"),
        {"duration", OPTION_DURATION, &s->duration_seconds, "D", "Stop watching after this long"},
        {"limit", OPTION_SIZE, &s->monitor.limit_bytes, "SIZE",
         "Judge host memory against this limit"},
        {"fail-on-growth", OPTION_FLAG, &s->fail_on_growth, NULL,
         "Exit with 3 if it ends growing or full"},
        {"explain", OPTION_FLAG, &s->explains, NULL, "Name what holds the memory, once it grows"},
        {"explain-duration", OPTION_CAPTURE, &s->explain_seconds, "D",
         "Look for at most this long at a time (30s)"},
        ON_RISK_OPTIONS(s->on_risk),
        {"user", OPTION_TEXT, &s->launch.user, "NAME", "Who runs COMMAND (under sudo, its caller)"},
        {"json", OPTION_FLAG, &s->json, NULL, "Print one JSON object a line"},
        {"html", OPTION_OUTPUT, &s->html, "FILE", "Also write a page to attach to a bug report"},
    };
    struct operands operands;
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, &operands);

    if (status != OPTIONS_PARSED)
        return status;
    if (operands.count && operands.after_dashes)
        s->launch.argv = operands.words;
    else if (operands.count != 1 || parse_pid(operands.words[0], &s->monitor.root_pid))
        return command_misused(command, "give one PID, or -- and a command");
    else if (s->launch.user)
        return command_misused(command, "--user goes with a command, not a PID");
    s->monitor.interval_seconds = fmin(s->monitor.interval_seconds, s->duration_seconds);
    s->launch.stdout_to_stderr = s->json;
    s->on_risk.as_owner = geteuid() == 0; /* Root's rights are for the probes */
    s->monitor.root_is_new = s->launch.argv;
    s->monitor.pools = POOLS_TOTALS_AND_OOMS;
    s->monitor.one_job = s->monitor.with_samples = true;
    return monitor_options_check(command, &s->monitor);
}

static bool has_exited(const struct watch *watch)
{
    return poll(&(struct pollfd){watch->fds[EXIT_FD].fd, POLLIN, 0}, 1, 0) > 0;
}

static void flush(struct watch *watch)
{
    int err = file_flush(stdout);

    if (!watch->write_error)
        watch->write_error = -err;
}

static void record(struct watch *watch, struct snapshot *snapshot)
{
    recorder_add(&watch->recorder, snapshot);
    if (snapshot->sources[SOURCE_BPF].state != SOURCE_UP)
        recorder_count_kills(&watch->recorder, node_read_oom_kills());
}

static struct explanation *read_explanation(const json_t *json)
{
    struct explanation *explanation = explanation_from_json(json);

    /* Its advice is on the options of `explain`, and we look again by ourselves. */
    if (explanation) {
        free(explanation->next);
        explanation->next = NULL;
    }
    return explanation;
}

/* A scheduler, or a cgroup's memory.oom.group, may kill us along with the job. */
static void save_page_so_far(struct watch *watch)
{
    const char *path = watch->settings->html;

    if (!path || !output_file_is_replaceable(path))
        return;

    struct summary summary = recorder_summary(&watch->recorder, watch->pid, NULL);
    json_t *json = watch->attended ? attended_answer(watch->attended, &summary) : NULL;
    struct explanation *explanation = read_explanation(json);

    summary.explanation = explanation;
    html_save_watch(path, &summary);
    explanation_free(explanation);
    json_decref(json);
}

/* Returns the time of the sample, or NAN if there is no point in taking another. */
static double sample(struct watch *watch)
{
    struct snapshot *snapshot = monitor_tick(watch->monitor);

    if (!snapshot)
        return NAN;

    double seconds = snapshot->seconds;

    on_risk_consider(watch->on_risk, snapshot);
    record(watch, snapshot);

    bool has_news = watch->attended && attended_consider(watch->attended, snapshot);

    ARRAY_EACH(view, &snapshot->episodes)
        has_news |= view->became_at_risk;
    if (has_news && snapshot->jobs.count)
        save_page_so_far(watch);
    journal_note_health(&watch->journal, snapshot);
    if (snapshot->jobs.count && watch->settings->json)
        json_print_line(stdout, watch_json_sample(snapshot, watch->pid));
    else if (snapshot->jobs.count)
        watch_text_sample(&watch->text, snapshot);
    snapshot_unref(snapshot);
    flush(watch);
    return watch->write_error && !watch->settings->html ? NAN : seconds;
}

static void follow(struct watch *watch)
{
    const struct watch_settings *settings = watch->settings;
    /* The last sample is the one nearest to the end of the duration. */
    double end_seconds = settings->duration_seconds - settings->monitor.interval_seconds / 2;

    while (sample(watch) < end_seconds && monitor_wait(watch->monitor, watch->fds, FD_COUNT) == 0)
        continue;
}

/* An error on a GPU comes through a helper, and a rank that had one may outlive its launcher. */
static void take_last_events(struct watch *watch)
{
    monitor_take_gpu_ooms(watch->monitor, HELPER_WAIT_SECONDS);
    for (int i = 0; i < FATE_POLLS; i++) {
        struct snapshot *snapshot = monitor_tick(watch->monitor);
        bool is_pending = watched_gpu_oom(snapshot)->is_pending;

        if (snapshot)
            record(watch, snapshot);
        snapshot_unref(snapshot);
        if (!is_pending)
            return;
        poll(NULL, 0, FATE_POLL_MS);
    }
}

/* Returns false if the page could not be saved. */
static bool write_summary(struct watch *watch, struct summary summary)
{
    const struct job_view *job = summary.job;

    if (watch->attended)
        attended_finish(watch->attended, &summary);

    json_t *json = watch->attended ? attended_answer(watch->attended, &summary) : NULL;
    struct explanation *explanation = read_explanation(json);
    struct next_step next_step;

    summary.explanation = explanation;
    if (verdict_is_alarm(&job->memory.lead->verdict) && !summary.exited &&
        !(explanation && (explanation->holders.count || explanation->sites.count))) {
        next_step =
            access_next_step(job->finding.pid, access_to(job->finding.pid) != ACCESS_GRANTED &&
                                                   client_daemon_explains(DEFAULT_SOCKET));
        summary.next_step = next_step.text;
    }
    if (watch->settings->json)
        json_print_line(stdout, watch_json_summary(&summary, json));
    else
        watch_text_summary(&watch->text, &summary);
    flush(watch);

    bool saved = !watch->settings->html || !html_save_watch(watch->settings->html, &summary);

    explanation_free(explanation);
    json_decref(json);
    return saved;
}

/* Returns the exit status that the watch itself has earned. */
static int summarize(struct watch *watch)
{
    bool exited = has_exited(watch);
    struct ending ending =
        exited ? ending_read(watch->pid, watch->fds[EXIT_FD].fd) : UNKNOWN_ENDING;

    if (exited)
        take_last_events(watch);
    if (!watch->recorder.last) {
        log_error("out of memory");
        return STATUS_FAILED;
    }

    struct summary summary =
        recorder_summary(&watch->recorder, watch->pid, exited ? &ending : NULL);
    bool growing = verdict_is_growing_or_full(&summary.job->memory.lead->verdict);

    if (!write_summary(watch, summary))
        return STATUS_FAILED;
    /* A reader that has had enough, such as head, is no failure. */
    if (watch->write_error && watch->write_error != EPIPE) {
        log_error("cannot write the output: %s", strerror(watch->write_error));
        return STATUS_FAILED;
    }
    return growing && watch->settings->fail_on_growth ? STATUS_GROWING : STATUS_DONE;
}

/* We stand in for the command, so it gets our signals; a terminal has sent it its own. */
static int wait_for_command(struct watch *watch, struct launch *launch)
{
    while (!has_exited(watch) && poll(watch->fds, FD_COUNT, -1) != 0) {
        struct signalfd_siginfo info = signals_take(watch->fds[SIGNAL_FD].fd);

        if (info.ssi_signo && info.ssi_code != SI_KERNEL)
            kill(launch->pid, (int)info.ssi_signo);
    }
    return launch_wait(launch);
}

static bool start(struct watch *watch)
{
    struct monitor_options options = watch->settings->monitor;
    int signal_fd = signals_open(0);
    int exit_fd = signal_fd < 0 ? signal_fd : ending_open(watch->pid);

    if (exit_fd < 0) {
        log_error("cannot follow process %d: %s", watch->pid, strerror(-exit_fd));
        return false;
    }
    watch->fds[EXIT_FD] = (struct pollfd){exit_fd, POLLIN, 0};
    watch->fds[SIGNAL_FD] = (struct pollfd){signal_fd, POLLIN, 0};
    watch->text = (struct watch_text){.out = stdout, .pid = watch->pid};
    options.root_pid = watch->pid;
    watch->monitor = monitor_new(&options, system_sources_new(&options), NULL);
    watch->on_risk = on_risk_new(&watch->settings->on_risk);
    if (watch->settings->explains)
        watch->attended = attended_new(&(struct attended_options){
            watch->pid, watch->settings->explain_seconds, options.detector.min_growth_bytes});
    if (watch->on_risk && (watch->attended || !watch->settings->explains))
        return watch->monitor;
    log_error("out of memory");
    return false;
}

static int run(const struct command *command, int argc, char **argv)
{
    static char buffer[BUFSIZ];
    struct watch_settings settings = {.monitor =
                                          monitor_options_default(1, detector_interactive_defaults),
                                      .on_risk = ON_RISK_DEFAULTS,
                                      .duration_seconds = INFINITY,
                                      .explain_seconds = 30};
    struct launch launch = {0};
    int status = parse(command, argc, argv, &settings);

    if (status != OPTIONS_PARSED)
        return status;
    if (settings.launch.argv && !launch_prepare(&launch, &settings.launch))
        return STATUS_FAILED;
    /* Each view is written whole, so that the command's output cannot land inside it. */
    setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));

    struct watch watch = {.settings = &settings, .pid = launch.pid ?: settings.monitor.root_pid};
    bool started = start(&watch);

    status = STATUS_FAILED;
    if (started && (!launch.pid || launch_release(&launch))) {
        follow(&watch);
        status = summarize(&watch);
    }
    attended_free(watch.attended);
    monitor_free(watch.monitor);
    recorder_clear(&watch.recorder);
    if (launch.pid)
        status = (started ? wait_for_command(&watch, &launch) : launch_wait(&launch)) ?: status;
    on_risk_free(watch.on_risk);
    return status;
}

const struct command watch_command = {
    .name = "watch",
    .summary = "Follow one process and its descendants",
    .operands = "PID | -- COMMAND...",
    .examples = "  memcreep watch --explain --html leak.html -- python train.py\n"
                "  memcreep watch 4182\n"
                "  memcreep watch --on-risk 'kill -USR1 $MEMCREEP_PID' -- python train.py\n"
                "  memcreep watch --json --duration 10m --fail-on-growth 4182 >run.jsonl\n",
    .run = run,
};
