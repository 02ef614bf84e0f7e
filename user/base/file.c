#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
