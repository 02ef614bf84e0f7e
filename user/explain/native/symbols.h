/* Names a native code address: demangled, with its source line where there is debug information. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdint.h>

#include "model/explanation.h"

/*
 * Calls `emit` for the function at `pc`, and then for each that it was inlined into; not at all for
 * an address outside every module. The frame's strings are borrowed.
 */
void symbols_describe(Dwfl *dwfl, uint64_t pc, void (*emit)(void *context, const struct frame *),
                      void *context);
