/* cmocka, with the headers that it needs first and the macros that it lacks. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Within that share of what is expected. NAN is near to nothing. */
#define assert_near(value, expected, share)                                                        \
    do {                                                                                           \
        double value_ = (value), expected_ = (expected);                                           \
        if (!(fabs(value_ - expected_) <= fabs(expected_ * (share))))                              \
            fail_msg("%s is %g, not %g", #value, value_, expected_);                               \
    } while (0)
