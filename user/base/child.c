#include "base/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"

#define CHILD_NAME "memcreep-helper"
#define REAP_MS    2000

int child_start(struct child *child, const char *const args[])
{
    const char *argv[32] = {CHILD_NAME};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    int ends[2];

    for (size_t i = 0; args[i]; i++) {
        if (i + 2 >= ARRAY_SIZE(argv))
            return -E2BIG;
        argv[i + 1] = args[i];
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -errno;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int err = posix_spawn(&child->pid, "/proc/self/exe", &actions, &attributes, (char *const *)argv,
                          environ);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (err)
        close(ends[0]);
    *child = (struct child){err ? 0 : child->pid, err ? -1 : ends[0]};
    return -err;
}

int child_end(struct child *child)
{
    int status = 0;

    if (!child->pid)
        return 0;
    if (child->socket >= 0)
        close(child->socket);
    /* One that has begun to exit keeps its own status. */
    kill(child->pid, SIGKILL);
    for (int ms = 0; ms < REAP_MS && waitpid(child->pid, &status, WNOHANG) == 0; ms++)
        poll(NULL, 0, 1);
    *child = (struct child){0, -1};
    return status;
}

void child_adopt(const char *argv0)
{
    struct ucred parent;
    socklen_t size = sizeof(parent);

    if (!argv0 || strcmp(argv0, CHILD_NAME) != 0)
        return;
    prctl(PR_SET_NAME, CHILD_NAME);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The parent may have died before the line above. */
    if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &parent, &size) == 0 &&
        parent.pid != getppid())
        raise(SIGKILL);
}
