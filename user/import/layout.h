/* Looks over the start of a table: how it is laid out, and what each column holds. */
#pragma once

#include "import/cells.h"
#include "import/heading.h"
#include "import/reader.h"

enum content { CONTENT_NONE, CONTENT_TEXT, CONTENT_NUMBER, CONTENT_DATETIME, CONTENT_COUNT };

struct column {
    char name[SERIES_NAME_SIZE]; /* "column 3" if it has none */
    char example[40];
    bool named;
    struct heading heading;
    enum content content; /* Of most of its cells */
    bool has_date, has_time;
    bool cells_have_sizes;  /* "12 MiB" */
    bool cells_have_others; /* "12 %" */
    bool ordered;           /* Nearly always moves one way */
    bool repeats;           /* Some value stands in it twice */
    double lowest, highest;
    char unclear_number[40]; /* One like 1.234, if nothing shows what its mark means */
};

struct table_layout {
    char delimiter;
    char decimal_mark;
    size_t first_line; /* Of the data, from 1 */
    size_t row_count;  /* That were looked at */
    bool has_header;
    size_t column_count;
    struct column columns[];
};

/* Takes no text from the source. The caller frees the layout. */
int table_layout_find(struct reader *reader, struct table_layout **layout);
