#include "base/output_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/place.h"
#include "base/text.h"

/* Returns 1 for a stream, and 0 for a file to replace. */
static int is_stream(const struct place *place)
{
    struct stat old;

    if (fstatat(place->folder_fd, place->name, &old,
                place->is_descriptor ? 0 : AT_SYMLINK_NOFOLLOW))
        return errno == ENOENT ? 0 : -errno;
    if (S_ISDIR(old.st_mode))
        return -EISDIR;
    if (place->is_descriptor || S_ISREG(old.st_mode))
        return place->is_descriptor;
    return S_ISCHR(old.st_mode) || (S_ISFIFO(old.st_mode) && old.st_uid == geteuid()) ? 1 : -EINVAL;
}

static int write_and_close(int fd, const void *data, size_t size)
{
    int err = file_write_all(fd, data, size);

    return close(fd) && !err ? -errno : err;
}

static int write_stream(const struct place *place, const void *data, size_t size)
{
    int fd = openat(place->folder_fd, place->name,
                    O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC |
                        (place->is_descriptor ? 0 : O_NOFOLLOW));
    struct stat status;

    if (fd < 0)
        return -errno;
    /* The folder's owner may have put a file there since it was looked at. */
    if (place->is_descriptor || (!fstat(fd, &status) && !S_ISREG(status.st_mode)))
        return write_and_close(fd, data, size);
    close(fd);
    return -EINVAL;
}

static int replace(const struct place *place, const void *data, size_t size, mode_t mode,
                   bool keeps_mode)
{
    char temporary[64];
    int fd = mkostemp(text_format(temporary, sizeof(temporary), "/proc/self/fd/%d/.memcreep.XXXXXX",
                                  place->folder_fd),
                      O_CLOEXEC);
    struct stat old;

    if (fd < 0)
        return -errno;
    if (keeps_mode && !fstatat(place->folder_fd, place->name, &old, AT_SYMLINK_NOFOLLOW) &&
        old.st_uid == geteuid())
        mode = old.st_mode & 0666;
    /* Some file systems have no modes. */
    fchmod(fd, mode);

    int err = write_and_close(fd, data, size);

    if (!err && renameat(AT_FDCWD, temporary, place->folder_fd, place->name))
        err = -errno;
    if (err)
        unlink(temporary);
    return err;
}

static int write_at(const char *path, const void *data, size_t size, mode_t mode, bool keeps_mode)
{
    struct place place;
    int err = place_find(&place, path);

    if (err)
        return err;
    err = is_stream(&place);
    if (err >= 0)
        err =
            err ? write_stream(&place, data, size) : replace(&place, data, size, mode, keeps_mode);
    close(place.folder_fd);
    return err;
}

int output_file_write(const char *path, const void *data, size_t size, mode_t mode)
{
    return write_at(path, data, size, mode, false);
}

static int logged(int err, const char *path)
{
    if (err)
        log_error("cannot write %s: %s", path, output_file_strerror(err));
    return err;
}

int output_file_save(const char *path, const void *data, size_t size)
{
    mode_t mask = umask(077);

    umask(mask);
    return logged(write_at(path, data, size, 0666 & ~mask, true), path);
}

bool output_file_check(const char *path)
{
    struct place place;

    if (logged(place_find(&place, path), path))
        return false;

    int kind = is_stream(&place), err = MIN(kind, 0);

    if (!err && faccessat(place.folder_fd, kind ? place.name : ".", W_OK, AT_EACCESS))
        err = -errno;
    close(place.folder_fd);
    return !logged(err, path);
}

bool output_file_is_replaceable(const char *path)
{
    struct place place;

    if (place_find(&place, path))
        return false;

    int kind = is_stream(&place);

    close(place.folder_fd);
    return kind == 0;
}

const char *output_file_strerror(int err)
{
    return err == -EINVAL ? "not a regular file" : place_strerror(err);
}
