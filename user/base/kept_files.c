#include "base/kept_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

#include "base/hash_table.h"
#include "base/macros.h"

#define MAX_FILES   1024 /* Each holds a page of the kernel's */
#define LIMIT_PARTS 64

struct kept_file {
    UT_hash_handle hh;
    int fd; /* -1 until it is read a second time */
    bool was_read;
    char path[];
};

static void free_file(struct kept_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    free(file);
}

static ssize_t read_whole(int fd, char *out, size_t size)
{
    ssize_t got = pread(fd, out, size - 1, 0);

    out[MAX(got, 0)] = '\0';
    return got < 0 ? -errno : got;
}

static void note_path(struct kept_files *files, const char *path)
{
    size_t length = strlen(path);
    struct kept_file *file =
        HASH_COUNT(files->table) < files->max_count ? malloc(sizeof(*file) + length + 1) : NULL;

    if (!file)
        return;
    *file = (struct kept_file){.fd = -1, .was_read = true};
    memcpy(file->path, path, length + 1);
    HASH_ADD_STR(files->table, path, file);
}

ssize_t kept_files_read(struct kept_files *files, char *out, size_t size, const char *path)
{
    struct kept_file *file = NULL;
    ssize_t length;

    HASH_FIND_STR(files->table, path, file);
    if (file)
        file->was_read = true;
    if (file && file->fd >= 0) {
        if ((length = read_whole(file->fd, out, size)) >= 0)
            return length;
        close(file->fd);
        file->fd = -1;
    }

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

    out[0] = '\0';
    if (fd < 0)
        return -errno;
    length = read_whole(fd, out, size);
    if (file)
        file->fd = fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
    else
        note_path(files, path);
    close(fd);
    return length;
}

void kept_files_sweep(struct kept_files *files)
{
    struct rlimit limit = {0};
    size_t kept = 0;

    getrlimit(RLIMIT_NOFILE, &limit);
    files->max_count =
        limit.rlim_cur > FD_SETSIZE ? MIN(limit.rlim_cur / LIMIT_PARTS, MAX_FILES) : 0;
    for (struct kept_file *file = files->table, *next; file; file = next) {
        next = file->hh.next;
        if (file->was_read && kept++ < files->max_count) {
            file->was_read = false;
        } else {
            HASH_DEL(files->table, file); // NOLINT(clang-analyzer-unix.Malloc)
            free_file(file);
        }
    }
}

void kept_files_clear(struct kept_files *files)
{
    HASH_FREE_ALL(files->table, free_file);
}
