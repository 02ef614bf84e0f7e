/* Splits a table's line into cells. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_COLUMNS 1024

/*
 * Splits in place, undoing quotes and trimming spaces. A `delimiter` of ' ' stands for any run of
 * blanks. Returns the number of cells, and stores the first MAX_COLUMNS of them.
 */
size_t cells_split(char *line, char delimiter, char *cells[MAX_COLUMNS]);

/* Like text_starts_with(), whatever the spaces: a header is laid out anew for each sample. */
bool starts_with_words(const char *line, const char *words);

/* True if the line has only blanks, delimiters and a ruler's dashes. */
bool line_is_blank(const char *line);
