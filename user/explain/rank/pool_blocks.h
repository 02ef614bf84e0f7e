/* Weighs the blocks that PyTorch's GPU allocator handed out during a burst, and that stay. */
#pragma once

#include "explain/rank/weighing.h"

void weigh_pool_blocks(struct weighing *weighing);

/* A line that makes the pool grow only happened to find it empty. Its blocks tell more. */
bool pool_blocks_overrule(struct traced_process *process, const struct explain_trace *mapped_by);
