/* The versions of the interpreter and of the frameworks that it has imported. */
#pragma once

#include "explain/python/objects.h"
#include "model/explanation.h"

void python_read_versions(struct python *python, struct versions *versions);
