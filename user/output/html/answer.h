/* The top of a page: what ran and where, what holds the memory, the line, the fix and the end. */
#pragma once

#include "model/explanation.h"
#include "output/html/page.h"

/* Any of these may be NULL, or empty. */
struct answer {
    const char *script, *host;
    const struct explanation *explanation;
    const char *cause, *advice; /* They stand in where the explanation has none */
    const char *state;          /* How it ended, or how it stands */
    bool has_ended;
    const char *caveat; /* Why the explanation may be wrong, or is missing */
};

void answer_write(struct page *page, const struct answer *answer);
