/* What part a process plays in its job, by what PyTorch and multiprocessing have noted in it. */
#pragma once

#include "explain/python/objects.h"

/* "rank 3", "rank 3, DataLoader worker 0" or "worker", which the caller frees; or NULL. */
char *python_role(struct python *python);
