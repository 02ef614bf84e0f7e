/* memcreep daemon: joins the monitor to its outputs, the history and the explainer. */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/notify.h"
#include "base/resident.h"
#include "base/signals.h"
#include "cli/monitor_options.h"
#include "explain/automatic.h"
#include "monitor/system_sources.h"
#include "output/http.h"
#include "output/job_warnings.h"
#include "output/journal.h"
#include "output/on_risk.h"
#include "output/textfile.h"
#include "socket/server.h"
#include "store/reader.h"
#include "store/writer.h"

/* In intervals: a minute and five minutes by default. */
#define SAMPLE_TICKS 12
#define SAVE_TICKS   60

#define LONGEST_ASKED_SECONDS 120 /* Unless --explain-duration is longer: others wait meanwhile */

struct daemon_settings {
    struct monitor_options monitor;
    struct http_options http;
    struct history_options history;
    struct on_risk_options on_risk;
    const char *textfile;
    const char *socket; /* NULL for the default */
    const char *explain;
    double explain_seconds;
    bool warns_jobs;
};

struct daemon {
    struct monitor *monitor;
    struct http *http;
    struct textfile *textfile;
    struct history *history;
    struct queue *queue;
    struct explainer *explainer;
    struct socket_server *socket;
    struct sync_queue *syncs;
    struct on_risk *on_risk;
    struct job_warnings *warnings;
    struct journal journal;
    double queue_drops;
    uint64_t ticks;
};

static int parse(const struct command *command, int argc, char **argv, struct daemon_settings *s)
{
    const char *listen = "127.0.0.1:10174";
    const struct command_option options[] = {
        {"listen", OPTION_TEXT, &listen, "HOST:PORT", "Where to serve (127.0.0.1:10174)"},
        {"tls-cert", OPTION_TEXT, &s->http.files.certificate, "FILE",
         "Serve HTTPS with this PEM certificate"},
        {"tls-key", OPTION_TEXT, &s->http.files.key, "FILE", "And this PEM key"},
        {"token-file", OPTION_TEXT, &s->http.files.token, "FILE",
         "Ask scrapers for the bearer token in this file"},
        {"textfile", OPTION_TEXT, &s->textfile, "PATH", "Also write the metrics there, atomically"},
        {"socket", OPTION_TEXT, &s->socket, "PATH",
         "Tell users of their own jobs there (" DEFAULT_SOCKET ")"},
        JUDGING_OPTIONS(s->monitor, "5s", "5m", "32MiB"),
        ONLY_PID_OPTION(s->monitor),
        {"state-dir", OPTION_TEXT, &s->history.folder, "DIR",
         "Keep history here (" DEFAULT_STATE_DIR ")"},
        {"history-age", OPTION_DURATION, &s->history.max_age_seconds, "D",
         "Keep it this long (30d)"},
        {"history-size", OPTION_SIZE, &s->history.max_bytes, "SIZE",
         "And at most this much (256MiB)"},
        {"explain", OPTION_TEXT, &s->explain, "MODE",
         "Read GPU pools, explain jobs: off, passive, full (off)"},
        {"explain-duration", OPTION_CAPTURE, &s->explain_seconds, "D", "For this long each (30s)"},
        {"warn-jobs", OPTION_FLAG, &s->warns_jobs, NULL,
         "Write warnings to batch jobs' own output"},
        ON_RISK_OPTIONS(s->on_risk),
        {"max-series", OPTION_COUNT, &s->monitor.max_series, "N",
         "Export at most N processes and N jobs (500)"},
        {"max-processes", OPTION_COUNT, &s->monitor.max_processes, "N",
         "Count events for at most N processes (32768)"},
    };
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, NULL);

    if (status != OPTIONS_PARSED)
        return status;
    if (listen_address_parse(listen, &s->http.address))
        return command_misused(command, "--listen needs HOST:PORT or [IPv6]:PORT, not '%s'",
                               listen);
    if (!s->http.files.certificate != !s->http.files.key)
        return command_misused(command, "--tls-cert and --tls-key go together");
    if (strcmp(s->explain, "off") != 0 && strcmp(s->explain, "passive") != 0 &&
        strcmp(s->explain, "full") != 0)
        return command_misused(command, "--explain needs off, passive or full, not '%s'",
                               s->explain);

    double interval = s->monitor.interval_seconds;

    s->monitor.pools = strcmp(s->explain, "full") == 0      ? POOLS_TOTALS_AND_OOMS
                       : strcmp(s->explain, "passive") == 0 ? POOLS_TOTALS
                                                            : POOLS_OFF;
    s->monitor.save_seconds = SAVE_TICKS * interval;
    s->history.sample_seconds = SAMPLE_TICKS * interval;
    s->history.detector = s->monitor.detector;
    s->http.stale_seconds = 3 * interval + 2;
    return monitor_options_check(command, &s->monitor);
}

static void take_explanation(void *context, const struct episode *episode, const char *json)
{
    struct daemon *daemon = context;

    history_add_explanation(daemon->history, episode, json);
    if (daemon->warnings)
        daemon->queue_drops += job_warnings_add_explanation(daemon->warnings, episode, json);
}

static bool start_explaining(struct daemon *daemon, const struct daemon_settings *settings)
{
    if (strcmp(settings->explain, "off") == 0)
        return true;
    daemon->queue = queue_new();
    daemon->explainer = explainer_new(&(struct explainer_options){
        .queue = daemon->queue,
        .passive = strcmp(settings->explain, "passive") == 0,
        .duration_seconds = settings->explain_seconds,
        .on_answer = take_explanation,
        .context = daemon,
    });
    return daemon->queue && daemon->explainer;
}

static void stop_explaining(struct daemon *daemon)
{
    socket_server_free(daemon->socket);
    explainer_free(daemon->explainer);
    queue_free(daemon->queue);
    daemon->socket = NULL;
    daemon->explainer = NULL;
    daemon->queue = NULL;
}

/* The default socket may be another daemon's, or not this user's to make. */
static int open_socket(struct daemon *daemon, const struct daemon_settings *settings)
{
    const char *path = settings->socket ?: DEFAULT_SOCKET;
    struct proc_stat root = {0};
    struct listening listening;
    int err = address_listen(&listening, path);

    if (err && !settings->socket) {
        log_info("users cannot ask this daemon on %s (%s); give it a --socket", path,
                 place_strerror(err));
        return 0;
    }
    proc_read_stat(settings->monitor.root_pid, &root);

    const struct services services = {
        .state_dir = settings->history.folder,
        .syncs = daemon->syncs,
        .queue = daemon->queue,
        .passive = strcmp(settings->explain, "passive") == 0,
        .longest_seconds = fmax(settings->explain_seconds, LONGEST_ASKED_SECONDS),
        .root = {settings->monitor.root_pid, root.start_ticks, 0},
    };

    if (!err && !(daemon->socket = socket_server_new(&listening, &services)))
        err = -ENOMEM;
    if (err)
        log_error("cannot listen on --socket %s: %s", path, place_strerror(err));
    return err;
}

/* Returns 0, or a negative errno after logging why. */
static int start(struct daemon *daemon, const struct daemon_settings *settings)
{
    struct inheritance inheritance = {0};
    int err;

    if (!(daemon->http = http_new(&settings->http, &err)))
        return err;
    if (settings->textfile && !(daemon->textfile = textfile_new(settings->textfile, &err)))
        return err;
    daemon->history = history_new(&settings->history, &inheritance);
    if (!(daemon->monitor = monitor_new(&settings->monitor, system_sources_new(&settings->monitor),
                                        &inheritance)))
        return proc_is_ours() ? -ENOMEM : -EINVAL;
    daemon->on_risk = on_risk_new(&settings->on_risk);
    daemon->syncs = sync_queue_new();
    daemon->warnings = settings->warns_jobs ? job_warnings_new() : NULL;
    if (daemon->history && daemon->on_risk && daemon->syncs &&
        (daemon->warnings || !settings->warns_jobs) && start_explaining(daemon, settings))
        return open_socket(daemon, settings);
    log_error("out of memory or threads");
    return -ENOMEM;
}

/*
 * A fault in the configuration is a failure like any other to a script. A service manager is told
 * that it is bad usage, which the unit does not retry. A full disk or a taken port may pass.
 */
static int failure_status(int err)
{
    static const int lasting[] = {-EINVAL,       -ENOENT,       -EACCES,           -EPERM, -EROFS,
                                  -EISDIR,       -ENOTDIR,      -EEXIST,           -ELOOP, -ENXIO,
                                  -ENAMETOOLONG, -EAFNOSUPPORT, PLACE_FOREIGN_LINK};

    for (size_t i = 0; i < ARRAY_SIZE(lasting); i++)
        if (err == lasting[i] && notify_is_expected())
            return STATUS_USAGE;
    return STATUS_FAILED;
}

static void tick(struct daemon *daemon)
{
    struct inheritance late = history_take_late_inheritance(daemon->history);

    monitor_inherit_episodes(daemon->monitor, &late);
    inheritance_release(&late);

    struct snapshot *snapshot = monitor_tick(daemon->monitor);

    if (!snapshot)
        return;
    snapshot->sources[SOURCE_HISTORY].state = history_state(daemon->history);
    if (daemon->textfile)
        snapshot->sources[SOURCE_TEXTFILE].state = textfile_state(daemon->textfile);
    snapshot->dropped[DROP_QUEUE_FULL] +=
        daemon->queue_drops + history_lost(daemon->history) + log_dropped();

    http_publish(daemon->http, snapshot);
    if (daemon->socket)
        socket_server_publish(daemon->socket, snapshot);
    journal_note_health(&daemon->journal, snapshot);
    journal_note_verdicts(snapshot);
    daemon->queue_drops += on_risk_consider(daemon->on_risk, snapshot);
    if (daemon->warnings)
        daemon->queue_drops += job_warnings_consider(daemon->warnings, snapshot);
    daemon->queue_drops += !history_add_snapshot(daemon->history, snapshot);
    if (daemon->textfile)
        daemon->queue_drops += !textfile_publish(daemon->textfile, snapshot);
    if (daemon->explainer)
        explainer_consider(daemon->explainer, snapshot);
    snapshot_unref(snapshot);
    /* Once we have started, and again once each routine chore has had its first turn. */
    if (++daemon->ticks == 1 || daemon->ticks == 2 * SAMPLE_TICKS)
        resident_shed();
    notify_service_manager("WATCHDOG=1");
}

/* Returns whether the history has been handed all that has happened since the last tick. */
static bool record_news(struct daemon *daemon)
{
    struct snapshot *snapshot = monitor_catch_up(daemon->monitor);

    if (!snapshot)
        return false;
    journal_note_verdicts(snapshot);

    bool is_queued = history_add_snapshot(daemon->history, snapshot);

    daemon->queue_drops += !is_queued;
    snapshot_unref(snapshot);
    return is_queued;
}

static void catch_up(struct daemon *daemon)
{
    struct sync_batch *waiting = sync_queue_take(daemon->syncs);

    if (!waiting)
        return;
    if (record_news(daemon))
        history_flush(daemon->history, sync_batch_answer, waiting);
    else
        sync_batch_answer(waiting, "it could not catch up");
}

/* Returns whether to go on. */
static bool obey_signals(struct daemon *daemon, int signal_fd)
{
    uint32_t number = signals_take(signal_fd).ssi_signo;

    if (number == SIGHUP)
        http_reload(daemon->http);
    return (!number || number == SIGHUP) && !signals_stop_is_pending();
}

static void serve(struct daemon *daemon, double interval_seconds, int signal_fd)
{
    struct pollfd waits[] = {{signal_fd, POLLIN, 0}, {sync_queue_fd(daemon->syncs), POLLIN, 0}};

    tick(daemon);
    log_info("serving %s/metrics", http_url(daemon->http));
    /* The watchdog hears from us once a tick, so a long interval needs a longer watchdog. */
    if (getenv("WATCHDOG_USEC") && interval_seconds > 15)
        notify_service_manager("WATCHDOG_USEC=%.0f", 4e6 * interval_seconds);
    notify_service_manager("READY=1");
    while (obey_signals(daemon, signal_fd)) {
        if (monitor_wait(daemon->monitor, waits, ARRAY_SIZE(waits)))
            catch_up(daemon);
        if (monitor_tick_is_due(daemon->monitor))
            tick(daemon);
    }
    notify_service_manager("STOPPING=1");
    stop_explaining(daemon);
    monitor_save_at_next_tick(daemon->monitor);
    tick(daemon);
}

static int run(const struct command *command, int argc, char **argv)
{
    struct daemon_settings settings = {
        .monitor = monitor_options_default(5, detector_unattended_defaults),
        .history = {.folder = DEFAULT_STATE_DIR,
                    .max_age_seconds = 30 * 86400,
                    .max_bytes = 256 * MIB},
        .on_risk = ON_RISK_DEFAULTS,
        .explain = "off",
        .explain_seconds = 30,
    };
    struct daemon daemon = {0};
    int status = parse(command, argc, argv, &settings);

    if (status != OPTIONS_PARSED)
        return status == STATUS_FAILED ? failure_status(-EINVAL) : status;
    /* One heap for our few threads: each of its own would keep its own peak. */
    mallopt(M_ARENA_MAX, 1);
    if (!log_start_queue()) {
        log_error("out of memory, descriptors or threads");
        return STATUS_FAILED;
    }

    int signal_fd = signals_open(SIGHUP);
    int err = signal_fd < 0 ? signal_fd : start(&daemon, &settings);

    if (signal_fd < 0)
        log_error("cannot wait for signals: %s", strerror(-signal_fd));
    if (!err)
        serve(&daemon, settings.monitor.interval_seconds, signal_fd);
    stop_explaining(&daemon);
    sync_queue_free(daemon.syncs);
    on_risk_free(daemon.on_risk);
    job_warnings_free(daemon.warnings);
    monitor_free(daemon.monitor);
    history_free(daemon.history);
    textfile_free(daemon.textfile);
    http_free(daemon.http);
    log_flush();
    return err ? failure_status(err) : STATUS_DONE;
}

const struct command daemon_command = {
    .name = "daemon",
    .summary = "Watch every process, serve /metrics and keep history",
    .examples = "  sudo memcreep daemon\n"
                "  sudo memcreep daemon --listen :10174 --token-file /etc/memcreep/token\n"
                "  sudo memcreep daemon --only-pid 4182 --explain full --state-dir /tmp/history\n",
    .run = run,
};
