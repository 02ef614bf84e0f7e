#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

__attribute__((format(printf, 2, 0))) static void write_line(const char *prefix, const char *format,
                                                             va_list args)
{
    char raw[1024];
    char safe[2048];
    int saved_errno = errno;

    vsnprintf(raw, sizeof(raw), format, args);
    fprintf(stderr, "memcreep: %s%s\n", prefix, text_escape(safe, sizeof(safe), raw));
    errno = saved_errno;
}

#define DEFINE_LOG(name, prefix)                                                                   \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        write_line(prefix, format, args);                                                          \
        va_end(args);                                                                              \
    }

DEFINE_LOG(log_error, "error: ")
DEFINE_LOG(log_warning, "warning: ")
DEFINE_LOG(log_info, "")
