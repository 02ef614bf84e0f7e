/* One leak shows in several signals. They all get its cause, so that it reads as one finding. */
#pragma once

#include "monitor/series_set.h"

/* Call it last at each tick. It also chooses the lead. */
void series_set_conclude(struct series_set *set);
