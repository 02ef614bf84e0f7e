/* One self-contained page: no scripts, and nothing loaded from anywhere. */
#pragma once

#include <stdio.h>

#include "base/macros.h"

struct page {
    FILE *out;
    char *text;
    size_t size;
};

/* Returns 0 or -ENOMEM. */
int page_open(struct page *page, const char *title);

/* Writes the page to `path` in one step, and frees it. Returns 0, or -errno having logged why. */
int page_save(struct page *page, const char *path);

void page_discard(struct page *page);

/* The only way in for text from outside: it stays text, in an element or a quoted attribute. */
void page_text(struct page *page, const char *text);

/* An element that holds formatted text. `tag` may carry attributes, and is never from outside. */
void page_element(struct page *page, const char *tag, const char *format, ...) PRINTF_LIKE(3);
