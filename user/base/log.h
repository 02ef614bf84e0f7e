/*
 * One-line messages on standard error, from any thread. Each line is made safe for a terminal, so
 * names and paths from other processes can be passed as they are.
 */
#pragma once

#include "base/macros.h"

void log_error(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_info(const char *format, ...) PRINTF_LIKE(1);
