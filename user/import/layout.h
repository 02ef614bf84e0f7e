/*
 * How a log's lines become rows of cells, and what each column holds. A recogniser looks over the
 * start of the file, takes no text from it, and fills in the layout.
 */
#pragma once

#include "import/cells.h"
#include "import/datetime.h"
#include "import/reader.h"

#define NO_COLUMN    ((size_t)-1)
#define STAMP_COLUMN MAX_COLUMNS /* Holds the time of the last `date` line or the like */
#define STUDIED_ROWS 8192        /* Four samples of as many subjects as there may be */

enum shape { SHAPE_TABLE, SHAPE_TOOL, SHAPE_PRINTED };
enum line_kind { LINE_ROW, LINE_NOISE, LINE_UNKNOWN };
enum content { CONTENT_NONE, CONTENT_TEXT, CONTENT_NUMBER, CONTENT_DATETIME, CONTENT_COUNT };

/* What a column's first cells show. */
struct column_study {
    enum content content; /* Of most of them */
    size_t counts[CONTENT_COUNT];
    char first[40], previous[40];
    bool has_date, has_time;
    bool has_sizes, has_limits, has_others; /* "12 MiB", "12 MiB / 1 GiB", "12 %" */
    size_t changes, rises, falls;
    size_t period;   /* After how many rows the first value is back; 0 if it never is */
    size_t on_time;  /* How often it is back after just so many */
    size_t last_row; /* Where it last stood */
    double lowest, highest, last;
    char unclear_number[40]; /* One like 1.234, if nothing shows what its mark means */
};

struct column {
    char name[SERIES_NAME_SIZE];
    bool named;
    struct heading heading;
    struct column_study seen;
};

struct layout {
    struct reader *reader;
    const char *format;
    enum shape shape;
    enum line_kind (*split)(struct layout *layout, char *line); /* Sets `cells` for a row */
    void *state;                                                /* split()'s; freed with this */
    char delimiter, decimal_mark;
    bool has_header;
    bool one_subject;     /* The rows are all of the machine */
    bool has_stamp_lines; /* Among the first, some line is a time alone */
    bool skips_stamps;    /* If not, later lines are not tried */
    bool epoch_stamps;    /* Lines of ten digits are times, as from `date +%s` */
    size_t first_line;    /* Of the data, from 1 */
    size_t skipped_words; /* Before the first cell; they count in --column N */
    size_t memory_column, limit_column, command_column; /* Where the format fixes them */
    bool names_memory; /* Printed lines have a label such as "rss", */
    bool names_rows;   /* or say whose or which they are: "rank 1", "step 10", "07:" */

    char stamp[64];
    struct datetime stamp_time, printed_time; /* So that neither is parsed twice */
    bool block_ended;        /* A header or a new time has come since the last row */
    size_t row_count, block; /* So far. A block is the rows under one header or time */
    size_t cell_count;
    char *cells[MAX_COLUMNS];
    size_t column_count;
    struct column columns[MAX_COLUMNS + 1];

    const char *head; /* What is left of the start of the file */
    size_t head_line;
    char line[SOURCE_LINE_BYTES];
};

/* Tries the three below. Returns 0 or a logged errno. */
int recognise(struct layout *layout);

/* Each frees what the layout held, and returns how many rows it finds, or a logged errno. */
int recognise_tool(struct layout *layout);
int recognise_table(struct layout *layout);
int recognise_printed(struct layout *layout, size_t searched_lines);

/* Begins anew, with a zeroed state of that size. False when out of memory. */
bool layout_begin(struct layout *layout, enum shape shape, size_t state_size);

/* Looks over the first rows, and sets each column's `seen`, the counts and the decimal mark. */
void layout_study(struct layout *layout, size_t most_rows);

/* Walks the start of the file: a clean copy of each line that is not blank, then NULL. */
void layout_rewind(struct layout *layout);
char *layout_head_line(struct layout *layout);

/* Takes out a terminal's control sequences, a byte order mark and the blanks at the end. */
char *layout_clean(const struct layout *layout, char *line);

enum line_kind layout_split(struct layout *layout, char *line);

/* If the line is only a date and time, makes that the stamp and returns true. */
bool layout_read_stamp(struct layout *layout, char *line);

/* With no `time`, the text is in seconds since 1970. */
void layout_set_stamp(struct layout *layout, const char *start, const char *end,
                      const struct datetime *time);

enum content content_of(const char *cell);

static inline const char *layout_cell(const struct layout *layout, size_t column)
{
    if (column == STAMP_COLUMN)
        return layout->stamp;
    return column < layout->cell_count ? layout->cells[column] : "";
}
