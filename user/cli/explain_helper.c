/* The child in which `explain` reads its target. It answers with one line of JSON. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"
#include "explain/explain.h"
#include "output/explanation.h"
#include "output/json.h"

#define MAX_DATA_BYTES (4 * GIB) /* Threads' stacks count too */

static void prepare(void)
{
    struct rlimit files;

    /* The parent says when to stop. If we were suspended, the probes would outstay their budget. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTSTP, SIG_IGN);
    /* The node may be about to run out, and the kernel must then take us and not the job. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (score >= 0) {
        file_write_all(score, "1000", 4);
        close(score);
    }
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_DATA_BYTES, MAX_DATA_BYTES});
#endif
    /* A core file would hold the target's memory. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static int run(const struct command *command, int argc, char **argv)
{
    struct explain_options settings = {.stop_fd = STDIN_FILENO};
    const struct command_option options[] = {
        {"pid", OPTION_PID, &settings.pid, "PID", "The process"},
        {"duration", OPTION_DURATION, &settings.seconds, "D", "For how long"},
        {"passive", OPTION_FLAG, &settings.passive, NULL, "No allocator probes"},
    };
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, NULL);
    char problem[256];

    if (status != OPTIONS_PARSED)
        return status;
    if (!settings.pid || settings.seconds <= 0)
        return command_misused(command, "this is run by memcreep explain");
    prepare();

    struct explanation *explanation = explain(&settings, problem, sizeof(problem));
    json_t *answer = explanation ? explanation_to_json(explanation)
                                 : json_pack("{so}", "problem", json_text(problem));

    explanation_free(explanation);
    status = json_print_line(stdout, answer) ? STATUS_FAILED : STATUS_DONE;
    /* A thread that is stuck on a dead file server would keep these open, and others waiting. */
    shutdown(STDOUT_FILENO, SHUT_WR);
    close(STDERR_FILENO);
    return status;
}

const struct command explain_helper_command = {.name = "explain-helper", .run = run};
