/* A file as UTF-8 text with LF line ends, whether it was gzipped, UTF-16 or from Windows. */
#pragma once

#include <iconv.h>
#include <stdbool.h>
#include <stddef.h>
#include <zlib.h>

#define SOURCE_MAX_BYTES  (2LL << 30) /* Of the file, and of its text once it is unpacked */
#define SOURCE_LINE_BYTES (1 << 20)   /* The longest line */

struct log_source {
    char *at, *end; /* The text that is read but not yet taken. A NUL follows it */
    size_t line;    /* How many lines have been taken */
    bool ended;     /* Nothing follows `end` */
    bool cut_short; /* The last line that was taken had no line end */
    /* Once set, the text ends: -EFBIG, -EILSEQ (binary), -EMSGSIZE, -EBADMSG (gzip) or read's */
    int error;

    gzFile file;
    iconv_t from_utf16;
    char *buffer;
    size_t bytes_read;
    size_t undecoded; /* Half a character, at the start of `raw` */
    bool after_return;
    char raw[1 << 16];
};

/*
 * Reads the first few MiB, by which the format is told. Leaves `fd` open. Sets `error`, to -EFBIG
 * at once for a file that is too large. The source is closed whatever the result.
 */
void source_open(struct log_source *source, int fd);
void source_close(struct log_source *source);

/* Moves the untaken text to the front and reads more after it. False if there is no more. */
bool source_fill(struct log_source *source);

/* Takes a line, which the caller may change until the next call. NULL at the end. */
char *source_line(struct log_source *source);
