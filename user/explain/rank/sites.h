/* Groups evidence into sites, one for each line in each process, and ranks them. */
#pragma once

#include "explain/rank/evidence.h"

/* Appends the process's sites to the explanation, with all their stacks. Reorders `evidence`. */
void sites_add(struct explanation *explanation, struct traced_process *process,
               struct process_evidence *evidence);

/* Adds a rate that has no stack but its line, to that line's site or to a new one `like` this. */
void sites_add_line(struct explanation *explanation, struct site like, const struct frame *where);

/* Of one process's sites, or with 0 of all. */
double sites_host_rate(const struct explanation *explanation, pid_t pid);

/* Sorts the sites, drops those whose rate has been set to 0, and sets their shares. */
void sites_rank(struct explanation *explanation);

/* Keeps the largest sites, and the largest stacks of each. */
void sites_trim(struct explanation *explanation);
