#include "output/gzip.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (16 + MAX_WBITS) /* The 16 asks for a gzip header */
#define MEMORY_LEVEL     8

char *gzip_compress(const void *data, size_t *size)
{
    z_stream stream = {.next_in = data, .avail_in = (uInt)*size};

    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return NULL;
    stream.avail_out = (uInt)deflateBound(&stream, *size);

    char *packed = malloc(stream.avail_out);

    stream.next_out = (Bytef *)packed;
    if (packed && deflate(&stream, Z_FINISH) != Z_STREAM_END) {
        free(packed);
        packed = NULL;
    }
    *size = stream.total_out;
    deflateEnd(&stream);
    return packed;
}
