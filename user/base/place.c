#include "base/place.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_LINKS 40

struct walk {
    struct place *place;
    char rest[PATH_MAX];
    int links;
};

static int enter(struct place *place, const char *name, int flags)
{
    int fd = openat(place->folder_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

    if (fd < 0)
        return -errno;
    if (place->folder_fd >= 0)
        close(place->folder_fd);
    place->folder_fd = fd;
    return 0;
}

/* Another user's link may lead root to that user's own folder, and to no other. */
static int enter_foreign(struct place *place, uid_t link_uid)
{
    struct stat folder;
    int err = enter(place, place->name, 0);

    return err || geteuid() != 0 || (!fstat(place->folder_fd, &folder) && folder.st_uid == link_uid)
               ? err
               : PLACE_FOREIGN_LINK;
}

/* Puts the link's text before the rest of the path. */
static int expand(struct walk *walk, int link_fd)
{
    char text[PATH_MAX] = "";

    if (++walk->links > MAX_LINKS)
        return -ELOOP;
    if (readlinkat(link_fd, "", text, sizeof(text) - 1) < 0)
        return -errno;
    if (strlen(text) + strlen(walk->rest) >= sizeof(text))
        return -ENAMETOOLONG;
    text_copy(walk->rest, sizeof(walk->rest), text_append(text, sizeof(text), "%s", walk->rest));
    return *text == '/' ? enter(walk->place, "/", 0) : 0;
}

/* Passes the next name in the path. Returns 1 if that was the last. */
static int step(struct walk *walk)
{
    struct place *place = walk->place;
    const char *name = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(name, "/");
    struct statfs system;
    struct stat status;

    if (!length || length > NAME_MAX)
        return length ? -ENAMETOOLONG : -EISDIR;
    text_copy(place->name, length + 1, name);
    memmove(walk->rest, name + length, strlen(name + length) + 1);

    bool is_last = !*walk->rest;
    int fd = openat(place->folder_fd, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC), result;

    if (fd < 0)
        return is_last && errno == ENOENT ? 1 : -errno;
    if (fstat(fd, &status) || fstatfs(fd, &system)) {
        result = -errno;
    } else if (!S_ISLNK(status.st_mode)) {
        result = is_last ? 1 : enter(place, place->name, O_NOFOLLOW);
    } else if (status.st_uid != 0 && status.st_uid != geteuid()) {
        result = is_last ? PLACE_FOREIGN_LINK : enter_foreign(place, status.st_uid);
    } else if (system.f_type == PROC_SUPER_MAGIC) {
        place->is_descriptor = is_last;
        result = is_last ? 1 : enter(place, place->name, 0);
    } else {
        result = expand(walk, fd);
    }
    close(fd);
    return result;
}

int place_find(struct place *place, const char *path)
{
    struct walk walk = {place, "", 0};

    *place = (struct place){.folder_fd = AT_FDCWD};
    text_copy(walk.rest, sizeof(walk.rest), path);

    int result =
        strlen(path) < PATH_MAX ? enter(place, *path == '/' ? "/" : ".", 0) : -ENAMETOOLONG;

    while (result == 0)
        result = step(&walk);
    if (result < 0 && place->folder_fd >= 0)
        close(place->folder_fd);
    return MIN(result, 0);
}

const char *place_strerror(int err)
{
    return err == PLACE_FOREIGN_LINK ? "the path goes through another user's symbolic link"
                                     : strerror(-err);
}
