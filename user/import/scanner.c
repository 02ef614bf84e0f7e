#include "import/scanner.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "import/number.h"

/* The runs of text that a character ends. Runs are short, so a table beats strcspn's set-up. */
enum run { RUN_LINE = 1, RUN_STRING = 2, RUN_WORD = 4, RUN_NESTED = 8, RUN_ANY = 15 };

static const unsigned char runs_ended_by[UCHAR_MAX + 1] = {
    ['\0'] = RUN_ANY,
    ['\n'] = RUN_ANY,
    ['"'] = RUN_STRING | RUN_WORD | RUN_NESTED,
    ['\\'] = RUN_STRING,
    ['{'] = RUN_WORD | RUN_NESTED,
    ['}'] = RUN_WORD | RUN_NESTED,
    ['['] = RUN_WORD | RUN_NESTED,
    [']'] = RUN_WORD | RUN_NESTED,
    [','] = RUN_WORD,
    [':'] = RUN_WORD,
    [' '] = RUN_WORD,
    ['\t'] = RUN_WORD,
};

static char *run_end(char *at, enum run run)
{
#pragma GCC unroll 4
    while (!(runs_ended_by[(unsigned char)*at] & run))
        at++;
    return at;
}

static char current(struct scanner *scanner)
{
    struct log_source *source = scanner->source;

    while (!*source->at && source_fill(source))
        continue;
    return *source->at;
}

static bool fail(struct scanner *scanner)
{
    scanner->failed = true;
    return false;
}

static char skip_spaces(struct scanner *scanner)
{
    char c;

    for (; (c = current(scanner)) == ' ' || c == '\t' || c == '\n'; scanner->source->at++)
        scanner->source->line += c == '\n';
    return c;
}

inline char scanner_peek(struct scanner *scanner)
{
    char *at = scanner->source->at;

    if (scanner->failed)
        return 0;
    at += *at == ' ';
    scanner->source->at = at;
    if (*at > ' ')
        return *at;
    return skip_spaces(scanner);
}

/* Takes a run, and appends to the text as much of it as fits. */
static inline size_t take_run(struct scanner *scanner, enum run run, size_t length)
{
    struct log_source *source = scanner->source;

    do {
        size_t taken = (size_t)(run_end(source->at, run) - source->at);
        size_t kept = MIN(taken, sizeof(scanner->text) - 1 - length);

        memcpy(scanner->text + length, source->at, kept);
        length += kept;
        source->at += taken;
    } while (source->at == source->end && source_fill(source));
    scanner->text[length] = '\0';
    return length;
}

/* Only the escapes of a quote, a slash and a backslash are undone: the text is only for names. */
static void take_string(struct scanner *scanner)
{
    size_t length = 0;

    scanner->source->at++;
    for (;;) {
        length = take_run(scanner, RUN_STRING, length);
        if (current(scanner) != '\\')
            break;
        scanner->source->at++;

        char escaped = current(scanner);
        bool literal = escaped == '"' || escaped == '\\' || escaped == '/';

        scanner->source->at += literal;
        if (length + 1 < sizeof(scanner->text))
            scanner->text[length++] = (char)(literal ? escaped : '\\');
    }
    if (current(scanner) == '"')
        scanner->source->at++;
    else
        fail(scanner);
}

/* Passes what cannot change the depth: all up to a bracket, or a string that needs more care. */
static char *flat_end(char *at)
{
    for (char *end; *(at = run_end(at, RUN_NESTED)) == '"'; at = end + 1) {
        end = run_end(at + 1, RUN_STRING);
        if (*end != '"')
            break;
    }
    return at;
}

/* What is skipped needs only to nest. A brace that starts a line starts another record. */
static void skip_nested(struct scanner *scanner, size_t depth)
{
    struct log_source *source = scanner->source;

    do {
        source->at = flat_end(source->at);

        char c = current(scanner);

        if (c == '"') {
            take_string(scanner);
        } else if (c) {
            source->at++;
            source->line += c == '\n';
            depth += (size_t)((c == '{' || c == '[') - (c == '}' || c == ']'));
        }
        if (!c || (c == '\n' && current(scanner) == '{'))
            fail(scanner);
    } while (depth && !scanner->failed);
    scanner->text[0] = '\0';
}

void scanner_leave(struct scanner *scanner)
{
    if (!scanner->failed)
        skip_nested(scanner, 1);
}

const char *scanner_value(struct scanner *scanner)
{
    char c = scanner_peek(scanner);

    scanner->text[0] = '\0';
    if (c == '"')
        take_string(scanner);
    else if (c == '{' || c == '[')
        skip_nested(scanner, 0);
    else if (!c || take_run(scanner, RUN_WORD, 0) == 0)
        fail(scanner);
    else if (c == 'n' && strcmp(scanner->text, "null") == 0)
        scanner->text[0] = '\0';
    return scanner->text;
}

double scanner_number(struct scanner *scanner)
{
    const char *text = scanner_value(scanner);
    double value;
    const char *end = number_parse(text, '.', &value);

    if (end && !*end)
        return value;
    if (!cell_is_missing(text) && !text_ends_with(text, "Inf"))
        fail(scanner);
    return NAN;
}

bool scanner_enter(struct scanner *scanner, char bracket)
{
    if (scanner_peek(scanner) != bracket) {
        scanner_value(scanner);
        return false;
    }
    scanner->source->at++;
    return true;
}

static bool next_before(struct scanner *scanner, char closing)
{
    char c = scanner_peek(scanner);

    if (c == ',') {
        scanner->source->at++;
        c = scanner_peek(scanner);
    }
    if (!c)
        return fail(scanner);
    scanner->source->at += c == closing;
    return c != closing;
}

bool scanner_next_element(struct scanner *scanner)
{
    return next_before(scanner, ']');
}

bool scanner_next_member(struct scanner *scanner)
{
    if (!next_before(scanner, '}'))
        return false;
    if (current(scanner) != '"')
        return fail(scanner);
    take_string(scanner);
    if (scanner_peek(scanner) != ':')
        return fail(scanner);
    scanner->source->at++;
    return true;
}

bool scanner_key_is(const struct scanner *scanner, const char *key)
{
    return scanner->text[0] == key[0] && strcmp(scanner->text, key) == 0;
}

void scanner_recover(struct scanner *scanner)
{
    struct log_source *source = scanner->source;

    scanner->failed = false;
    while (current(scanner) && current(scanner) != '{') {
        take_run(scanner, RUN_LINE, 0);
        if (current(scanner)) {
            source->at++;
            source->line++;
        }
    }
}
