/* Judges the node's own memory: the kernel's unreclaimable slab, and shared memory of no job's. */
#pragma once

#include "monitor/jobs.h"

/* Call after the jobs have been judged. */
void node_memory_judge(const struct jobs *jobs, struct job *node);
