#include "host/proc.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "host/fields.h"

#define PF_FORKNOEXEC        0x40
#define PF_KTHREAD           0x200000
#define HOST_NAMESPACE_INODE 0xEFFFFFFC
#define STATUS_SIZE          65536 /* The list of groups comes before the memory, and can be long */

/* As proc(5) numbers them. */
enum {
    PPID = 4,
    TERMINAL = 7,
    FLAGS = 9,
    MINOR_FAULTS = 10,
    THREADS = 20,
    START = 22,
    RSS = 24,
    START_STACK = 28,
    EXIT = 52
};

int proc_parse_stat(const char *text, struct proc_stat *stat)
{
    /* The name may hold anything, brackets too, but nothing after it does. */
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    unsigned long long field[EXIT + 1];

    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return -EINVAL;

    const char *next = close + 3;

    for (int i = PPID; i <= EXIT; i++) {
        char *end;

        field[i] = strtoull(next, &end, 10);
        if (end == next && i <= START_STACK)
            return -EINVAL;
        next = end;
    }
    *stat = (struct proc_stat){
        .state = close[2],
        .parent_pid = (pid_t)(field[PPID] & INT_MAX),
        .has_terminal = field[TERMINAL],
        .kernel_thread = field[FLAGS] & PF_KTHREAD,
        .forked = field[FLAGS] & PF_FORKNOEXEC,
        .threads = (unsigned int)field[THREADS],
        .minor_faults = (double)field[MINOR_FAULTS],
        .start_ticks = field[START],
        .stack_address = field[START_STACK],
        .rss_bytes = (double)field[RSS] * getpagesize(),
        .exit_status = (int)(field[EXIT] & 0xffff),
    };
    text_copy(stat->comm, MIN(sizeof(stat->comm), (size_t)(close - open)), open + 1);
    return 0;
}

/* The line has the real ID, and then the effective one. */
static bool ids_differ(const char *line)
{
    char *rest = NULL;
    unsigned long real = line ? strtoul(line, &rest, 10) : 0;

    return rest && *rest == '\t' && strtoul(rest, NULL, 10) != real;
}

int proc_parse_status(const char *text, struct proc_status *status)
{
    double tgid = field_number(text, "Tgid:");
    double uid = field_number(text, "Uid:");
    double gid = field_number_or_zero(text, "Gid:");
    const char *memory = strstr(text, "\nVmRSS:");

    if (!(tgid <= INT_MAX && uid <= UINT_MAX && gid <= UINT_MAX))
        return -EINVAL;
    if (!memory)
        memory = "";
    *status = (struct proc_status){
        .tgid = (pid_t)tgid,
        .parent_pid = (pid_t)fmin(field_number_or_zero(text, "PPid:"), INT_MAX),
        .uid = (uid_t)uid,
        .gid = (gid_t)gid,
        .is_set_id = ids_differ(field_text(text, "Uid:")) || ids_differ(field_text(text, "Gid:")),
        .threads = field_number_or_zero(text, "Threads:"),
        .memory.anon_bytes = field_number(memory, "RssAnon:"),
        .memory.shmem_bytes = field_number(memory, "RssShmem:"),
        .memory.file_bytes = field_number(memory, "RssFile:"),
        .memory.swap_bytes = field_number_or_zero(memory, "VmSwap:"),
        .memory.hugetlb_bytes = field_number_or_zero(memory, "HugetlbPages:"),
    };
    return 0;
}

int proc_parse_statm(const char *text, struct proc_statm *statm)
{
    enum { MAPPED, RESIDENT, SHARED, FIELDS };
    unsigned long long pages[FIELDS];

    for (size_t i = 0; i < FIELDS; i++) {
        char *end;

        pages[i] = strtoull(text, &end, 10);
        if (end == text || *end != ' ')
            return -EINVAL;
        text = end;
    }
    if (!pages[MAPPED] || pages[RESIDENT] < pages[SHARED])
        return -EINVAL;
    *statm = (struct proc_statm){(double)(pages[RESIDENT] - pages[SHARED]) * getpagesize(),
                                 (double)pages[SHARED] * getpagesize()};
    return 0;
}

int proc_read_stat(pid_t pid, struct proc_stat *stat)
{
    char text[1024];
    ssize_t length = file_read(text, sizeof(text), "/proc/%d/stat", pid);

    return length < 0 ? (int)length : proc_parse_stat(text, stat);
}

int proc_read_status(pid_t pid, struct proc_status *status)
{
    char text[STATUS_SIZE];
    ssize_t length = file_read(text, sizeof(text), "/proc/%d/status", pid);

    return length < 0 ? (int)length : proc_parse_status(text, status);
}

int proc_reread_status(struct kept_files *files, pid_t pid, struct proc_status *status)
{
    char path[32], text[STATUS_SIZE];
    ssize_t length = kept_files_read(files, text, sizeof(text),
                                     text_format(path, sizeof(path), "/proc/%d/status", pid));

    return length < 0 ? (int)length : proc_parse_status(text, status);
}

int proc_reread_statm(struct kept_files *files, pid_t pid, struct proc_statm *statm)
{
    char path[32], text[160];
    ssize_t length = kept_files_read(files, text, sizeof(text),
                                     text_format(path, sizeof(path), "/proc/%d/statm", pid));

    return length < 0 ? (int)length : proc_parse_statm(text, statm);
}

unsigned int proc_read_audit_session(pid_t pid)
{
    char text[16];

    file_read(text, sizeof(text), "/proc/%d/sessionid", pid);

    unsigned long session = strtoul(text, NULL, 10);

    return session < UINT_MAX ? (unsigned int)session : 0;
}

bool proc_check_target(pid_t pid)
{
    struct proc_status status = {0};
    struct proc_stat stat = {0};

    if (!proc_is_ours())
        log_error("%s", PROC_NOT_OURS);
    else if (proc_read_stat(pid, &stat) || proc_read_status(pid, &status))
        log_error("there is no process %d", pid);
    else if (stat.kernel_thread)
        log_error("%d is a kernel thread, which has no memory of its own", pid);
    else if (status.tgid != pid)
        log_error("%d is a thread of process %d; give that ID", pid, status.tgid);
    else if (stat.state == 'Z' && stat.threads <= 1)
        log_error("process %d has exited (it is a zombie)", pid);
    else
        return true;
    return false;
}

/* The next entry that is named by a number, or 0. */
static pid_t next_id(DIR *folder)
{
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            return (pid_t)strtol(entry->d_name, NULL, 10);
    return 0;
}

/* The first thread shows as a zombie, with no memory, if it exits before the others. */
static pid_t other_thread(pid_t pid)
{
    char path[64];
    DIR *folder = opendir(text_format(path, sizeof(path), "/proc/%d/task", pid));
    pid_t tid = 0;

    if (!folder)
        return 0;
    do {
        tid = next_id(folder);
    } while (tid == pid);
    closedir(folder);
    return tid;
}

int proc_read_process(pid_t pid, struct process_reading *reading)
{
    struct proc_stat first;
    int err = proc_read_stat(pid, &first);

    if (err)
        return err;

    struct proc_stat live = first;
    pid_t tid = first.state == 'Z' ? other_thread(pid) : pid;

    if (first.kernel_thread || !tid || (tid != pid && proc_read_stat(tid, &live)))
        return -ESRCH;
    *reading = (struct process_reading){
        .id = {pid, first.start_ticks, live.stack_address},
        .parent_pid = first.parent_pid,
        .tid = tid,
        .threads = first.threads,
        .forked = first.forked,
        .has_terminal = first.has_terminal,
        .memory.anon_bytes = live.rss_bytes, /* An upper bound, which serves for screening */
        .inherited_bytes = NAN,
    };
    memcpy(reading->comm, first.comm, sizeof(reading->comm));
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        reading->counters.of[i] = NAN;
    return 0;
}

int proc_visit_pids(int (*visit)(void *context, pid_t pid), void *context)
{
    DIR *folder = opendir("/proc");
    int err = 0;

    if (!folder)
        return -errno;
    for (pid_t pid; !err && (pid = next_id(folder));) {
        int result = visit(context, pid);

        /* Our own failure must not look like the process's end. */
        if (result == -EMFILE || result == -ENFILE || result == -ENOMEM || result == -ECANCELED)
            err = result;
    }
    closedir(folder);
    return err;
}

bool proc_is_ours(void)
{
    char self[32] = "";

    return readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

bool proc_in_host_namespace(void)
{
    struct stat link;

    return stat("/proc/self/ns/pid", &link) != 0 || link.st_ino == HOST_NAMESPACE_INODE;
}

bool proc_may_inspect_others(void)
{
    char text[8192];

    file_read(text, sizeof(text), "/proc/self/status");
    return strtoull(field_text(text, "CapEff:") ?: "0", NULL, 16) >> CAP_SYS_PTRACE & 1;
}
