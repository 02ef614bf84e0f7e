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
#define EXIT_DEADLINE_SECONDS  3
#define IDLE_REPORTS           3
#define MAX_PAUSE_INTERVALS    12
#define ABSENT_PAUSE_INTERVALS 60
#define UNUSED_PAUSE_SECONDS   900 /* Only to notice graphics, which the cheap sign misses */

struct vendor {
    const char *helper;
    double interval_seconds;
    struct child child; /* A PID with no socket is one that we wait to be rid of */
    double deadline;    /* For the answer or for the exit; NAN while nothing is asked */
    double next_start;
    double pause_intervals;
    bool answered; /* This helper has, before */
    enum demand demand;
    unsigned int idle_reports;
    enum vendor_state state;
    char detail[128];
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
    vendor->pause_intervals =
        fmin(fmax(vendor->pause_intervals * 4, 1),
             vendor->state == VENDOR_ABSENT ? ABSENT_PAUSE_INTERVALS : MAX_PAUSE_INTERVALS);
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
    if (err)
        give_up(vendor, now, VENDOR_DOWN, strerror(-err));
}

void vendor_ask(struct vendor *vendor, double now_seconds, enum demand demand)
{
    if (demand == DEMAND_SOME && vendor->demand != DEMAND_SOME)
        vendor->next_start = vendor->pause_intervals = 0;
    vendor->demand = demand;

    reap(vendor, now_seconds);
    if (!vendor->child.pid && now_seconds >= vendor->next_start)
        start(vendor, now_seconds);
    if (vendor->child.socket < 0 || !isnan(vendor->deadline))
        return;
    vendor->deadline = now_seconds + (vendor->answered ? DEADLINE_SECONDS : FIRST_DEADLINE_SECONDS);
    /* A failure shows when the answer is collected. */
    send(vendor->child.socket, "?", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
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

static bool accept_report(struct vendor *vendor, double now)
{
    struct device_report *report = vendor->incoming;
    size_t unreadable = 0;

    if (!is_sound(report)) {
        give_up(vendor, now, VENDOR_DOWN, "the helper's answer made no sense");
        return false;
    }
    if (report->status != REPORT_OK) {
        give_up(vendor, now, report->status == REPORT_NO_DRIVER ? VENDOR_ABSENT : VENDOR_DOWN,
                report->detail);
        return false;
    }
    qsort(report->entries, report->entry_count, sizeof(*report->entries), by_pid);
    vendor->incoming = vendor->latest;
    vendor->latest = report;
    vendor->latest_holds = vendor->answered = true;
    vendor->received = 0;
    vendor->deadline = NAN;

    for (size_t i = 0; i < report->device_count; i++)
        unreadable += report->devices[i].unreadable != 0;
    vendor->state = unreadable ? VENDOR_DOWN : VENDOR_UP;
    text_format(vendor->detail, sizeof(vendor->detail), "%s, %zu of %u devices readable",
                report->detail, report->device_count - unreadable, report->device_count);

    if (report->entry_count || vendor->demand == DEMAND_SOME) {
        vendor->idle_reports = 0;
        vendor->pause_intervals = 0;
    } else if (++vendor->idle_reports >= IDLE_REPORTS) {
        dismiss(vendor, now);
        if (vendor->demand == DEMAND_NONE)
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
    if (now_seconds + wait_seconds > vendor->deadline)
        give_up(vendor, now_seconds, VENDOR_DOWN, "the driver did not answer in time");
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
