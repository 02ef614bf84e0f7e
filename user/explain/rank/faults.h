/* Weighs the sampled page faults. They come last, since they yield to all other evidence. */
#pragma once

#include "explain/rank/weighing.h"

void weigh_faults(struct weighing *weighing);
