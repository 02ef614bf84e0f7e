/*
 * Reads another process's memory a page at a time, through a cache. It uses /proc/PID/mem because
 * process_vm_readv pins pages, which makes the kernel copy those that a forked worker shares.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "remote/regions.h"

struct memory;

/*
 * Borrows `fd`, in which an offset is an address, and `regions`. Shared mappings among those are
 * never read, since that could fill them or reach a device.
 */
struct memory *memory_new(int fd, const struct regions *regions, size_t cache_bytes);
void memory_free(struct memory *memory);

/* On failure `out` is zeroed. */
bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size);

/* At most a page, in one call that passes the cache by. */
bool memory_read_now(const struct memory *memory, uint64_t address, void *out, size_t size);

/* These give 0 on failure. */
uint64_t memory_word(struct memory *memory, uint64_t address);
uint32_t memory_u32(struct memory *memory, uint64_t address);

/* Up to the first control code, cut to fit. False if that leaves nothing. */
bool memory_text(struct memory *memory, uint64_t address, char *out, size_t size);

/* NULL for an address that was not mapped when the regions were read. */
const struct region *memory_region(const struct memory *memory, uint64_t address);

/* Drops the cache, or one page of it. */
void memory_forget(struct memory *memory);
void memory_forget_page(struct memory *memory, uint64_t address);
