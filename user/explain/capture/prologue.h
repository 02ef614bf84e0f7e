/*
 * Where in a function a probe is cheapest, with the arguments still in place. On x86-64 the kernel
 * emulates a push or a jump. Most other instructions it single-steps, at up to ten times the cost.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROLOGUE_BYTES 24

struct prologue {
    size_t skipped_bytes;
    bool is_single_stepped;
};

/* With `may_miss_null`, the probe need not see a call whose first argument is NULL. */
struct prologue prologue_decode(const uint8_t code[PROLOGUE_BYTES], bool may_miss_null);

/* The same for the function at that offset in a file. */
struct prologue prologue_read(int fd, uint64_t offset, bool may_miss_null);
