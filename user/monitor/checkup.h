/* Tries each source as the monitor would, on this process alone. */
#pragma once

#include "model/checkup.h"

void checkup_run(struct checkup *checkup);
