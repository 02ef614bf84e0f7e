/* Breaks the calling thread out of any interruptible wait in the kernel, every millisecond. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* Zeroed is off, and stays so if it cannot be opened. */
struct interrupter {
    timer_t timer;
    bool is_open;
};

void interrupter_open(struct interrupter *interrupter);
void interrupter_set(struct interrupter *interrupter, bool is_on);
void interrupter_close(struct interrupter *interrupter);
