/* Joins one process's allocator and passive evidence into the rates of its stacks. */
#pragma once

#include "explain/rank/weighing.h"

struct process_evidence evidence_weigh(struct traced_process *process,
                                       const struct evidence_context *context);
