/* Names a native code address: demangled, with its source line where there is debug information. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdint.h>

#include "model/explanation.h"

/* Does the work of parser_describe(). */
void symbols_describe(Dwfl *dwfl, uint64_t pc, void (*emit)(void *context, const struct frame *),
                      void *context);
