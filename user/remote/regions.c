#include "remote/regions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_REGIONS (1 << 20)

/* "START-END MODE OFFSET DEVICE INODE PATH" */
static bool parse_line(char *line, struct region *region)
{
    char *at;

    line[strcspn(line, "\n")] = '\0';
    region->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    region->end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 6) < 6)
        return false;
    region->writable = at[2] == 'w';
    region->executable = at[3] == 'x';
    region->shared = at[4] == 's';
    region->offset = strtoull(at + 5, &at, 16);
    at += strspn(at, " ");
    region->inode = strtoull(at + strcspn(at, " "), &at, 10);
    region->path = strdup(at + strspn(at, " "));
    return region->path != NULL;
}

int regions_parse(struct regions *regions, FILE *maps)
{
    struct regions fresh = {0};
    struct region *region;
    char *line = NULL;
    size_t size = 0;

    while (getline(&line, &size, maps) > 0 &&
           (region = ARRAY_ADD(&fresh.list, MAX_REGIONS, (struct region){0})))
        if (!parse_line(line, region))
            fresh.list.count--;
    free(line);
    if (!fresh.list.count) {
        regions_release(&fresh);
        return -ESRCH;
    }
    regions_release(regions);
    *regions = fresh;
    return 0;
}

void regions_release(struct regions *regions)
{
    ARRAY_EACH(region, &regions->list)
        free(region->path);
    free(regions->list.items);
    *regions = (struct regions){0};
}

const struct region *regions_find(const struct regions *regions, uint64_t address)
{
    const struct region *all = regions->list.items;
    size_t at = FIRST_WHERE(region, all, regions->list.count, region->end > address);

    return at < regions->list.count && all[at].start <= address ? &all[at] : NULL;
}

uint64_t regions_module_end(const struct regions *regions, const struct region *first)
{
    const struct region *after = regions->list.items + regions->list.count;
    bool has_code = false;
    uint64_t end = 0;

    if (first->offset || !first->inode || first->shared)
        return 0;
    /* A small library's later segments can lie in the file's first page too. */
    if (first > regions->list.items && first[-1].inode == first->inode && !first[-1].offset &&
        first[-1].end == first->start)
        return 0;
    for (const struct region *next = first; next < after; next++) {
        if (next->inode && next->inode != first->inode)
            break;
        if (!next->inode)
            continue;
        has_code |= next->executable;
        end = next->end;
    }
    return has_code ? end : 0;
}

bool region_is_shared_memory(const struct region *region)
{
    static const char *const paths[] = {"/dev/shm/*", "/run/shm/*",     "/memfd:*",        "/SYSV*",
                                        "/dev/zero*", "\\[anon_shmem*", "/anon_hugepage*", NULL};

    return region->shared && text_matches_any(region->path, paths);
}
