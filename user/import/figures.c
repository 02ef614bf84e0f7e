#include "import/figures.h"

#include <ctype.h>

#include "import/cells.h"

#define STEP_WORDS                                                                                 \
    "step steps iteration iter itr it i batch epoch episode round update idx loop "                \
    "request trial cycle"
#define STEP_NOUNS "steps iterations iters batches epochs episodes requests" /* "7 steps" */
#define LATE_WORDS                                                                                 \
    "used free total available avail allocated reserved cached peak max of rss ram memory"
#define KEY_WORDS  "rank gpu cuda device pid worker node"
#define TEXT_KEYS  "name pod container host hostname node worker device"
#define SEPARATORS ",;|\t({"
#define WORD_SIZE  16

/* Copies them in lower case, and returns what follows. */
static const char *read_letters(const char *text, char word[WORD_SIZE])
{
    size_t length = 0;

    for (; isalpha((unsigned char)text[length]); length++)
        word[MIN(length, WORD_SIZE - 1)] = (char)(text[length] | 0x20);
    word[MIN(length, WORD_SIZE - 1)] = '\0';
    return text + length;
}

const char *figure_end(const char *at, bool *is_size)
{
    char unit[WORD_SIZE];

    while (text_is_digit(*at) || ((*at == '.' || *at == ',') && text_is_digit(at[1])))
        at++;
    if ((*at == 'e' || *at == 'E') && (at[1] == '-' || at[1] == '+') && text_is_digit(at[2]))
        at += 2 + strspn(at + 2, DIGITS);

    bool spaced = *at == ' ';
    const char *end = read_letters(at + spaced, unit);
    bool is_rate = *unit && *end == '/' && isalpha((unsigned char)end[1]);
    bool is_label =
        *end == '=' || *end == '_' || (spaced && *end == ':' && !is_rate && strlen(unit) == 1);

    *is_size = unit_bytes(unit) > 0 && !is_rate && !is_label;
    if (at[spaced] == '%')
        return at + spaced + 1;
    if (is_rate && (!spaced || unit_bytes(unit) > 0))
        return read_letters(end + 1, unit);
    if (*is_size ||
        (*unit && (!spaced || word_in(unit, "s ms sec seconds")) && unit_seconds(unit) > 0))
        return end;
    return at;
}

/* Appends words to a label, less any logger's level and what comes before that. */
static void add_words(char label[LABEL_SIZE], const char *start, const char *end)
{
    size_t length = strlen(label);

    for (const char *at = start; at < end; at++)
        if (*at == 'I' ? text_starts_with(at, "INFO") : *at == 'D' && text_starts_with(at, "DEBUG"))
            start = at + (*at == 'I' ? strlen("INFO") : strlen("DEBUG"));
    while (end > start && strchr(" \t:=\"'[>~.}#", end[-1]))
        end--;
    start = MAX(start, end - MIN(end - start, LABEL_SIZE - 2));
    start += strspn(start, " \t:=\"'-[]()>~.");
    if (start < end && length + 2 < LABEL_SIZE) {
        if (length)
            label[length++] = ' ';
        text_copy_part(label + length, LABEL_SIZE - length, start, end);
    }
}

/* If the label ends in "step", "rank" or the like, that is all of it; the rest goes to `spare`. */
static void name_by_last_word(struct figure *figure, char spare[LABEL_SIZE])
{
    char word[WORD_SIZE], *at = strchr(figure->label, '\0');

    while (at > figure->label && isalpha((unsigned char)at[-1]))
        at--;
    read_letters(at, word);
    figure->role = word_in(word, STEP_WORDS)  ? ROLE_STEP
                   : word_in(word, KEY_WORDS) ? ROLE_KEY
                                              : ROLE_UNKNOWN;
    while (at > figure->label && (isalpha((unsigned char)at[-1]) || at[-1] == '_'))
        at--;
    if (figure->role) {
        *spare = '\0';
        add_words(spare, figure->label, at);
        memmove(figure->label, at, strlen(at) + 1);
    }
}

/* Reads the figure at its `start`, and returns what follows it. */
static const char *read_figure(struct figure *figure, char spare[LABEL_SIZE], bool is_first)
{
    bool is_size, has_limit = false;
    const char *next = figure->end = figure_end(figure->start, &is_size);
    const char *slash = next + (*next == ' ');

    if (*slash == '/' && text_is_digit(slash[1 + (slash[1] == ' ')]))
        next = figure_end(slash + 1 + (slash[1] == ' '), &has_limit);
    if (has_limit)
        figure->end = next;

    bool is_count = text_is_digit(figure->end[-1]), is_fraction = next > figure->end;
    size_t length = strcspn(next, SEPARATORS ":=" DIGITS);
    char word[WORD_SIZE];
    const char *word_end = read_letters(next + (*next == ' '), word);

    if (is_count)
        name_by_last_word(figure, spare);
    if (figure->role)
        return next;
    if (is_count && is_first && !strcasestr(figure->label, "mem") && *word_end != '=' &&
        word_in(word, STEP_NOUNS)) {
        figure->role = ROLE_STEP;
        text_copy(figure->label, LABEL_SIZE, word);
        return word_end;
    }
    /* "Memory at step 10: 912 MB", and "912 MB used," */
    if (!*figure->label)
        text_copy(figure->label, LABEL_SIZE, spare);
    *spare = '\0';
    if (*next == ' ' && length < 24 && strchr(SEPARATORS, next[length]) &&
        !(is_count && is_fraction) && (!*figure->label || !*word || word_in(word, LATE_WORDS))) {
        add_words(figure->label, next, next + length);
        next += length;
    }
    if (*figure->label)
        return next;
    if (!is_size && !has_limit && figure->end[-1] != '%' && (is_first || is_fraction))
        figure->role = is_count ? ROLE_STEP : ROLE_TIME;
    text_copy(figure->label, LABEL_SIZE,
              !figure->role ? LABEL_VALUE
              : is_first    ? LABEL_COUNTER
                            : LABEL_PROGRESS);
    return next;
}

/* Passes a word, with its digits as in "gpu0" but not "step25"; or reads one like "pod=web". */
static const char *read_word(const char *at, struct figure *figure)
{
    char word[WORD_SIZE] = "";
    const char *end = read_letters(at, word), *value = end + strspn(end, "\"':= ");

    if (isalpha((unsigned char)*value) && end + strcspn(end, ":=") < value &&
        word_in(word, TEXT_KEYS)) {
        *figure = (struct figure){"", ROLE_KEY, value, value + strcspn(value, SEPARATORS " \"'}]")};
        text_copy(figure->label, LABEL_SIZE, word);
        return figure->end;
    }
    if (text_is_digit(*end) && word[1] && word_in(word, STEP_WORDS " rank"))
        return end;
    while (isalnum((unsigned char)*end) || *end == '_' ||
           (*end == '-' && isalnum((unsigned char)end[1])))
        end++;
    return end;
}

/* A unit in brackets is part of a label, as is a tab after it. */
static bool ends_label(const char *at, const char *line)
{
    if (*at == ' ')
        return false;
    if (*at == '(')
        return !isalpha((unsigned char)at[1]) || strcspn(at, ")") > strlen("(bytes");
    return *at == '\t' ? at == line || at[-1] != ':' : strchr(SEPARATORS, *at) != NULL;
}

static bool is_duration(const char *at)
{
    at += digits_at(at);
    return *at == ':' && digits_at(at + 1) == 2 && at[3] != '.';
}

void figures_find(const char *line, struct figures *figures)
{
    char spare[LABEL_SIZE] = "";
    const char *words = line;

    figures->count = 0;
    for (const char *at = line; *at && figures->count < MAX_FIGURES;) {
        struct figure *figure = &figures->items[figures->count];

        figure->start = NULL;
        if (isalpha((unsigned char)*at)) {
            at = read_word(at, figure);
        } else if (!text_is_digit(*at)) {
            words = ends_label(at, line) ? at + 1 : words;
            at++;
        } else if (is_duration(at)) {
            words = at += strspn(at, DIGITS ":<");
        } else {
            *figure = (struct figure){.start = at};
            add_words(figure->label, words, at);
            at = read_figure(figure, spare, figures->count == 0);
        }
        if (figure->start) {
            figures->count++;
            words = at;
        }
    }
}
