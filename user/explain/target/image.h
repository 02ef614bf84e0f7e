/* An executable or library that a target has mapped, for looking up its symbols. */
#pragma once

#include "explain/target/parser.h"

struct image {
    const struct target *target;
    int fd;
    uint64_t bias; /* Added to a symbol's value, it gives the address in the target */
};

/* `first` is the lowest of its regions. Fails unless it is ELF for this machine. */
int image_open(struct image *image, const struct target *target, const struct region *first);
void image_close(struct image *image);

/* The value of a function or variable that it defines, or 0. */
uint64_t image_symbol(const struct image *image, const char *name);

/* The same for a variable of this size, which spares reading the names of all other symbols. */
uint64_t image_variable(const struct image *image, const char *name, uint64_t bytes);

/* The value at which its last segment ends. */
uint64_t image_end(const struct image *image);

/* Where in the file the code at that value is, or 0. */
uint64_t image_code_offset(const struct image *image, uint64_t value);

bool image_has_section(const struct image *image, const char *name);
