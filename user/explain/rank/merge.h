/* Joins holders that are one finding, and adds up their figures. Pure. */
#pragma once

#include "explain/holders/look.h"

/* In one process: a list for each class or each metric is one holder, though each is small. */
void merge_families(struct grown_list *list);

/* Across processes: workers or ranks that run the same code. */
void merge_processes(struct grown_list *list);
