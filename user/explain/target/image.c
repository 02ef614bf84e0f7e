#include "explain/target/image.h"

#include <errno.h>
#include <unistd.h>

static uint64_t ask(const struct image *image, enum parser_word word, const char *text,
                    uint64_t value)
{
    return parser_ask_of_file(image->target, image->fd,
                              (struct parser_header){word, .value = value}, text);
}

int image_open(struct image *image, const struct target *target, const struct region *first)
{
    *image = (struct image){target, target_open_mapped(target, first), 0};
    if (image->fd < 0)
        return image->fd;
    if (!ask(image, PARSER_IS_OURS, "", 0)) {
        image_close(image);
        return -ENOEXEC;
    }
    image->bias = first->start - ask(image, PARSER_START, "", 0);
    return 0;
}

void image_close(struct image *image)
{
    if (image->fd >= 0)
        close(image->fd);
    *image = (struct image){.fd = -1};
}

uint64_t image_variable(const struct image *image, const char *name, uint64_t bytes)
{
    return ask(image, PARSER_SYMBOL, name, bytes);
}

uint64_t image_symbol(const struct image *image, const char *name)
{
    return image_variable(image, name, 0);
}

uint64_t image_end(const struct image *image)
{
    return ask(image, PARSER_END, "", 0);
}

uint64_t image_code_offset(const struct image *image, uint64_t value)
{
    return ask(image, PARSER_CODE_OFFSET, "", value);
}

bool image_has_section(const struct image *image, const char *name)
{
    return ask(image, PARSER_HAS_SECTION, name, 0);
}
