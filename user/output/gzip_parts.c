#include "output/gzip_parts.h"

#include <endian.h>

/* Parts are short, and zlib clears a table for each. The minus asks for no header. */
#define WINDOW_BITS  (-14)
#define MEMORY_LEVEL 6
#define FLUSH_BYTES  16 /* Which deflateBound() leaves out */

/* Its blocks refer to no other part, and end on a whole byte. So parts can simply be joined. */
struct gzip_part {
    char *data; /* The text, and then its blocks */
    size_t text_size;
    size_t blocks_size;
};

static bool compress_part(z_stream *stream, struct gzip_part *part, const char *text, size_t size)
{
    if (stream->state ? deflateReset(stream)
                      : deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
                                     Z_DEFAULT_STRATEGY))
        return false;

    size_t room = deflateBound(stream, size) + FLUSH_BYTES;
    char *data = malloc(size + room);

    if (!data)
        return false;
    stream->next_in = memcpy(data, text, size);
    stream->avail_in = (uInt)size;
    stream->next_out = (Bytef *)data + size;
    stream->avail_out = (uInt)room;
    if (deflate(stream, Z_SYNC_FLUSH) != Z_OK || !stream->avail_out) {
        free(data);
        return false;
    }
    free(part->data);
    *part = (struct gzip_part){realloc(data, size + stream->total_out) ?: data, size,
                               stream->total_out};
    return true;
}

void gzip_parts_add(void *context, const char *text, size_t size)
{
    struct gzip_parts *gzip = context;

    if (gzip->added_count == gzip->parts.count)
        gzip->failed |= !ARRAY_ADD(&gzip->parts, SIZE_MAX, (struct gzip_part){0});
    if (gzip->failed || !size)
        return;

    struct gzip_part *part = &gzip->parts.items[gzip->added_count++];

    gzip->crc = crc32(gzip->crc, (const Bytef *)text, (uInt)size);
    if (part->text_size != size || memcmp(part->data, text, size) != 0)
        gzip->failed = !compress_part(&gzip->stream, part, text, size);
}

/* The format is RFC 1952's. */
static char *join(const struct gzip_parts *gzip, size_t *size)
{
    static const unsigned char header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 0xff};
    static const unsigned char empty_last_block[] = {3, 0};
    uint32_t trailer[2] = {htole32((uint32_t)gzip->crc)};
    size_t text_size = 0;

    *size = sizeof(header) + sizeof(empty_last_block) + sizeof(trailer);
    ARRAY_EACH(part, &gzip->parts) {
        *size += part->blocks_size;
        text_size += part->text_size;
    }
    trailer[1] = htole32((uint32_t)text_size);

    char *member = malloc(*size);

    if (!member)
        return NULL;

    char *end = mempcpy(member, header, sizeof(header));

    ARRAY_EACH(part, &gzip->parts)
        end = mempcpy(end, part->data + part->text_size, part->blocks_size);
    memcpy(mempcpy(end, empty_last_block, sizeof(empty_last_block)), trailer, sizeof(trailer));
    return member;
}

static void drop_parts_from(struct gzip_parts *gzip, size_t first)
{
    while (gzip->parts.count > first)
        free(gzip->parts.items[--gzip->parts.count].data);
}

char *gzip_parts_finish(struct gzip_parts *gzip, size_t *size)
{
    drop_parts_from(gzip, gzip->added_count);

    char *member = gzip->failed ? NULL : join(gzip, size);

    gzip->added_count = gzip->crc = 0;
    gzip->failed = false;
    return member;
}

void gzip_parts_clear(struct gzip_parts *gzip)
{
    drop_parts_from(gzip, 0);
    free(gzip->parts.items);
    deflateEnd(&gzip->stream);
}
