#include "host/access.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/proc.h"

#define LAUNCH "memcreep watch --explain -- COMMAND"

enum access access_to(pid_t pid)
{
    char path[32], text[8];

    file_read(text, sizeof(text), "/proc/sys/kernel/yama/ptrace_scope");

    long scope = strtol(text, NULL, 10);

    if (proc_may_inspect_others())
        return scope > 2 ? ACCESS_FORBIDDEN_BY_YAMA : ACCESS_GRANTED;

    /* This takes the same rights as the memory does, but Yama has no say in it. */
    int fd = open(text_format(path, sizeof(path), "/proc/%d/pagemap", pid), O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return ACCESS_NOT_OURS;
    close(fd);
    return scope > 1 ? ACCESS_FORBIDDEN_BY_YAMA : scope ? ACCESS_IF_LAUNCHED : ACCESS_GRANTED;
}

const char *access_refusal(enum access access)
{
    static const char *const refusals[] = {
        [ACCESS_IF_LAUNCHED] = "Yama forbids attaching to a running process here "
                               "(kernel.yama.ptrace_scope). Launching it works: " LAUNCH,
        [ACCESS_FORBIDDEN_BY_YAMA] =
            "Yama forbids reading any process here (kernel.yama.ptrace_scope is above 1). Up to "
            "scope 2, the node's operator can have memcreep's daemon explain jobs",
        [ACCESS_NOT_OURS] = "it is another user's, or a privileged program, so that takes root",
    };

    return refusals[access];
}

struct next_step access_next_step(pid_t pid, bool daemon_explains)
{
    enum access access = access_to(pid);
    struct next_step step;

    if (access == ACCESS_GRANTED || (daemon_explains && access != ACCESS_NOT_OURS))
        text_format(step.text, sizeof(step.text), "Next: %smemcreep explain %d",
                    geteuid() == 0 && getenv("SUDO_UID") ? "sudo " : "", pid);
    else if (access == ACCESS_IF_LAUNCHED)
        text_copy(step.text, sizeof(step.text), "Next: " LAUNCH);
    else
        text_format(step.text, sizeof(step.text), "You cannot explain pid %d: %s.", pid,
                    access_refusal(access));
    return step;
}
