#include "explain/capture/adoption.h"

#include <errno.h>

#include "base/child.h"
#include "base/clock.h"
#include "explain/capture/family.h"

#define MAX_PROCESSES        (2 * EXPLAIN_MAX_PROCESSES)
#define CLOCK_TICKS_A_SECOND 100.0

double age_seconds(const struct process_reading *reading)
{
    return clock_boot_seconds() - (double)reading->id.start_ticks / CLOCK_TICKS_A_SECOND;
}

static bool is_known(void *context, const struct process_reading *reading)
{
    const struct capture *capture = context;

    ARRAY_EACH(process, &capture->processes)
        if (traced_pid(*process) == reading->id.pid &&
            (*process)->target.reading.id.start_ticks == reading->id.start_ticks)
            return true;
    return false;
}

static bool is_followed(const struct capture *capture, pid_t pid)
{
    ARRAY_EACH(process, &capture->processes)
        if (traced_pid(*process) == pid && !(*process)->ended)
            return true;
    return false;
}

static int open_process(struct capture *capture, const struct process_reading *reading,
                        struct traced_process **process)
{
    int lender_fd = capture->sockets.lender_fd, memory_fd = -1;
    pid_t tid = reading->tid;

    if (lender_fd >= 0 && child_send(lender_fd, &tid, sizeof(tid), -1))
        child_receive(lender_fd, &tid, sizeof(tid), &memory_fd);
    return traced_open(process, reading, memory_fd, &capture->parsers);
}

/* Before any of its memory or files is read. */
static bool suits_audience(struct capture *capture, const struct target *target)
{
    struct explain_options *options = &capture->options;

    if (options->audience == AUDIENCE_CALLER || target_is_open_to(target, &options->viewer))
        return true;
    if (options->audience == AUDIENCE_VIEWER || capture->processes.count)
        return false;
    options->audience = AUDIENCE_CALLER;
    return true;
}

static int adopt(struct capture *capture, const struct process_reading *reading)
{
    struct traced_process *process;
    int err = open_process(capture, reading, &process);

    if (err)
        return err;
    process->born_seconds = tracer_seconds(capture->tracer) - age_seconds(reading);
    if (!suits_audience(capture, &process->target))
        err = target_is_running(&process->target) ? -EACCES : -ESRCH;
    else if (!ARRAY_ADD(&capture->processes, MAX_PROCESSES, process))
        err = -ENOSPC;
    if (err)
        traced_close(process);
    return err;
}

void adoption_note_left_out(struct capture *capture, int err)
{
    if (err && err != -ESRCH && err != -ENOENT)
        sentences_add(&capture->notes, "Some processes were left out (%s).",
                      err == -ENOSPC ? "there are too many" : strerror(-err));
}

int adoption_scan(struct capture *capture)
{
    bool is_first = !capture->processes.count;
    struct family family;
    int err = family_list(&family, is_first ? capture->options.pid : 0, is_known, capture);

    ARRAY_EACH(reading, &family.members) {
        bool is_root = is_first && reading == family.members.items;

        if (err || is_followed(capture, reading->id.pid) ||
            (!is_root && age_seconds(reading) < SETTLED_SECONDS))
            continue;
        if (is_root && capture->options.start_ticks &&
            capture->options.start_ticks != reading->id.start_ticks)
            err = -ESRCH;
        else if (is_root)
            err = adopt(capture, reading);
        else
            adoption_note_left_out(capture, adopt(capture, reading));
    }
    free(family.members.items);
    return is_first ? err : 0;
}
