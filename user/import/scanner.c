#include "import/scanner.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "import/number.h"

static char current(struct scanner *scanner)
{
    struct log_source *source = scanner->source;

    while (source->at == source->end && source_fill(source))
        continue;
    return *source->at;
}

static bool fail(struct scanner *scanner)
{
    scanner->failed = true;
    return false;
}

char scanner_peek(struct scanner *scanner)
{
    char c;

    if (scanner->failed)
        return 0;
    for (; (c = current(scanner)) == ' ' || c == '\t' || c == '\n'; scanner->source->at++)
        scanner->source->line += c == '\n';
    return c;
}

/* Takes the characters up to one of `stops`, and appends to the text as many as fit. */
static size_t take_until(struct scanner *scanner, const char *stops, size_t length)
{
    struct log_source *source = scanner->source;

    do {
        size_t taken = strcspn(source->at, stops);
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
        length = take_until(scanner, "\"\\\n", length);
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

/* What is skipped needs only to nest. A brace that starts a line starts another record. */
static void skip_container(struct scanner *scanner)
{
    struct log_source *source = scanner->source;
    size_t depth = 0;
    bool in_string = false, escaped = false;

    do {
        source->at += escaped ? 0 : strcspn(source->at, in_string ? "\"\\\n" : "\"{}[]\n");

        char c = current(scanner);

        if (!c || (c == '\n' && in_string)) {
            fail(scanner);
            return;
        }
        source->at++;
        source->line += c == '\n';
        if (c == '\n' && current(scanner) == '{')
            fail(scanner);
        if (c == '"' && !escaped)
            in_string = !in_string;
        else if (!in_string)
            depth += (size_t)((c == '{' || c == '[') - (c == '}' || c == ']'));
        escaped = in_string && c == '\\' && !escaped;
    } while (depth && !scanner->failed);
}

const char *scanner_value(struct scanner *scanner)
{
    char c = scanner_peek(scanner);

    scanner->text[0] = '\0';
    if (c == '"')
        take_string(scanner);
    else if (c == '{' || c == '[')
        skip_container(scanner);
    else if (!c || take_until(scanner, ",:{}[]\" \t\n", 0) == 0)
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
        take_until(scanner, "\n", 0);
        if (current(scanner)) {
            source->at++;
            source->line++;
        }
    }
}
