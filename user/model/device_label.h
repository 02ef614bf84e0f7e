/* The name of a GPU or a MIG instance in every output. */
#pragma once

#include "model/reading.h"

/* "GPU-5c3e1a2b-…". Returns `out`. */
char *device_label_of(char out[DEVICE_SIZE], const uint8_t uuid[UVM_UUID_BYTES]);

/* Whether two labels have one UUID. Only NVML knows an instance to be one, and says "MIG-". */
bool same_device(const char *a, const char *b);
