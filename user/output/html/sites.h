/* An explanation on a page: its sites, its holders and a flame graph. */
#pragma once

#include "model/explanation.h"
#include "output/html/page.h"

void sites_write(struct page *page, const struct explanation *explanation);
