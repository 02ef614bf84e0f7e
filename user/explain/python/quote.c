#include "explain/python/quote.h"

#include "explain/python/cells.h"

char *quote_line(struct sources *sources, const struct target *target, struct python *python,
                 const struct frame *where)
{
    if (!where->cell)
        return sources_line(sources, target, where->file, where->line);
    python_forget(python);
    return python_cell_line(python, where->file, where->line);
}
