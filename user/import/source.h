/* A file as UTF-8 text with LF line ends, whether it was gzipped, UTF-16 or from Windows. */
#pragma once

#include <iconv.h>
#include <zlib.h>

#include "base/text.h"

#define SOURCE_HEAD_BYTES (4 * MIB) /* By which the format is told */
#define SOURCE_LINE_BYTES MIB       /* The longest line */

struct log_source {
    char *at, *end;   /* The text that is read but not yet taken. A NUL follows it */
    size_t line;      /* How many lines have been taken */
    bool ended;       /* Nothing follows `end` */
    bool cut_short;   /* The last line that was taken had no line end */
    char error[1024]; /* Why the file cannot be read; once there is a reason, the text ends */

    gzFile file;
    iconv_t from_utf16;
    size_t bytes_read;
    size_t undecoded; /* Half a character, at the start of `raw` */
    bool after_return;
    char raw[64 * KIB];
    char buffer[SOURCE_HEAD_BYTES + 128 * KIB]; /* Two bytes of UTF-16 become up to three */
};

/* The source starts as all zeros, and is closed whatever the result. `fd` is left open. */
void source_open(struct log_source *source, int fd);
void source_close(struct log_source *source);

/* Sets `error`, unless it is set. Returns false. */
bool source_fail(struct log_source *source, const char *format, ...) PRINTF_LIKE(2);

/* The untaken text: all of it, or SOURCE_LINE_BYTES at least. NULL at the end. */
char *source_ahead(struct log_source *source);
void source_take(struct log_source *source, size_t length);

/* Takes a line, which the caller may change until the next call. NULL at the end. */
char *source_line(struct log_source *source);
