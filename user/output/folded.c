#include "output/folded.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"

static void write_frame(FILE *out, const struct frame *frame)
{
    const char *path = frame->file ? frame->file : frame->module;
    char raw[1024], safe[4096];

    text_copy(raw, sizeof(raw), frame->function ? frame->function : "[unknown]");
    if (path && frame->line)
        text_append(raw, sizeof(raw), " (%s:%d)", path, frame->line);
    else if (path)
        text_append(raw, sizeof(raw), " (%s)", path);
    for (char *separator = raw; (separator = strchr(separator, ';'));)
        *separator = ':';
    fprintf(out, ";%s", text_escape(safe, sizeof(safe), raw));
}

int folded_write(FILE *out, const struct explanation *explanation)
{
    ARRAY_EACH(site, &explanation->sites) {
        ARRAY_EACH(stack, &site->stacks) {
            fprintf(out, "pid %d", site->pid);
            for (size_t depth = stack->depth; depth > 0; depth--)
                write_frame(out, &stack->frames[depth - 1]);
            fprintf(out, " %.0f\n", MAX(stack->bytes_per_second * explanation->seconds, 0));
        }
    }
    return file_flush(out);
}
