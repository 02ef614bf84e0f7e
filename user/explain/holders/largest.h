/* The variables that hold the most now, whether they grow or not. */
#pragma once

#include "explain/holders/look.h"

void largest_describe(struct look *look, struct grown_list *list);
