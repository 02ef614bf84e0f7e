/* Walks the lists in which CPython's collector keeps its objects, while the process runs on. */
#pragma once

#include "explain/holders/allowance.h"
#include "explain/python/objects.h"

typedef void census_visit(void *context, uint64_t object, struct python_type *type);

/*
 * Visits each object at most once, frozen ones too. Returns false if many may have been missed,
 * because the allowance ran out or a long list changed beyond recovery.
 */
bool census_take(struct python *python, struct allowance *allowance, census_visit *visit,
                 void *context);
