#include "explain/python/stores.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define LINE_BYTES 1024
#define NAME_BYTES 128

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " \t");
}

static const char *skip_subscripts(const char *at)
{
    for (int depth = 0; *at && (depth || *at == '['); at++)
        depth += (*at == '[') - (*at == ']');
    return at;
}

struct variable {
    char name[NAME_BYTES];
    bool is_attribute;
};

/* The last name outside any brackets. */
static struct variable variable_of(const char *holder)
{
    struct variable variable = {"", false};

    for (const char *at = holder; *at;) {
        size_t length = strcspn(at, ".[");

        if (length) {
            text_copy(variable.name, MIN(length + 1, NAME_BYTES), at);
            variable.is_attribute = at != holder;
        }
        at = skip_subscripts(at + length);
        at += *at == '.';
    }
    return variable;
}

/* Where the next use of it from `at` on ends, or NULL. */
static const char *next_use(const char *line, const char *at, const struct variable *variable)
{
    size_t length = strlen(variable->name);

    for (; (at = strstr(at, variable->name)); at++) {
        const char *before = at > line ? at - 1 : " ";

        if (!is_name_character(*before) && (*before == '.') == variable->is_attribute &&
            !is_name_character(at[length]))
            return at + length;
    }
    return NULL;
}

static bool adds_to(const char *line, const struct variable *variable)
{
    static const char *const additions[] = {
        ".append(*",     ".appendleft(*", ".extend(*", ".add(*", ".insert(*", ".update(*",
        ".setdefault(*", ".put(*",        "+=*",       "|=*",    NULL};

    for (const char *end = line; (end = next_use(line, end, variable));) {
        const char *rest = skip_spaces(skip_subscripts(end));
        bool is_assigned = *rest == '=' && rest[1] != '=';
        /* Otherwise it may be a keyword argument. */
        bool is_statement = !memchr(line, '(', (size_t)(end - line));

        if (text_matches_any(rest, additions) ||
            (is_assigned && (*end == '[' || (is_statement && next_use(line, rest, variable)))))
            return true;
    }
    return false;
}

static bool defines(const char *statement, const char *function)
{
    char start[NAME_BYTES];

    statement += text_starts_with(statement, "async ") ? strlen("async ") : 0;
    return text_starts_with(statement, text_format(start, sizeof(start), "def %s(", function));
}

int python_only_store(const char *source, const char *name, const char *function)
{
    struct variable variable = variable_of(name);
    /* An attribute can be reached from anywhere. */
    bool is_local = function && !variable.is_attribute;
    long body_beyond = -1; /* The indent of the function's `def`, while we are in it */
    int number = 1, found = 0;

    for (const char *at = *variable.name ? source : NULL; at; at = text_next_line(at), number++) {
        char line[LINE_BYTES];
        const char *statement =
            skip_spaces(text_copy(line, MIN(strcspn(at, "#\r\n") + 1, sizeof(line)), at));

        if (*statement && *statement != ')' && statement - line <= body_beyond)
            body_beyond = -1;
        if (is_local && defines(statement, function))
            body_beyond = statement - line;
        if ((is_local && body_beyond < 0) || !adds_to(line, &variable))
            continue;
        if (found)
            return 0;
        found = number;
    }
    return found;
}
