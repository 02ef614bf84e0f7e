#include "import/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"

#define HEAD_BYTES (4 * MIB)

void source_open(struct log_source *source, int fd)
{
    struct stat status;

    *source = (struct log_source){0};
    /* Two bytes of UTF-16 become up to three. */
    source->at = source->end = source->buffer = calloc(1, HEAD_BYTES + 2 * sizeof(source->raw));
    if (!source->buffer || fstat(fd, &status))
        source->error = -errno;
    else if (S_ISREG(status.st_mode) && status.st_size > SOURCE_MAX_BYTES)
        source->error = -EFBIG;
    else if (!(source->file = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r")))
        source->error = -ENOMEM;
    while (source->end - source->at < HEAD_BYTES && source_fill(source))
        continue;
}

void source_close(struct log_source *source)
{
    if (source->from_utf16)
        iconv_close(source->from_utf16);
    gzclose(source->file);
    free(source->buffer);
}

static void choose_encoding(struct log_source *source, size_t size)
{
    const unsigned char *raw = (unsigned char *)source->raw;
    bool little = (raw[0] == 0xff && raw[1] == 0xfe) || (raw[0] && !raw[1] && raw[2] && !raw[3]);
    bool big = (raw[0] == 0xfe && raw[1] == 0xff) || (!raw[0] && raw[1] && !raw[2] && raw[3]);
    size_t controls = 0;

    if (size >= 4 && (little || big)) {
        iconv_t converter = iconv_open("UTF-8", little ? "UTF-16LE" : "UTF-16BE");

        source->error = converter == (iconv_t)-1 ? -errno : 0;
        source->from_utf16 = source->error ? NULL : converter;
        return;
    }
    for (size_t i = 0; i < MIN(size, 1024); i++)
        controls += raw[i] < '\b' || (raw[i] > '\r' && raw[i] < '\032');
    source->error = controls > 1 + MIN(size, 1024) / 50 ? -EILSEQ : 0;
}

static void decode(struct log_source *source, size_t size)
{
    char *raw = source->raw, *text = source->end;
    size_t room = 2 * sizeof(source->raw) - 1;

    if (!source->from_utf16) {
        source->end = mempcpy(text, raw, size);
    } else {
        if (iconv(source->from_utf16, &raw, &size, &source->end, &room) && errno == EILSEQ)
            source->error = -EILSEQ;
        memmove(source->raw, raw, source->undecoded = size);
    }
    *source->end = '\0';
    if (!source->after_return && strchrnul(text, '\r') == source->end)
        return;
    /* A NUL, as a crash leaves in a log, becomes a mark that spoils its row and no other. */
    for (raw = text; raw < source->end; raw++) {
        bool is_return = *raw == '\r';

        if (*raw != '\n' || !source->after_return)
            *text++ = (char)(is_return ? '\n' : *raw ?: '?');
        source->after_return = is_return;
    }
    *(source->end = text) = '\0';
}

bool source_fill(struct log_source *source)
{
    size_t kept = (size_t)(source->end - source->at);
    int status;

    if (source->ended || source->error)
        return false;
    if (source->at != source->buffer)
        source->at = memmove(source->buffer, source->at, kept + 1);
    source->end = source->at + kept;

    size_t wanted = sizeof(source->raw) - source->undecoded;
    size_t size = gzfread(source->raw + source->undecoded, 1, wanted, source->file);

    gzerror(source->file, &status);
    source->ended = size < wanted;
    if (status != Z_OK)
        source->error = status == Z_ERRNO && errno ? -errno : -EBADMSG;
    else if (source->bytes_read == 0)
        choose_encoding(source, size);
    source->bytes_read += size;
    if (source->bytes_read > SOURCE_MAX_BYTES)
        source->error = -EFBIG;
    if (!source->error)
        decode(source, source->undecoded + size);
    return !source->error && size > 0;
}

char *source_line(struct log_source *source)
{
    char *end = strchrnul(source->at, '\n');

    while (!*end && end - source->at < SOURCE_LINE_BYTES && !source->ended && !source->error) {
        source_fill(source);
        end = strchrnul(source->at, '\n');
    }
    if (end - source->at >= SOURCE_LINE_BYTES)
        source->error = -EMSGSIZE;
    if (source->error || source->at == source->end)
        return NULL;

    char *line = source->at;

    source->cut_short = !*end;
    source->at = end + !source->cut_short;
    *end = '\0';
    source->line++;
    return line;
}
