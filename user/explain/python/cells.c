#include "explain/python/cells.h"

#include <string.h>

#include "base/text.h"
#include "explain/python/lookup.h"
#include "explain/python/references.h"

#define MAX_CELLS      100000
#define MAX_LINE_BYTES 256
#define LINES_IN_ENTRY 2

int python_cell_number(struct python *python, const char *file)
{
    static const char *const patterns[] = {"*/ipykernel_*/*.py", "<ipython-input-*", NULL};
    static const char *const way[] = {"__self__", "compile", "_filename_map"};

    if (!text_matches_any(file, patterns))
        return 0;

    uint64_t object = python_global(python, "builtins", "get_ipython")
                          ?: python_global(python, "__main__", "get_ipython");

    for (size_t i = 0; i < ARRAY_SIZE(way); i++)
        object = python_attribute(python, object, way[i]);

    int64_t number = python_small_int(python, python_dict_value(python, object, file, MAX_CELLS));

    return (int)MAX(number, 0);
}

static void keep_item(void *last, const struct reference *reference)
{
    *(struct reference *)last = *reference;
}

char *python_cell_line(struct python *python, const char *file, int line)
{
    uint64_t entry =
        python_dict_value(python, python_global(python, "linecache", "cache"), file, MAX_CELLS);
    uint64_t lines = python_tuple_item(python, entry, LINES_IN_ENTRY);
    struct reference last = {0};
    char text[MAX_LINE_BYTES];

    python_visit_items(python, lines, python_type_of(python, lines), OLDEST_ITEMS,
                       (uint64_t)MIN(line, MAX_CELLS), &(struct visitor){keep_item, &last});
    if (last.label + 1 != (uint64_t)line || !python_string(python, last.target, text, sizeof(text)))
        return NULL;
    text[strcspn(text, "\r\n")] = '\0';
    return strdup(text + strspn(text, " \t"));
}
