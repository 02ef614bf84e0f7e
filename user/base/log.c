#include "base/log.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"

#define DEFINE_LOG(name, prefix)                                                                   \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        char raw[1024], safe[2048];                                                                \
        int saved_errno = errno;                                                                   \
        TEXT_FORMAT_ARGUMENTS(raw, sizeof(raw), format);                                           \
        fprintf(stderr, "memcreep: " prefix "%s\n", text_escape(safe, sizeof(safe), raw));         \
        errno = saved_errno;                                                                       \
    }

DEFINE_LOG(log_error, "error: ")
DEFINE_LOG(log_warning, "warning: ")
DEFINE_LOG(log_info, "")
