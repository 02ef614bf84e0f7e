/* Groups evidence into sites, one for each line in each process, and ranks them. */
#pragma once

#include "explain/rank/evidence.h"

/* Appends the process's sites to the explanation, with all their stacks. Reorders `evidence`. */
void sites_add(struct explanation *explanation, struct traced_process *process,
               struct process_evidence *evidence);

/* Sorts the sites and sets their shares. */
void sites_rank(struct explanation *explanation);

/* Keeps the largest sites, and the largest stacks of each. */
void sites_trim(struct explanation *explanation);
