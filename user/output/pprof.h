/* An explanation's stacks as a gzipped pprof profile. */
#pragma once

#include <stdio.h>

#include "model/explanation.h"

/* The samples are the bytes that stayed, as inuse_space. Returns 0 or a negative errno. */
int pprof_write(FILE *out, const struct explanation *explanation);
