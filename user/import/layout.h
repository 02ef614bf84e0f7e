/*
 * How a log's lines become rows of cells, and what each column holds and is for. A recogniser
 * looks over the start of the file, takes no text from it, and fills in the layout.
 */
#pragma once

#include "import/cells.h"
#include "import/datetime.h"
#include "import/reader.h"

#define STUDIED_ROWS 8192 /* Four samples of as many subjects as there may be */
#define MAX_KEYS     4
#define MAX_GPUS     16

enum shape { SHAPE_TABLE, SHAPE_TOOL, SHAPE_PRINTED };
enum line_kind { LINE_ROW, LINE_NOISE, LINE_UNKNOWN };
enum content { CONTENT_NONE, CONTENT_TEXT, CONTENT_NUMBER, CONTENT_DATETIME, CONTENT_COUNT };

/* Where no column says whose a row is, what begins a round of the subjects' rows. */
enum turns { TURNS_NONE, TURNS_BY_BLOCK, TURNS_BY_PAUSE, TURNS_BY_COUNT };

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
    const char *cell;     /* In the row at hand; never NULL */
    char text[64];        /* Holds a cell that was worked out, or that outlasts its line */
    struct datetime time; /* The cell's, if `has_time` */
    char name[SERIES_NAME_SIZE];
    size_t name_end; /* Where that ends in a tool's header */
    bool named;
    bool makes_row; /* A printed line is a row if it has such a figure */
    struct heading heading;
    struct column_study seen;
};

struct layout {
    const char *format;
    enum shape shape;
    enum line_kind (*split)(struct layout *layout, char *line); /* Sets each `cell` for a row */
    char delimiter, decimal_mark;
    size_t points, commas; /* How many numbers show each as their decimal mark */
    bool has_header;
    bool one_subject;     /* The rows are all of the machine */
    bool has_stamp_lines; /* Among the first, some line is a time alone */
    bool skips_stamps;    /* If not, later lines are not tried */
    size_t skipped_words; /* Before the first cell; they count in --column N */

    struct {
        size_t first_line; /* Of the data, from 1 */
        size_t time_words; /* Between blanks, how many words the time at a row's start has */
        size_t cell_count; /* In the row at hand, which may have too many or too few */
    } table;
    struct {
        const struct tool *kind;
        struct column *memory, *subject; /* Its own, whatever the options pick */
        size_t field_count;
        size_t first_loose, last_loose; /* Columns whose cells may hold spaces, or be blank */
        size_t last_line;
        bool starts_with_time; /* Of a process, as in `ps -o etime,rss` */
        bool in_other_table, used_includes_cache;
    } tool;
    struct {
        bool is_open;           /* New labels still make new columns */
        bool names_memory;      /* Lines have a label such as "rss", */
        bool names_rows;        /* or say whose or which they are: "rank 1", "step 10", "07:" */
        bool counter_has_colon; /* "07: 1 MB" is no row of a table */
        char step[64];          /* The last, which holds for the lines that follow */
        struct column *step_column;
    } printed;

    size_t column_count;
    struct column columns[MAX_COLUMNS];
    struct column stamp; /* Holds the time of the last `date` line or the like */

    /* What they are for, or NULL. recognise() sets all that the format does not fix. */
    struct column *memory, *limit, *command;
    struct column *time, *date; /* With no time, the samples are counted */
    struct column *keys[MAX_KEYS], *measures[MAX_COLUMNS];
    size_t key_count, measure_count;
    double unit_seconds;
    enum turns turns;

    bool block_ended;        /* A header or a new time has come since the last row */
    size_t row_count, block; /* So far. A block is the rows under one header or time */
    const char *head;        /* What is left of the start of the file */
    size_t head_line;

    /* From here on, layout_begin() clears nothing but the starts of the lines. */
    struct reader *reader;
    bool epoch_stamps; /* Lines of ten digits are times, as from `date +%s` */
    char header[SOURCE_LINE_BYTES], above_header[SOURCE_LINE_BYTES]; /* As they stand, or empty */
    char line[SOURCE_LINE_BYTES], kept[2][SOURCE_LINE_BYTES]; /* Copies to split or compare */
};

#define FOR_EACH_COLUMN(column, layout)                                                            \
    for (__auto_type(column) = (layout)->columns;                                                  \
         (column) < (layout)->columns + (layout)->column_count; (column)++)

/* The first for which `condition` holds, or NULL. */
#define FIND_COLUMN(column, layout, condition)                                                     \
    ({                                                                                             \
        __auto_type(column) = (layout)->columns;                                                   \
        while ((column) < (layout)->columns + (layout)->column_count && !(condition))              \
            (column)++;                                                                            \
        (column) < (layout)->columns + (layout)->column_count ? (column) : NULL;                   \
    })

/* Fills in a layout of all zeros, and sets the recording's axis. False if the reader has failed. */
bool recognise(struct layout *layout, struct reader *reader);

/* It tries these, which each begin anew and return how many rows they find, */
size_t recognise_tool(struct layout *layout);
size_t recognise_table(struct layout *layout);
size_t recognise_printed(struct layout *layout, size_t searched_lines);

/* and then takes these steps, in time_column.c, subject_columns.c and memory_columns.c. */
void choose_time(struct layout *layout);
void choose_keys(struct layout *layout, bool nvidia_smi);
bool choose_measures(struct layout *layout);
void choose_turns(struct layout *layout, bool of_gpus);
bool choose_units(struct layout *layout);

/* Fails if a series jumps about as the rows of several subjects in turn would. */
void check_for_turns(const struct layout *layout);

void layout_init(struct layout *layout, struct reader *reader);
void layout_begin(struct layout *layout, enum shape shape, const char *format,
                  enum line_kind (*split)(struct layout *layout, char *line));
struct column *layout_add_column(struct layout *layout, const char *name, struct heading heading);

/* The first of that name, or NULL. */
struct column *layout_column(struct layout *layout, const char *name);

/* By number and name, or by number and first value. Printed lines have no fixed places. */
struct column_list {
    char text[400];
} layout_list_columns(const struct layout *layout);

/* Looks over the first rows, and sets each column's `seen`, the counts and the decimal mark. */
void layout_study(struct layout *layout, size_t most_rows);

/* Walks the start of the file: a clean copy of each line that is not blank, then NULL. */
void layout_rewind(struct layout *layout);
char *layout_head_line(struct layout *layout);

/* Takes out a terminal's control sequences and the like. NULL if no more than a ruler is left. */
char *layout_clean(const struct layout *layout, char *line);

enum line_kind layout_split(struct layout *layout, char *line);

/* Whatever the spaces: a header is laid out anew for each sample. */
bool layout_is_header(const struct layout *layout, const char *line);

/* If the line is only a date and time, makes that the stamp and returns true. */
bool layout_read_stamp(struct layout *layout, char *line);

/* With no `time`, the text is in seconds since 1970. */
void layout_set_stamp(struct layout *layout, const char *start, const char *end,
                      const struct datetime *time);

enum content content_of(const char *cell);
