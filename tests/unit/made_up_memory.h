/* Another process's memory, played by a file that a test fills from an array of words. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "remote/memory.h"
#include "unit.h"

static struct memory *memory;
static int memory_fd;

/* For a set-up function to return. `regions` must last until made_up_memory_close(). */
static inline int made_up_memory_open(const struct regions *regions)
{
    memory_fd = memfd_create("memory", 0);
    memory = memory_new(memory_fd, regions, MIB);
    return !memory;
}

static inline int made_up_memory_close(void **state)
{
    (void)state;
    memory_free(memory);
    return close(memory_fd);
}

static inline void made_up_memory_write(const uint64_t *words, size_t bytes)
{
    assert_int_equal(pwrite(memory_fd, words, bytes, 0), bytes);
    memory_forget(memory);
}
