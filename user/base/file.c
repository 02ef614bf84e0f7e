#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

ssize_t file_read(char *out, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    size_t used = 0;
    ssize_t got = 1;

    TEXT_FORMAT_ARGUMENTS(path, sizeof(path), path_format);
    out[0] = '\0';

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

    if (fd < 0)
        return -errno;
    while (used + 1 < size && (got = read(fd, out + used, size - 1 - used)) > 0)
        used += (size_t)got;

    ssize_t result = got < 0 ? -errno : (ssize_t)used;

    close(fd);
    out[used] = '\0';
    return result;
}

int file_visit_lines(void (*visit)(void *context, const char *line), void *context,
                     const char *path_format, ...)
{
    char path[PATH_MAX];
    char *line = NULL;
    size_t size = 0;

    TEXT_FORMAT_ARGUMENTS(path, sizeof(path), path_format);

    FILE *file = fopen(path, "re");

    if (!file)
        return -errno;
    while (getline(&line, &size, file) > 0)
        visit(context, line);

    int err = ferror(file) ? -EIO : 0;

    free(line);
    fclose(file);
    return err;
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);

        if (wrote < 0 && errno != EINTR)
            return -errno;
        done += (size_t)MAX(wrote, 0);
    }
    return 0;
}

int file_flush(FILE *out)
{
    return fflush(out) || ferror(out) ? -(errno ?: EIO) : 0;
}

int file_check_replaceable(const char *path)
{
    char folder[PATH_MAX];
    struct stat old;

    /* As root, a rename would as soon replace /dev/null, or the link that /dev/stdout is. */
    if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return S_ISDIR(old.st_mode) ? -EISDIR : -EINVAL;
    snprintf(folder, sizeof(folder), "%s", path);
    return faccessat(AT_FDCWD, dirname(folder), W_OK | X_OK, AT_EACCESS) ? -errno : 0;
}

const char *file_strerror(int err)
{
    return err == -EINVAL ? "not a regular file" : strerror(-err);
}

int file_replace(const char *path, const void *data, size_t size, mode_t mode)
{
    char temporary[PATH_MAX];
    int err = file_check_replaceable(path);

    if (err)
        return err;
    if (snprintf(temporary, sizeof(temporary), "%s.XXXXXX", path) >= (int)sizeof(temporary))
        return -ENAMETOOLONG;

    int fd = mkostemp(temporary, O_CLOEXEC);

    if (fd < 0)
        return -errno;

    err = fchmod(fd, mode) ? -errno : file_write_all(fd, data, size);

    if (close(fd) && !err)
        err = -errno;
    if (!err && rename(temporary, path))
        err = -errno;
    if (err)
        unlink(temporary);
    return err;
}
