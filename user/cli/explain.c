/* memcreep explain: runs the helper, shows progress, and writes the answer out. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/command.h"
#include "explain/launcher.h"
#include "host/proc.h"
#include "output/explanation.h"
#include "output/folded.h"
#include "output/html.h"
#include "output/json.h"
#include "output/pprof.h"
#include "output/terminal.h"

#define PROGRESS_CELLS 24

struct explain_settings {
    struct launcher launcher;
    bool json;
    const char *html;
};

/* A file that the answer also goes to. */
struct extra_output {
    const char *path;
    int (*write)(FILE *out, const struct explanation *explanation);
    FILE *file;
    bool is_new;
};

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

static void show_progress(const struct launcher *launcher)
{
    double elapsed = clock_boot_seconds() - launcher->start_boot_seconds;
    int done = (int)(PROGRESS_CELLS * MIN(elapsed / launcher->seconds, 1));

    if (interrupted || elapsed >= launcher->seconds)
        fputs("\rNaming the stacks and the holders\033[K", stderr);
    else
        fprintf(stderr, "\rWatching pid %d [%.*s%*s] %.0f of %.0f s; Ctrl-C ends early\033[K",
                launcher->pid, done, "########################", PROGRESS_CELLS - done, "", elapsed,
                launcher->seconds);
}

/* The helper's answer, or NULL after saying what went wrong. */
static json_t *ask_helper(struct launcher *launcher)
{
    bool shows_progress = terminal_of(stderr).interactive;

    if (!launcher_start(launcher))
        return NULL;
    do {
        if (shows_progress)
            show_progress(launcher);
        if (interrupted)
            launcher_stop_early(launcher);
    } while (launcher_wait(launcher, 100));
    if (shows_progress)
        fputs("\r\033[K", stderr);
    return launcher_answer(launcher);
}

static bool succeeded(int err, const char *path)
{
    if (err)
        log_error("cannot write %s: %s", path, strerror(-err));
    return !err;
}

/* Before the run, so that a bad path does not waste it. */
static bool open_extra(struct extra_output *extra)
{
    if (!extra->path)
        return true;
    extra->file = fopen(extra->path, "wxe");
    extra->is_new = extra->file;
    if (!extra->file && errno == EEXIST)
        extra->file = fopen(extra->path, "ae");
    return succeeded(extra->file ? 0 : -errno, extra->path);
}

static void close_extra(struct extra_output *extra, bool failed)
{
    if (!extra->file)
        return;
    if (failed && extra->is_new && ftell(extra->file) == 0)
        unlink(extra->path);
    fclose(extra->file);
}

/* A file keeps its old content until there is an answer to replace it. */
static bool write_extra(struct extra_output *extra, const struct explanation *explanation)
{
    if (!extra->file)
        return true;
    if (ftruncate(fileno(extra->file), 0) && errno != EINVAL)
        return succeeded(-errno, extra->path);
    return succeeded(extra->write(extra->file, explanation), extra->path);
}

static bool explain_and_write(struct explain_settings *settings, struct extra_output *extras,
                              size_t count)
{
    json_t *json = ask_helper(&settings->launcher);
    struct explanation *explanation = explanation_from_json(json);
    bool written = explanation != NULL;

    launcher_end(&settings->launcher);
    if (explanation && settings->json) {
        written = succeeded(json_print_line(stdout, json_incref(json)), "the answer");
    } else if (explanation) {
        explanation_print(stdout, explanation);
        written = succeeded(file_flush(stdout), "the answer");
    }
    for (size_t i = 0; explanation && i < count; i++)
        written &= write_extra(&extras[i], explanation);
    if (explanation && settings->html)
        written &= html_save_explanation(settings->html, explanation) == 0;
    explanation_free(explanation);
    json_decref(json);
    return written;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct explain_settings settings = {
        .launcher = {.seconds = 30, .max_answer_bytes = LONGEST_ANSWER_BYTES}};
    struct extra_output extras[] = {{.write = folded_write}, {.write = pprof_write}};
    const struct command_option options[] = {
        {"duration", OPTION_CAPTURE, &settings.launcher.seconds, "D",
         "Watch for this long: 15 steps or more (default 30s)"},
        {"passive", OPTION_FLAG, &settings.launcher.passive, NULL,
         "Use no allocator probes: cheaper, but less sure"},
        {"json", OPTION_FLAG, &settings.json, NULL, "Print JSON, with whole stacks"},
        {"folded", OPTION_TEXT, &extras[0].path, "FILE", "Also write stacks for a flame graph"},
        {"pprof", OPTION_TEXT, &extras[1].path, "FILE", "Also write a pprof profile"},
        {"html", OPTION_OUTPUT, &settings.html, "FILE", "Also write a page with a flame graph"},
    };
    struct operands operands;
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, &operands);

    if (status != OPTIONS_PARSED)
        return status;
    if (operands.count != 1 || parse_pid(operands.words[0], &settings.launcher.pid))
        return command_misused(command, "give the ID of one process");

    bool ok = proc_check_target(settings.launcher.pid);

    for (size_t i = 0; i < ARRAY_SIZE(extras) && ok; i++)
        ok = open_extra(&extras[i]);
    /* A second Ctrl-C ends us, and the helper with us. */
    sigaction(
        SIGINT,
        &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND | SA_RESTART},
        NULL);
    ok = ok && explain_and_write(&settings, extras, ARRAY_SIZE(extras));
    for (size_t i = 0; i < ARRAY_SIZE(extras); i++)
        close_extra(&extras[i], !ok);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "Name the variable whose memory grows, and the line that keeps it",
    .operands = "PID",
    .examples = "  sudo memcreep explain 4182\n"
                "  sudo memcreep explain --duration 2m --pprof leak.pb.gz 4182\n"
                "  sudo memcreep explain --passive --json 4182 | jq '.sites[0]'\n",
    .run = run,
};
