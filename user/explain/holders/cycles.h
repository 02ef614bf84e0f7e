/* Finds objects that nothing refers to but each other, and that so wait for the collector. */
#pragma once

#include "explain/holders/look.h"

/*
 * Adds a holder if most of the type's samples are such garbage. The type gained that many
 * instances between the first look and this one, which is the last.
 */
void cycles_describe(struct look *look, const struct python_type *type, double gain,
                     struct grown_list *list);

bool cycles_collector_is_on(struct python *python);
