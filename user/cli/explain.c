/* memcreep explain: runs the helper, shows progress, and writes the answer out. */
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/output_file.h"
#include "cli/command.h"
#include "explain/launcher.h"
#include "host/proc.h"
#include "output/explanation.h"
#include "output/folded.h"
#include "output/html.h"
#include "output/json.h"
#include "output/pprof.h"
#include "output/terminal.h"
#include "socket/client.h"

#define PROGRESS_CELLS  24
#define DEFAULT_SECONDS 30

struct explain_settings {
    struct launcher launcher;
    bool json;
    const char *html, *folded, *pprof, *socket;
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
    int done = (int)(PROGRESS_CELLS * MIN(elapsed / launcher->options.seconds, 1));

    if (elapsed < 0)
        fprintf(stderr, "\rWaiting about %.0f s for the daemon's other work\033[K", -elapsed);
    else if (interrupted || elapsed >= launcher->options.seconds)
        fputs("\rNaming the stacks and the holders\033[K", stderr);
    else
        fprintf(stderr, "\rWatching pid %d [%.*s%*s] %.0f of %.0f s; Ctrl-C ends early\033[K",
                launcher->options.pid, done, "########################", PROGRESS_CELLS - done, "",
                elapsed, launcher->options.seconds);
}

/* The answer, or NULL after saying what went wrong. */
static json_t *await_answer(struct launcher *launcher)
{
    bool shows_progress = terminal_of(stderr).interactive;

    do {
        if (shows_progress)
            show_progress(launcher);
        if (interrupted)
            launcher_stop_early(launcher);
    } while (launcher_wait(launcher, 100));
    if (shows_progress)
        fputs("\r\033[K", stderr);

    json_t *json = launcher_answer(launcher);

    if (!json)
        log_error("%s", launcher->problem);
    return json;
}

static bool save(const char *path, int (*write)(FILE *, const struct explanation *),
                 const struct explanation *explanation)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    bool is_made = out && !write(out, explanation);

    if ((out && fclose(out)) || !is_made) {
        log_error("cannot write %s: out of memory", path);
        is_made = false;
    }

    bool is_saved = is_made && !output_file_save(path, text, size);

    free(text);
    return is_saved;
}

static bool explain_and_write(struct explain_settings *settings)
{
    json_t *json = client_start_explaining(settings->socket, &settings->launcher)
                       ? await_answer(&settings->launcher)
                       : NULL;
    struct explanation *explanation = explanation_from_json(json);

    launcher_end(&settings->launcher);
    if (!explanation) {
        json_decref(json);
        return false;
    }
    if (settings->json)
        json_print_line(stdout, json_incref(json));
    else
        explanation_print(stdout, explanation);

    bool written = command_flush_output() == STATUS_DONE;

    written &= !settings->folded || save(settings->folded, folded_write, explanation);
    written &= !settings->pprof || save(settings->pprof, pprof_write, explanation);
    written &= !settings->html || !html_save_explanation(settings->html, explanation);
    explanation_free(explanation);
    json_decref(json);
    return written;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct explain_settings settings = {.launcher = {.max_answer_bytes = LONGEST_ANSWER_BYTES}};
    const struct command_option options[] = {
        {"duration", OPTION_CAPTURE, &settings.launcher.options.seconds, "D",
         "Watch this long, 15 steps or more (30s, or until sure)"},
        {"passive", OPTION_FLAG, &settings.launcher.options.passive, NULL,
         "Use no allocator probes: cheaper, but less sure"},
        {"json", OPTION_FLAG, &settings.json, NULL, "Print JSON, with whole stacks"},
        {"folded", OPTION_TEXT, &settings.folded, "FILE", "Also write stacks for a flame graph"},
        {"pprof", OPTION_TEXT, &settings.pprof, "FILE", "Also write a pprof profile"},
        {"html", OPTION_OUTPUT, &settings.html, "FILE", "Also write a page with a flame graph"},
        SOCKET_OPTION(settings.socket),
    };
    struct operands operands;
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, &operands);

    if (status != OPTIONS_PARSED)
        return status;
    if (operands.count != 1 || parse_pid(operands.words[0], &settings.launcher.options.pid))
        return command_misused(command, "give the ID of one process");
    settings.launcher.options.may_end_early = settings.launcher.options.seconds == 0;
    if (settings.launcher.options.may_end_early)
        settings.launcher.options.seconds = DEFAULT_SECONDS;
    if (!proc_check_target(settings.launcher.options.pid) ||
        !command_prepare_output(settings.folded) || !command_prepare_output(settings.pprof))
        return STATUS_FAILED;
    /* A second Ctrl-C ends us, and the helper with us. */
    sigaction(
        SIGINT,
        &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND | SA_RESTART},
        NULL);
    return explain_and_write(&settings) ? STATUS_DONE : STATUS_FAILED;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "Name the variable whose memory grows, and the line that keeps it",
    .operands = "PID",
    .examples = "  memcreep explain 4182\n"
                "  sudo memcreep explain --duration 2m --pprof leak.pb.gz 4182\n"
                "  sudo memcreep explain --passive --json 4182 | jq '.sites[0]'\n",
    .run = run,
};
