#include "socket/peer.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/file.h"
#include "host/proc.h"

#define MAX_ANCESTORS 1024

/* Anyone may read a process's map of users, though not the name of its namespace. */
static bool has_our_users(const struct ucred *credentials)
{
    char ours[512], theirs[512];
    struct proc_status status;

    file_read(ours, sizeof(ours), "/proc/self/uid_map");
    file_read(theirs, sizeof(theirs), "/proc/%d/uid_map", credentials->pid);
    return strcmp(ours, theirs) == 0 && !proc_read_status(credentials->pid, &status) &&
           status.uid == credentials->uid;
}

int peer_read(struct peer *peer, int socket)
{
    struct ucred credentials;
    socklen_t size = sizeof(credentials);

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size))
        return -errno;
    *peer = (struct peer){{credentials.uid, credentials.gid}, !has_our_users(&credentials)};
    return 0;
}

static bool descends_from(pid_t pid, const struct process_id *root)
{
    struct proc_stat stat;

    for (int i = 0; i < MAX_ANCESTORS && !proc_read_stat(pid, &stat); i++) {
        if (pid == root->pid)
            return stat.start_ticks == root->start_ticks;
        pid = stat.parent_pid;
    }
    return false;
}

bool peer_owns(const struct peer *peer, const struct request *request,
               const struct process_id *root)
{
    struct proc_status status;
    struct proc_stat stat;

    return !proc_read_status(request->pid, &status) && status.uid == peer->viewer.uid &&
           status.tgid == request->pid && (!root->pid || descends_from(request->pid, root)) &&
           !proc_read_stat(request->pid, &stat) && stat.start_ticks == request->start_ticks;
}
