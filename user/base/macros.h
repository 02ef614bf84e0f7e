/* The few macros that every folder uses. */
#pragma once

#include <sys/param.h> /* MIN, MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(n)    __attribute__((format(printf, n, (n) + 1)))

#define KIB 1024LL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
