/* The syntax of Prometheus's text format: families, labels and values. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct exposition {
    FILE *file;  /* No other thread may use it */
    bool failed; /* A write failed; open_memstream() does not remember that */
    const char *name;
    const char *help; /* Until the family's header has been written */
};

/* Appends name="value" to a list of labels, with the value escaped. Returns `labels`. */
char *labels_add(char *labels, size_t size, const char *name, const char *value);

/* Starts a family; one that gets no sample is left out. A name in _total makes it a counter. */
void exposition_family(struct exposition *out, const char *name, const char *help);

/* Either list of labels may be empty. A value of NAN is left out: unknown is not zero. */
void exposition_sample(struct exposition *out, const char *labels, const char *more_labels,
                       double value);
