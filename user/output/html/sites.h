/* An explanation on a page: its sites, its holders and a flame graph. */
#pragma once

#include "model/explanation.h"
#include "output/html/page.h"

void sites_write(struct page *page, const struct explanation *explanation);

/* A line's place and its text. */
void sites_write_line(struct page *page, const struct frame *where, const char *source);
