#include "import/cells.h"

const char *word_in(const char *word, const char *list)
{
    size_t length = strlen(word);

    for (const char *at = list; length && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return at;
    return NULL;
}

bool cell_is_missing(const char *text)
{
    static const char words[] = "|null|nan|n/a|[n/a]|#n/a|na|<na>|none|nil|-|--|–|—|undefined|\\n|"
                                "[not supported]|[insufficient permissions]|[unknown error]|";
    char word[40];

    return !*text || (!text_is_digit(*text) &&
                      strcasestr(words, text_format(word, sizeof(word), "|%s|", text)));
}

/* Between blanks, "12 MiB", "rss (MiB)", "1GiB / 8GiB" and "MEM USAGE" are one cell each. */
static bool continues_cell(const char *cell, const char *blank)
{
    const char *at = blank + 1;
    size_t length = strcspn(at, " \t");
    char word[8] = {0};

    memcpy(word, at, length < sizeof(word) && !text_is_digit(*at) ? length : 0);
    return (blank > cell + 1 && text_starts_with(blank - 2, " / ")) || *at == '(' ||
           (*at == '[' && !cell_is_missing(word)) || word_in(word, "% / AM PM USAGE I/O") ||
           (blank == cell + strlen("CONTAINER") && text_starts_with(cell, "CONTAINER ID")) ||
           (length > 1 && length < 4 && unit_bytes(word) > 0);
}

static bool ends_cell(const char *cell, const char *at, char delimiter)
{
    if (delimiter != ' ')
        return *at == delimiter;
    return *at == '\t' || (*at == ' ' && !continues_cell(cell, at));
}

size_t cells_split(char *line, char delimiter, char *cells[MAX_COLUMNS])
{
    char *at = line;
    size_t count = 0;

    for (bool more = true; more; at++) {
        at += strspn(at, delimiter == '\t' ? " " : " \t");
        if (delimiter == ' ' && !*at && count)
            break;

        char *cell = at, *out = at;

        /* ="12" is how a spreadsheet is told to leave a value alone. Inside, "" is one quote. */
        if (at[*at == '='] == '"')
            for (at += 1 + (*at == '='); *at && (*at != '"' || *++at == '"');)
                *out++ = *at++;
        while (*at && !ends_cell(cell, at, delimiter))
            *out++ = *at++;
        while (out > cell && (out[-1] == ' ' || out[-1] == '\t'))
            out--;
        more = *at;
        *out = '\0';
        if (count++ < MAX_COLUMNS)
            cells[count - 1] = cell + strspn(cell, " ");
    }
    return count;
}
