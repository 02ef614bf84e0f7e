/* A process's mappings, as /proc/PID/maps lists them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/array.h"

struct region {
    uint64_t start, end, offset, inode;
    bool writable, executable, shared;
    char *path; /* "" for plain anonymous memory */
};

struct regions {
    ARRAY_OF(struct region) list; /* By address */
};

/* Replaces the regions by those in `maps`, unless that has none. 0 or a negative errno. */
int regions_parse(struct regions *regions, FILE *maps);
void regions_release(struct regions *regions);

const struct region *regions_find(const struct regions *regions, uint64_t address);

/* If `first` begins an executable or library, returns where that ends; otherwise 0. */
uint64_t regions_module_end(const struct regions *regions, const struct region *first);

/* Shared and held in memory, unlike a mapped file on disk. */
bool region_is_shared_memory(const struct region *region);
