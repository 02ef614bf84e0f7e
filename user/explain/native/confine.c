#include "explain/native/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

#define NOBODY 65534

static int drop_rights(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {0};
    pid_t parent = getppid();

    /* Where we may. The real user stays, so that our parent can kill us, and nobody can trace us.
     */
    if (!setgroups(0, NULL) && !setresgid(NOBODY, NOBODY, NOBODY) &&
        !setresuid((uid_t)-1, NOBODY, NOBODY))
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        return -ESRCH;
    return syscall(SYS_capset, &header, none) ? -errno : 0;
}

static int filter_system_calls(void)
{
    static const int harmless[] = {SCMP_SYS(read),   SCMP_SYS(pread64),    SCMP_SYS(lseek),
                                   SCMP_SYS(fstat),  SCMP_SYS(close),      SCMP_SYS(brk),
                                   SCMP_SYS(munmap), SCMP_SYS(mremap),     SCMP_SYS(madvise),
                                   SCMP_SYS(futex),  SCMP_SYS(exit_group), SCMP_SYS(getrandom),
                                   SCMP_SYS(sysinfo)};
    const struct scmp_arg_cmp on_socket = {0, SCMP_CMP_EQ, STDIN_FILENO, 0};
    const struct scmp_arg_cmp not_executable = {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0};
    const struct {
        int call;
        struct scmp_arg_cmp condition;
    } limited[] = {
        {SCMP_SYS(sendmsg), on_socket},
        {SCMP_SYS(recvmsg), on_socket},
        {SCMP_SYS(recvfrom), on_socket},
        {SCMP_SYS(mmap), not_executable},
        {SCMP_SYS(mprotect), not_executable},
        {SCMP_SYS(fcntl), {1, SCMP_CMP_EQ, F_GETFD, 0}},
        /* This is how glibc makes fstat(). */
        {SCMP_SYS(newfstatat), {3, SCMP_CMP_EQ, AT_EMPTY_PATH, 0}},
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int err = filter ? 0 : -ENOMEM;

    for (size_t i = 0; i < ARRAY_SIZE(harmless) && !err; i++)
        err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, harmless[i], 0);
    for (size_t i = 0; i < ARRAY_SIZE(limited) && !err; i++)
        err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, limited[i].call, 1, limited[i].condition);
    err = err ?: seccomp_load(filter);
    seccomp_release(filter);
    return err;
}

int confine_self(void)
{
    int err = drop_rights();

    closefrom(STDERR_FILENO + 1);
    err = err ?: filter_system_calls();
    if (!err)
        close(STDERR_FILENO);
    return err;
}
