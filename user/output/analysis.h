/* What `analyze` prints. Both return 0 or a negative errno. */
#pragma once

#include <stdio.h>

#include "model/analysis.h"

int analysis_print_text(FILE *out, const struct analysis *analysis);
int analysis_print_json(FILE *out, const struct analysis *analysis);
