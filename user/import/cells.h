/* A line's cells (cells.c), and the numbers and units in them (number.c). No locale is involved. */
#pragma once

#include <string.h>

#include "base/text.h"

#define MAX_COLUMNS 1024
#define DIGITS      "0123456789"

/*
 * Splits in place, undoing quotes and trimming spaces. A `delimiter` of ' ' stands for any run of
 * blanks. Returns the number of cells, and stores the first MAX_COLUMNS of them.
 */
size_t cells_split(char *line, char delimiter, char *cells[MAX_COLUMNS]);

/* Empty, or a spelling of "no value" such as null or [N/A]. */
bool cell_is_missing(const char *text);

/* Where the word is in the list, which has single spaces between its own; or NULL. */
const char *word_in(const char *word, const char *list);

static inline size_t digits_at(const char *text)
{
    size_t count = 0;

    while (text_is_digit(text[count]))
        count++;
    return count;
}

/*
 * Reads a number with that decimal mark, '.' or ','. The other mark, a space or an apostrophe may
 * group thousands. Returns what follows it, less any spaces; or NULL if there is no number.
 */
const char *number_parse(const char *text, char decimal_mark, double *value);

/* NAN unless all of the text is a number, with a point for its decimal mark. */
double number_alone(const char *text);

/* What a number shows of its decimal mark: '.' or ','; '?' if it could be either; 0 if nothing. */
char number_decimal_mark(const char *text);

/* Such as "12", "45%", "1.5 GiB", or with a limit "1GiB / 8GiB" and "1/8 GiB". */
struct amount {
    double number;
    const char *unit;   /* All that follows the number; NULL if there is no number */
    double unit_bytes;  /* 0 unless it is a size */
    double limit_bytes; /* Or NAN */
} amount_parse(const char *text, char decimal_mark);

/* The bytes in a unit such as MiB, kB or G, all powers of 1024; 0 if it is none. */
double unit_bytes(const char *word);

/* The seconds in a unit such as ms or hours; 0 if it is none. */
double unit_seconds(const char *word);
