/* The syntax of Prometheus's text format: families, labels and values. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define EXPOSITION_PIECE_SIZE 32768 /* A line must fit */

/* Takes the next piece of a text. */
typedef void text_sink(void *context, const char *text, size_t size);

/*
 * The text goes to the sink in pieces of whole lines. Each family begins a piece, and each piece
 * has so many samples, so that one value's change leaves the other pieces as they were.
 */
struct exposition {
    text_sink *sink;
    void *context;
    const char *name;
    size_t name_length;
    const char *help;    /* Until the family's header has been written */
    size_t sample_count; /* This and the rest are of the piece so far */
    size_t size;
    char piece[EXPOSITION_PIECE_SIZE];
};

/* Appends name="value" to a list of labels, with the value escaped. Returns `labels`. */
char *labels_add(char *labels, size_t size, const char *name, const char *value);

/* Starts a family; one that gets no sample is left out. A name in _total makes it a counter. */
void exposition_family(struct exposition *out, const char *name, const char *help);

/* Either list of labels may be empty. A value of NAN is left out: unknown is not zero. */
void exposition_sample(struct exposition *out, const char *labels, const char *more_labels,
                       double value);

/* Hands over the last piece. */
void exposition_flush(struct exposition *out);
