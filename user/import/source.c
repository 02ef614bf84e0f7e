#include "import/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"

#define RAW_BYTES  (64 * KIB)
#define HEAD_BYTES (256 * KIB)

int source_open(struct log_source *source, int fd, long long max_bytes)
{
    struct stat status;

    *source = (struct log_source){.bytes_left = max_bytes};
    if (fstat(fd, &status))
        return -errno;
    if (S_ISREG(status.st_mode) && status.st_size > max_bytes)
        return -EFBIG;

    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (copy < 0)
        return -errno;
    source->file = gzdopen(copy, "r");
    /* Two bytes of UTF-16 become up to three, and a NUL follows. */
    source->buffer = malloc(SOURCE_BUFFER_BYTES + 2 * RAW_BYTES);
    source->raw = malloc(RAW_BYTES);
    if (!source->file)
        close(copy);
    if (!source->file || !source->buffer || !source->raw) {
        source_close(source);
        return -ENOMEM;
    }
    source->at = source->end = source->buffer;
    *source->end = '\0';
    return 0;
}

void source_close(struct log_source *source)
{
    if (source->file)
        gzclose(source->file);
    free(source->buffer);
    free(source->raw);
}

static bool looks_binary(const unsigned char *raw, size_t size)
{
    size_t controls = 0;

    size = MIN(size, 1024);
    for (size_t i = 0; i < size; i++)
        controls += raw[i] < '\t' || (raw[i] > '\r' && raw[i] < '\032');
    return controls > 1 + size / 50;
}

/* Returns the length of the byte order mark. */
static size_t detect_encoding(struct log_source *source, size_t size)
{
    const unsigned char *raw = source->raw;

    source->encoding = ENCODING_BYTES;
    if (size >= 3 && memcmp(raw, "\xef\xbb\xbf", 3) == 0)
        return 3;
    if (size >= 4 &&
        ((raw[0] == 0xff && raw[1] == 0xfe) || (raw[0] && !raw[1] && raw[2] && !raw[3])))
        source->encoding = ENCODING_UTF16_LE;
    else if (size >= 4 &&
             ((raw[0] == 0xfe && raw[1] == 0xff) || (!raw[0] && raw[1] && !raw[2] && raw[3])))
        source->encoding = ENCODING_UTF16_BE;
    else if (looks_binary(raw, size))
        source->error = -EILSEQ;
    return source->encoding != ENCODING_BYTES && raw[0] >= 0xfe && raw[1] >= 0xfe ? 2 : 0;
}

/* A NUL, as a crash leaves in a log, becomes a mark that spoils its row and no other. */
static void put_byte(struct log_source *source, unsigned byte)
{
    if (byte != '\n' || !source->after_return)
        *source->end++ = (char)(byte == '\r' ? '\n' : byte ? byte : '?');
    source->after_return = byte == '\r';
}

static void put_utf16(struct log_source *source, unsigned code)
{
    static const unsigned leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned high = source->surrogate;

    source->surrogate = (code & 0xfc00) == 0xd800 ? code : 0;
    if (source->surrogate)
        return;
    if (high && (code & 0xfc00) == 0xdc00)
        code = 0x10000 + ((high & 0x3ff) << 10) + (code & 0x3ff);

    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    put_byte(source, leads[trailing] | code >> 6 * trailing);
    while (trailing--)
        put_byte(source, 0x80 | (code >> 6 * trailing & 0x3f));
}

static void decode(struct log_source *source, const unsigned char *raw, size_t size)
{
    if (source->encoding != ENCODING_BYTES) {
        size_t high = source->encoding == ENCODING_UTF16_LE;

        for (size_t i = 0; i + 1 < size; i += 2)
            put_utf16(source, (unsigned)raw[i + high] << 8 | raw[i + !high]);
    } else if (source->after_return || memchr(raw, '\r', size) || memchr(raw, '\0', size)) {
        for (size_t i = 0; i < size; i++)
            put_byte(source, raw[i]);
    } else {
        source->end = mempcpy(source->end, raw, size);
    }
}

bool source_fill(struct log_source *source)
{
    size_t kept = (size_t)(source->end - source->at);

    if (source->ended || source->error)
        return false;
    if (kept >= SOURCE_BUFFER_BYTES) {
        source->error = -EMSGSIZE;
        return false;
    }
    source->at = memmove(source->buffer, source->at, kept + 1);
    source->end = source->at + kept;

    int size = gzread(source->file, source->raw, RAW_BYTES);
    int status;

    gzerror(source->file, &status);
    source->ended = size < RAW_BYTES;
    source->bytes_left -= size;
    if (status != Z_OK)
        source->error = status == Z_ERRNO && errno ? -errno : -EBADMSG;
    else if (source->bytes_left < 0)
        source->error = -EFBIG;
    if (source->error || size <= 0)
        return false;

    size_t mark = source->encoding == ENCODING_UNKNOWN ? detect_encoding(source, (size_t)size) : 0;

    decode(source, source->raw + mark, (size_t)size - mark);
    *source->end = '\0';
    return !source->error;
}

const char *source_head(struct log_source *source)
{
    while (source->end - source->at < HEAD_BYTES && source_fill(source))
        continue;
    return source->at;
}

char *source_line(struct log_source *source)
{
    char *end;

    while (!(end = memchr(source->at, '\n', (size_t)(source->end - source->at))))
        if (!source_fill(source))
            break;
    if (source->error || (!end && source->at == source->end))
        return NULL;

    char *line = source->at;

    source->at = end ? end + 1 : source->end;
    if (end)
        *end = '\0';
    source->line++;
    return line;
}
