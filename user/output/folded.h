/* An explanation's stacks in the folded format of flame graph tools. */
#pragma once

#include <stdio.h>

#include "model/explanation.h"

/* One line a stack, outermost frame first, with the bytes that stayed. 0 or a negative errno. */
int folded_write(FILE *out, const struct explanation *explanation);
