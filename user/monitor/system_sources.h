/* This machine as the monitor's sources: the probes, /proc, the cgroups and the GPU's driver. */
#pragma once

#include "monitor/options.h"
#include "monitor/sources.h"

/* Returns NULL, having logged why, on failure. Probes that cannot load are no failure. */
struct sources *system_sources_new(const struct monitor_options *options);
