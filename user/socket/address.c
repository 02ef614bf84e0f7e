#include "socket/address.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

/* Through a descriptor, since an address has room for only a short path. */
static struct sockaddr_un address_of(int fd, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    text_format(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d%s%s", fd,
                *name ? "/" : "", name);
    return address;
}

int address_connect(const char *path, int patience_seconds)
{
    const struct timeval patience = {patience_seconds, 0};
    int handle = open(path, O_PATH | O_CLOEXEC);

    if (handle < 0)
        return -errno;

    struct sockaddr_un address = address_of(handle, "");
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), err = 0;

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)))
        err = -errno;
    close(handle);
    if (err && fd >= 0)
        close(fd);
    return err ?: fd;
}

static int find_or_make_folder(struct place *place, const char *path)
{
    char copy[PATH_MAX];
    struct place folder;
    int err = place_find(place, path);

    if (err != -ENOENT || place_find(&folder, dirname(text_copy(copy, sizeof(copy), path))))
        return err;
    err = mkdirat(folder.folder_fd, folder.name, 0755) && errno != EEXIST ? -errno : 0;
    close(folder.folder_fd);
    return err ?: place_find(place, path);
}

static int remove_if_stale(const struct place *place, const char *path)
{
    struct stat old;

    if (fstatat(place->folder_fd, place->name, &old, AT_SYMLINK_NOFOLLOW))
        return 0;
    if (!S_ISSOCK(old.st_mode))
        return -EEXIST;

    int fd = address_connect(path, 1);

    if (fd >= 0)
        close(fd);
    if (fd != -ECONNREFUSED)
        return -EADDRINUSE;
    return unlinkat(place->folder_fd, place->name, 0) ? -errno : 0;
}

static int bind_and_listen(struct listening *listening)
{
    struct sockaddr_un address = address_of(listening->place.folder_fd, listening->place.name);

    if (!text_ends_with(address.sun_path, listening->place.name))
        return -ENAMETOOLONG;
    listening->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listening->fd < 0)
        return -errno;
    if (!bind(listening->fd, (struct sockaddr *)&address, sizeof(address)) &&
        !listen(listening->fd, SOMAXCONN))
        return 0;

    int err = -errno;

    close(listening->fd);
    return err;
}

int address_listen(struct listening *listening, const char *path)
{
    mode_t mask = umask(0);
    int err = find_or_make_folder(&listening->place, path);

    if (!err && (err = remove_if_stale(&listening->place, path) ?: bind_and_listen(listening)))
        close(listening->place.folder_fd);
    umask(mask);
    return err;
}

void address_close(struct listening *listening)
{
    unlinkat(listening->place.folder_fd, listening->place.name, 0);
    close(listening->place.folder_fd);
    close(listening->fd);
}
