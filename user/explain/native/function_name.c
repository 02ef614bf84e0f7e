#include "explain/native/function_name.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_MANGLED_BYTES 1024
#define ANONYMOUS         "(anonymous namespace)"
#define OPERATOR          "operator"

char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

/* How much of the text is one word that only seems to have brackets or a space in it. */
static size_t whole_word_length(const char *text)
{
    static const char *const operators[] = {
        "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "<", ">", " "};

    if (text_starts_with(text, ANONYMOUS))
        return strlen(ANONYMOUS);
    for (size_t i = 0; text_starts_with(text, OPERATOR) && i < ARRAY_SIZE(operators); i++)
        if (text_starts_with(text + strlen(OPERATOR), operators[i]))
            return strlen(OPERATOR) + strlen(operators[i]);
    return 0;
}

static void strip(char *out, size_t size, const char *at)
{
    int depth = 0;

    for (*out = '\0'; *at; at++) {
        size_t word = whole_word_length(at);

        if (word) {
            text_append(out, size, "%.*s", depth ? 0 : (int)word, at);
            at += word - 1;
        } else if (strchr("<([", *at) && !text_starts_with(at, "[]")) {
            depth++;
        } else if (depth) {
            at += text_starts_with(at, "[]") || text_starts_with(at, "->");
            depth -= strchr(">)]", *at) && at[-1] != '[' && at[-1] != '-';
        } else if (*at != ' ') {
            text_append(out, size, "%c", *at);
        } else if (at[1] == '&' || at[1] == '[' || at[1] == '<' ||
                   (text_starts_with(at, " const") && strchr(" :", at[6]))) {
            at += at[1] == 'c' ? 5 : strspn(at + 1, "&");
        } else {
            *out = '\0'; /* That was the return type */
        }
    }
}

char *function_name_for_people(char *out, size_t size, const char *symbol)
{
    char mangled[MAX_MANGLED_BYTES];
    int status;

    text_copy(mangled, sizeof(mangled), symbol);
    mangled[strcspn(mangled, "@")] = '\0';

    char *plain =
        text_starts_with(mangled, "_Z") ? __cxa_demangle(mangled, NULL, NULL, &status) : NULL;

    /* Debug information has template arguments in names that are not mangled. */
    if (plain || strchr(mangled, '<'))
        strip(out, size, plain ?: mangled);
    else
        text_copy(out, size, mangled);
    free(plain);
    return out;
}
