#include "import/cells.h"

#include <string.h>

#include "base/text.h"
#include "import/heading.h"
#include "import/number.h"

static bool is_blank(char c, char delimiter)
{
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

/* Between blanks, "12 MiB", "rss (MiB)", "1GiB / 8GiB" and "MEM USAGE" are one cell each. */
static bool continues_cell(const char *cell, const char *blank)
{
    const char *at = blank + 1;
    size_t length = strcspn(at, " \t");
    char word[8] = {0};

    if (blank > cell + 1 && text_starts_with(blank - 2, " / "))
        return true;
    memcpy(word, at, length < sizeof(word) && !text_is_digit(*at) ? length : 0);
    return *at == '(' || (*at == '[' && !cell_is_missing(word)) ||
           word_in(word, "% / AM PM USAGE I/O") ||
           (blank == cell + strlen("CONTAINER") && text_starts_with(cell, "CONTAINER ID")) ||
           (length > 1 && length < 4 && unit_bytes(word) > 0);
}

static bool ends_cell(const char *cell, const char *at, char delimiter)
{
    if (delimiter != ' ')
        return *at == delimiter;
    return is_blank(*at, delimiter) && !(*at == ' ' && continues_cell(cell, at));
}

/* Copies what is between the quotes to `*out`, and returns what follows them. */
static char *unquote(char *at, char **out)
{
    for (at++; *at; *(*out)++ = *at++)
        if (*at == '"' && *++at != '"')
            break;
    return at;
}

size_t cells_split(char *line, char delimiter, char *cells[MAX_COLUMNS])
{
    char *at = line;

    for (size_t count = 0;; at++) {
        while (is_blank(*at, delimiter))
            at++;
        if (delimiter == ' ' && !*at && count)
            return count;

        char *cell = at;
        char *out = at;

        /* ="12" is how a spreadsheet is told to leave a value alone. */
        if (*at == '"' || (*at == '=' && at[1] == '"'))
            at = unquote(at + (*at == '='), &out);
        while (*at && !ends_cell(cell, at, delimiter))
            *out++ = *at++;
        while (out > cell && is_blank(out[-1], 0))
            out--;

        bool is_last = !*at;

        *out = '\0';
        while (*cell == ' ')
            cell++;
        if (count < MAX_COLUMNS)
            cells[count] = cell;
        count++;
        if (is_last)
            return count;
    }
}

bool starts_with_words(const char *line, const char *words)
{
    for (; *words; words++) {
        while (*line == ' ')
            line++;
        if (*words != ' ' && *line++ != *words)
            return false;
    }
    return true;
}

bool line_is_blank(const char *line)
{
    return (*line < '0' || *line > '9') && !line[strspn(line, " \t,;|\"-=+:\x1a")];
}
