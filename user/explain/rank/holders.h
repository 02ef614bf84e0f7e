/* Chooses, from the containers that grew, those that could hold the memory that stays. Pure. */
#pragma once

#include "explain/holders/heap.h"

struct process_heap {
    pid_t pid;
    struct heap_findings *findings;
};

/* Sets the explanation's holders and types, taking their strings. Its sites must be there. */
void holders_choose(struct explanation *explanation, const struct process_heap *heaps,
                    size_t count);
