/* Whether a block that glibc's malloc once gave out is still in use. Only headers are read. */
#pragma once

#include "remote/memory.h"

/*
 * `bytes` includes the header. False for a block that is a mapping of its own. One in a thread's
 * cache looks as if it is in use, and so does a later block with the same address and size.
 */
bool chunk_is_in_heap(const struct memory *memory, uint64_t address, uint64_t bytes);
