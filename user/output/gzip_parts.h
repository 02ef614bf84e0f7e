/*
 * Compresses one text after another, each given in parts. A part that is the same as the one in its
 * place in the text before is not compressed again.
 */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "base/array.h"

/* Zeroed is new. */
struct gzip_parts {
    ARRAY_OF(struct gzip_part) parts;
    size_t added_count; /* Of this text */
    bool failed;
    uLong crc;
    z_stream stream; /* Set up when it is first needed */
};

/* A text_sink, whose context is the struct. */
void gzip_parts_add(void *context, const char *text, size_t size);

/* Ends the text, and returns it as one gzip member, for free(); or NULL when out of memory. */
char *gzip_parts_finish(struct gzip_parts *gzip, size_t *size);

void gzip_parts_clear(struct gzip_parts *gzip);
