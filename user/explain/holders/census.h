/* Walks the lists in which CPython's collector keeps its objects, while the process runs on. */
#pragma once

#include "explain/holders/cpu_budget.h"
#include "explain/python/objects.h"

typedef void census_visit(void *context, uint64_t object, struct python_type *type);

/* Visits up to `count` of those that each generation gained last. */
void census_visit_newest(struct python *python, struct cpu_budget *budget, size_t count,
                         census_visit *visit, void *context);

/*
 * Visits each object at most once, frozen ones too. Returns false if many may have been missed,
 * because the budget ran out or a long list changed beyond recovery.
 */
bool census_take(struct python *python, struct cpu_budget *budget, census_visit *visit,
                 void *context);
