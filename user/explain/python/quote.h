/* The text of a frame's line, from its file or from the notebook that has its cell. */
#pragma once

#include "explain/python/objects.h"
#include "explain/target/sources.h"
#include "model/explanation.h"

/* For the caller to free; or NULL. */
char *quote_line(struct sources *sources, const struct target *target, struct python *python,
                 const struct frame *where);
