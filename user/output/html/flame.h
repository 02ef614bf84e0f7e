/* The stacks of the memory that stays, as a flame graph. Native frames below Python's are folded.
 */
#pragma once

#include "model/explanation.h"
#include "output/html/page.h"

void flame_write(struct page *page, const struct explanation *explanation);
