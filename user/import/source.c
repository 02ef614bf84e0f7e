#include "import/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_BYTES (2 * GIB) /* Of the file, and of its text once it is unpacked */
#define TOO_LARGE "larger than 2.0 GiB, the most that is read; cut it or thin it"
#define NOT_TEXT  "not a text file; save a spreadsheet as CSV, and unpack an archive"

void source_open(struct log_source *source, int fd)
{
    struct stat status;

    source->at = source->end = source->buffer;
    if (fstat(fd, &status) || !(source->file = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r")))
        source_fail(source, "%s", strerror(errno));
    else if (S_ISREG(status.st_mode) && status.st_size > MAX_BYTES)
        source_fail(source, TOO_LARGE);
    source_ahead(source);
    source->at += text_bom_length(source->at);
}

void source_close(struct log_source *source)
{
    if (source->from_utf16)
        iconv_close(source->from_utf16);
    gzclose(source->file);
}

bool source_fail(struct log_source *source, const char *format, ...)
{
    if (!*source->error)
        TEXT_FORMAT_ARGUMENTS(source->error, sizeof(source->error), format);
    return false;
}

static void choose_encoding(struct log_source *source, size_t size)
{
    const unsigned char *raw = (unsigned char *)source->raw;
    bool little = (raw[0] == 0xff && raw[1] == 0xfe) || (raw[0] && !raw[1] && raw[2] && !raw[3]);
    bool big = (raw[0] == 0xfe && raw[1] == 0xff) || (!raw[0] && raw[1] && !raw[2] && raw[3]);
    iconv_t converter;
    size_t controls = 0;

    for (size_t i = 0; i < size; i++)
        controls += raw[i] < '\b' || (raw[i] > '\r' && raw[i] < '\032');
    if (size < 4 || !(little || big)) {
        if (controls > 1 + size / 50)
            source_fail(source, NOT_TEXT);
    } else if ((converter = iconv_open("UTF-8", little ? "UTF-16LE" : "UTF-16BE")) == (iconv_t)-1) {
        source_fail(source, "%s", strerror(errno));
    } else {
        source->from_utf16 = converter;
    }
}

static void decode(struct log_source *source, size_t size)
{
    char *raw = source->raw, *text = source->end;
    size_t room = 2 * sizeof(source->raw) - 1;

    if (!source->from_utf16) {
        source->end = mempcpy(text, raw, size);
    } else {
        if (iconv(source->from_utf16, &raw, &size, &source->end, &room) && errno == EILSEQ)
            source_fail(source, NOT_TEXT);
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

static void read_block(struct log_source *source)
{
    size_t wanted = sizeof(source->raw) - source->undecoded;
    size_t size = gzfread(source->raw + source->undecoded, 1, wanted, source->file);
    int status;

    gzerror(source->file, &status);
    source->ended = size < wanted;
    if (status != Z_OK)
        source_fail(source, "%s",
                    status == Z_ERRNO ? strerror(errno) : "its gzip data is damaged or cut short");
    if (source->bytes_read == 0)
        choose_encoding(source, MIN(size, 1024));
    if ((source->bytes_read += size) > MAX_BYTES)
        source_fail(source, TOO_LARGE);
    decode(source, source->undecoded + size);
}

char *source_ahead(struct log_source *source)
{
    size_t kept = (size_t)(source->end - source->at);

    if (kept < SOURCE_LINE_BYTES && !source->ended) {
        source->at = memmove(source->buffer, source->at, kept + 1);
        source->end = source->at + kept;
        while (source->end - source->at < SOURCE_HEAD_BYTES && !source->ended && !*source->error)
            read_block(source);
    }
    return *source->at && !*source->error ? source->at : NULL;
}

void source_take(struct log_source *source, size_t length)
{
    while (length--)
        source->line += *source->at++ == '\n';
}

char *source_line(struct log_source *source)
{
    char *line = source_ahead(source), *end = strchrnul(source->at, '\n');

    if (end - source->at >= SOURCE_LINE_BYTES)
        source_fail(source, "line %zu is longer than 1.0 MiB", source->line + 1);
    if (!line || *source->error)
        return NULL;
    source->cut_short = !*end;
    source->at = end + !source->cut_short;
    *end = '\0';
    source->line++;
    return line;
}
