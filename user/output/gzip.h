/* Compression for profiles, which favours speed. */
#pragma once

#include <stddef.h>

/* Replaces `size` by that of the result, which the caller frees. NULL on failure. */
char *gzip_compress(const void *data, size_t *size);
