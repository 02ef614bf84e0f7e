/*
 * Follows each variable or attribute whose value is one tensor, array or string. That grows by
 * being replaced with a larger one, or through its autograd graph, so it is known by its path.
 */
#pragma once

#include "explain/holders/look.h"

struct value;

/* Starts zeroed. */
struct values {
    struct value *table;
    struct address_set path_hashes; /* Of their paths, and of each part of those */
};

void values_release(struct values *values);

/* Reads the size of each that this look has a path to. */
void values_read(struct values *values, struct look *look);

/* Adds those that have grown so far, measured. In the last look they also get their names. */
void values_describe(struct values *values, struct look *look, struct grown_list *list);
