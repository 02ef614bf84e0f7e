/* A snapshot in Prometheus's text format. docs/metrics.md lists the names. */
#pragma once

#include "model/snapshot.h"
#include "output/exposition.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* False when out of memory, and then the sink has had nothing. */
bool metrics_write(const struct snapshot *snapshot, text_sink *sink, void *context);

/* All at once, and not terminated. The caller frees the text. NULL when out of memory. */
char *metrics_render(const struct snapshot *snapshot, size_t *size);
