/* `doctor`'s checks. They try each source as the monitor would, on this process alone. */
#pragma once

#include <stddef.h>

enum check_result {
    CHECK_OK,
    CHECK_ABSENT, /* This machine has no such thing, and needs none */
    CHECK_LIMITED,
    CHECK_FAILED,
};

struct check {
    const char *name;
    enum check_result result;
    char detail[192];
    const char *advice; /* What is lost and how to mend it, or NULL */
};

struct checkup {
    struct check checks[12];
    size_t count;
};

void checkup_run(struct checkup *checkup);
