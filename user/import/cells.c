#include "import/cells.h"

#include <string.h>

#include "import/number.h"

static bool is_blank(char c, char delimiter)
{
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

/* In a table that is laid out with blanks, "12 MiB" and "rss (MiB)" are one cell each. */
static bool continues_cell(const char *at)
{
    char word[8] = {0};
    size_t length = strcspn(at, " \t");

    memcpy(word, at, length < sizeof(word) ? length : 0);
    return *at == '(' || (*at == '[' && !cell_is_missing(word)) || strcmp(word, "%") == 0 ||
           (length > 1 && length < 4 && unit_bytes(word) > 0);
}

static bool ends_cell(const char *at, char delimiter)
{
    if (delimiter != ' ')
        return *at == delimiter;
    return is_blank(*at, delimiter) && !(*at == ' ' && continues_cell(at + 1));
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
        while (*at && !ends_cell(at, delimiter))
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

bool line_is_blank(const char *line)
{
    return (*line < '0' || *line > '9') && !line[strspn(line, " \t,;|\"-=+:\x1a")];
}
