/* A file as UTF-8 text with LF line ends, whether it was gzipped, UTF-16 or from Windows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <zlib.h>

#define SOURCE_BUFFER_BYTES (1 << 20) /* The longest line */

enum encoding { ENCODING_UNKNOWN, ENCODING_BYTES, ENCODING_UTF16_LE, ENCODING_UTF16_BE };

struct log_source {
    char *at, *end; /* The text that is read but not yet taken. A NUL follows it */
    size_t line;    /* How many lines have been taken */
    /* Once set, the text ends: -EFBIG, -EILSEQ (binary), -EMSGSIZE, -EBADMSG (gzip) or read's */
    int error;

    gzFile file;
    char *buffer;
    unsigned char *raw;
    long long bytes_left;
    enum encoding encoding;
    unsigned surrogate;
    bool after_return;
    bool ended;
};

/* Leaves `fd` open. Returns 0 or a negative errno, -EFBIG at once for a file that is too large. */
int source_open(struct log_source *source, int fd, long long max_bytes);
void source_close(struct log_source *source);

/* Moves the untaken text to the front and reads more after it. False if there is no more. */
bool source_fill(struct log_source *source);

/* The start of the text, some 256 KiB of it, without taking any. */
const char *source_head(struct log_source *source);

/* Takes a line, which the caller may change until the next call. NULL at the end. */
char *source_line(struct log_source *source);
