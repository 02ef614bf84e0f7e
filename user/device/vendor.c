#include "device/vendor.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/child.h"
#include "base/text.h"

#define FIRST_DEADLINE_SECONDS 15 /* Without persistence mode, the first call wakes every GPU */
#define DEADLINE_SECONDS       3
#define MAX_PATIENCE           16 /* Each timeout doubles both, up to this factor */
#define EXIT_DEADLINE_SECONDS  3
#define IDLE_REPORTS           3
#define MAX_PAUSE_INTERVALS    12
#define ABSENT_PAUSE_INTERVALS 60
#define UNUSED_PAUSE_SECONDS   900 /* Only to notice graphics, which the cheap sign misses */

/* Looking at the idle GPUs means holding them, and may mean waking them. */
#define SURVEY_SECONDS       30 /* After a sign: CUDA opens the driver well before it takes memory */
#define SURVEY_PAUSE_SECONDS 120 /* With no sign */
#define SURVEY_PAUSE_FACTOR  20  /* Times as long as the last one took, at least */

struct vendor {
    const char *helper;
    double interval_seconds;
    struct child child; /* A PID with no socket is one that we wait to be rid of */
    double deadline;    /* For the answer or for the exit; NAN while nothing is asked */
    double next_start;
    double pause_intervals;
    bool answered; /* This helper has, before */
    double patience;
    bool is_in_demand; /* By a process other than the helper */
    struct demand demand;
    unsigned int own_uvm_files;
    enum report_request request; /* The latest */
    double asked_seconds, survey_until, next_survey;
    bool has_worked, has_lost_access;
    size_t fewest_unreadable; /* Devices, since it has worked */
    unsigned int idle_reports;
    enum vendor_state state;
    char detail[256];
    size_t received;
    struct device_report *incoming;
    struct device_report *latest;
    bool latest_holds;
    struct device_report reports[2]; /* Those two take turns */
};

struct vendor *vendor_new(const char *helper, double interval_seconds)
{
    struct vendor *vendor = calloc(1, sizeof(*vendor));

    if (!vendor)
        return NULL;
    vendor->helper = helper;
    vendor->interval_seconds = interval_seconds;
    vendor->child.socket = -1;
    vendor->deadline = NAN;
    vendor->patience = 1;
    vendor->incoming = &vendor->reports[0];
    vendor->latest = &vendor->reports[1];
    text_copy(vendor->detail, sizeof(vendor->detail), "no answer yet");
    return vendor;
}

void vendor_free(struct vendor *vendor)
{
    if (vendor)
        child_end(&vendor->child);
    free(vendor);
}

/* The helper exits when its input ends. Each dismissal in a row waits longer for the next. */
static void dismiss(struct vendor *vendor, double now)
{
    if (vendor->child.socket >= 0)
        close(vendor->child.socket);
    vendor->child.socket = -1;
    vendor->deadline = now + EXIT_DEADLINE_SECONDS;
    vendor->pause_intervals = vendor->state == VENDOR_ABSENT
                                  ? ABSENT_PAUSE_INTERVALS
                                  : fmin(fmax(vendor->pause_intervals * 4, 1), MAX_PAUSE_INTERVALS);
    vendor->next_start = now + vendor->pause_intervals * vendor->interval_seconds;
}

static void give_up(struct vendor *vendor, double now, enum vendor_state state, const char *why)
{
    if (vendor->child.pid)
        kill(vendor->child.pid, SIGKILL);
    vendor->state = state;
    dismiss(vendor, now);
    vendor->latest_holds = false;
    text_copy(vendor->detail, sizeof(vendor->detail), why);
}

static void reap(struct vendor *vendor, double now)
{
    if (!vendor->child.pid || vendor->child.socket >= 0)
        return;
    if (waitpid(vendor->child.pid, NULL, WNOHANG) != 0) {
        vendor->child.pid = 0;
        vendor->own_uvm_files = 0;
        vendor->deadline = NAN;
    } else if (now > vendor->deadline) {
        give_up(vendor, now, VENDOR_DOWN, "the driver hangs");
    }
}

static void start(struct vendor *vendor, double now)
{
    const char *args[] = {vendor->helper, NULL};
    int err = child_start(&vendor->child, args);

    vendor->deadline = NAN;
    vendor->received = 0;
    vendor->idle_reports = 0;
    vendor->answered = false;
    vendor->next_survey = 0;
    if (err)
        give_up(vendor, now, VENDOR_DOWN, strerror(-err));
}

static void note_demand(struct vendor *vendor, double now, struct demand demand)
{
    bool was_in_demand = vendor->is_in_demand;

    /* Until a helper has answered, or once it has been dismissed, its own files are not known. */
    if (vendor->child.pid && (!vendor->answered || vendor->child.socket < 0)) {
        vendor->demand.has_uvm = demand.has_uvm;
        vendor->demand.has_new_gpu |= demand.has_new_gpu;
        return;
    }
    demand.uvm_files -= MIN(vendor->own_uvm_files, demand.uvm_files);
    vendor->is_in_demand = demand.uvm_files > 0;
    if (vendor->is_in_demand && !was_in_demand)
        vendor->next_start = vendor->pause_intervals = 0;
    if (demand.uvm_files > vendor->demand.uvm_files || demand.has_new_gpu ||
        vendor->demand.has_new_gpu)
        vendor->survey_until = now + SURVEY_SECONDS;
    vendor->demand = (struct demand){demand.has_uvm, demand.uvm_files, false};
}

void vendor_ask(struct vendor *vendor, double now_seconds, struct demand demand)
{
    reap(vendor, now_seconds);
    note_demand(vendor, now_seconds, demand);
    if (!vendor->child.pid && now_seconds >= vendor->next_start)
        start(vendor, now_seconds);
    if (vendor->child.socket < 0 || !isnan(vendor->deadline))
        return;

    /* With no GPU busy the helper is about to leave, and must be sure of that. */
    bool surveys = now_seconds < vendor->survey_until || now_seconds >= vendor->next_survey ||
                   !vendor->latest->entry_count;
    bool wakes_gpus = !vendor->answered || surveys != (vendor->request == ASK_ALL_GPUS);

    vendor->request = surveys ? ASK_ALL_GPUS : ASK_BUSY_GPUS;
    vendor->asked_seconds = now_seconds;
    vendor->deadline =
        now_seconds + vendor->patience * (wakes_gpus ? FIRST_DEADLINE_SECONDS : DEADLINE_SECONDS);
    /* A failure shows when the answer is collected. */
    send(vendor->child.socket, &(char){(char)vendor->request}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

DEFINE_ORDER(by_pid, struct report_entry, ORDER(a->pid, b->pid))

static bool is_sound(struct device_report *report)
{
    if (report->device_count > REPORT_MAX_DEVICES)
        return false;
    for (size_t i = 0; i < report->entry_count; i++)
        if (report->entries[i].device >= report->device_count)
            return false;
    for (size_t i = 0; i < report->device_count; i++)
        report->devices[i].uuid[DEVICE_SIZE - 1] = '\0';
    report->detail[sizeof(report->detail) - 1] = '\0';
    return true;
}

static void accept_failure(struct vendor *vendor, double now, const struct device_report *report)
{
    bool is_missing = report->status != REPORT_FAILED;

    vendor->has_lost_access = vendor->has_worked && report->is_denied;
    give_up(vendor, now, is_missing && !vendor->demand.has_uvm ? VENDOR_ABSENT : VENDOR_DOWN,
            report->detail);
    if (report->status == REPORT_NO_LIBRARY && vendor->demand.has_uvm)
        text_append(vendor->detail, sizeof(vendor->detail),
                    ", though the driver is loaded; a container needs NVIDIA's runtime");
}

static void plan_survey(struct vendor *vendor, double now)
{
    double pause = vendor->demand.has_uvm ? SURVEY_PAUSE_SECONDS
                                          : MAX_PAUSE_INTERVALS * vendor->interval_seconds;
    /* An answer is collected a tick late at most. */
    double took = now - vendor->asked_seconds - vendor->interval_seconds;

    vendor->next_survey = fmax(vendor->next_survey, now + fmax(pause, SURVEY_PAUSE_FACTOR * took));
}

static bool accept_report(struct vendor *vendor, double now)
{
    struct device_report *report = vendor->incoming;
    size_t unreadable = 0;

    if (!is_sound(report)) {
        give_up(vendor, now, VENDOR_DOWN, "the helper's answer made no sense");
        return false;
    }
    if (report->status != REPORT_OK) {
        accept_failure(vendor, now, report);
        return false;
    }
    qsort(report->entries, report->entry_count, sizeof(*report->entries), by_pid);
    vendor->incoming = vendor->latest;
    vendor->latest = report;
    vendor->latest_holds = vendor->answered = true;
    vendor->received = 0;
    vendor->deadline = NAN;
    vendor->own_uvm_files = report->uvm_files;
    if (vendor->request == ASK_ALL_GPUS)
        plan_survey(vendor, now);

    for (size_t i = 0; i < report->device_count; i++)
        unreadable += report->devices[i].unreadable != 0;
    /* The GPUs that are held can go on working, while the others cannot be opened again. */
    vendor->has_lost_access =
        vendor->has_worked && report->is_denied && unreadable > vendor->fewest_unreadable;
    if (unreadable < report->device_count)
        vendor->fewest_unreadable =
            vendor->has_worked ? MIN(vendor->fewest_unreadable, unreadable) : unreadable;
    vendor->has_worked |= unreadable < report->device_count;
    vendor->state = unreadable ? VENDOR_DOWN : VENDOR_UP;
    text_format(vendor->detail, sizeof(vendor->detail), "%s, %zu of %u devices readable",
                report->detail, report->device_count - unreadable, report->device_count);

    if (report->entry_count || vendor->is_in_demand) {
        vendor->idle_reports = 0;
        vendor->pause_intervals = 0;
    } else if (++vendor->idle_reports >= IDLE_REPORTS) {
        dismiss(vendor, now);
        if (vendor->demand.has_uvm && vendor->state == VENDOR_UP)
            vendor->next_start = now + UNUSED_PAUSE_SECONDS;
    }
    return true;
}

bool vendor_collect(struct vendor *vendor, double now_seconds, double wait_seconds)
{
    struct pollfd answer = {vendor->child.socket, POLLIN, 0};
    struct device_report *report = vendor->incoming;

    reap(vendor, now_seconds);
    if (answer.fd < 0 || isnan(vendor->deadline))
        return false;
    while (poll(&answer, 1, (int)(wait_seconds * 1000)) > 0) {
        ssize_t got = recv(answer.fd, (char *)report + vendor->received,
                           sizeof(*report) - vendor->received, MSG_DONTWAIT);

        if (got <= 0) {
            give_up(vendor, now_seconds, VENDOR_DOWN, "the helper crashed");
            return false;
        }
        vendor->received += (size_t)got;
        if (vendor->received >= offsetof(struct device_report, entries) &&
            vendor->received == report_size(report))
            return accept_report(vendor, now_seconds);
    }
    if (now_seconds + wait_seconds > vendor->deadline) {
        give_up(vendor, now_seconds, VENDOR_DOWN,
                vendor->answered ? "the driver did not answer in time"
                                 : "the driver did not answer in time; is persistence mode off?");
        vendor->patience = fmin(2 * vendor->patience, MAX_PATIENCE);
    }
    return false;
}

const struct device_report *vendor_report(const struct vendor *vendor)
{
    return vendor->latest_holds ? vendor->latest : NULL;
}

const struct report_entry *vendor_entries(const struct device_report *report, pid_t pid,
                                          size_t *count)
{
    size_t total = report ? report->entry_count : 0;
    size_t first = FIRST_WHERE(entry, report->entries, total, entry->pid >= pid);

    *count = FIRST_WHERE(entry, report->entries, total, entry->pid > pid) - first;
    return *count ? &report->entries[first] : NULL;
}

enum vendor_state vendor_state(const struct vendor *vendor)
{
    return vendor->state;
}

const char *vendor_detail(const struct vendor *vendor)
{
    return vendor->detail;
}

bool vendor_has_lost_access(const struct vendor *vendor)
{
    return vendor->has_lost_access;
}
