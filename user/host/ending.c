#include "host/ending.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "host/proc.h"

/* From Linux 6.15, which is newer than the headers that we build with. */
struct pidfd_facts {
    uint64_t mask, cgroup_id;
    uint32_t ids[11];
    int32_t exit_code;
};

#define GET_FACTS _IOWR(0xFF, 11, struct pidfd_facts)
#define WITH_EXIT 8

static struct ending ending_of(int status)
{
    return (struct ending){WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                           WIFSIGNALED(status) ? WTERMSIG(status) : 0, NAN};
}

/* Its stat shows 0 to those who may not see it. Returns -1 if unknown. */
static int status_of_zombie(pid_t pid, int pidfd)
{
    struct proc_status status;
    struct proc_stat stat;

    if (proc_read_status(pid, &status) || proc_read_stat(pid, &stat) ||
        (syscall(SYS_pidfd_send_signal, pidfd, 0, NULL, 0) && errno == ESRCH))
        return -1;
    return stat.exit_status || status.uid == geteuid() || proc_may_inspect_others()
               ? stat.exit_status
               : -1;
}

struct ending ending_read(pid_t pid, int pidfd)
{
    struct pidfd_facts facts = {.mask = WITH_EXIT};
    siginfo_t child = {0};
    struct rusage usage;

    if (!syscall(SYS_waitid, P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT, &usage) &&
        child.si_pid)
        return (struct ending){child.si_code == CLD_EXITED ? child.si_status : -1,
                               child.si_code == CLD_EXITED ? 0 : child.si_status,
                               (double)usage.ru_maxrss * KIB};

    int status = status_of_zombie(pid, pidfd);

    if (status < 0 && !ioctl(pidfd, GET_FACTS, &facts) && facts.mask & WITH_EXIT)
        status = facts.exit_code;
    return status < 0 ? UNKNOWN_ENDING : ending_of(status);
}
