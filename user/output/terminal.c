#include "output/terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

const char *const terminal_blocks[8] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

static bool locale_is_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const char *value = getenv(names[i]);

        if (value && *value)
            return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
    }
    return false;
}

struct terminal terminal_of(FILE *out)
{
    const char *term = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    struct terminal terminal = {.unicode = locale_is_utf8(), .columns = 80};
    struct winsize size;

    terminal.interactive = isatty(fileno(out)) && term && strcmp(term, "dumb") != 0;
    terminal.colour = terminal.interactive && !(no_colour && *no_colour);
    if (terminal.interactive && ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col)
        terminal.columns = size.ws_col;
    return terminal;
}

const char *terminal_state_colour(const struct terminal *terminal, enum state state)
{
    static const char *const codes[] = {"\033[2m", "\033[32m", "\033[1;31m"};

    return terminal->colour ? codes[state] : "";
}

const char *terminal_verdict_colour(const struct terminal *terminal, const struct verdict *verdict)
{
    return terminal_state_colour(terminal,
                                 verdict_is_alarm(verdict) ? STATE_GROWING : verdict->trend.state);
}

const char *terminal_reset(const struct terminal *terminal)
{
    return terminal->colour ? "\033[0m" : "";
}

char *terminal_sparkline(const struct terminal *terminal, char *out, size_t size, size_t columns,
                         const double *values, size_t count, double min_range)
{
    static const char *const plain[] = {"_", ".", ",", "-", "~", "=", "*", "#"};
    size_t drawn = MIN(columns, count);
    double low = INFINITY;
    double high = -INFINITY;

    for (size_t i = 0; i < count; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    out[0] = '\0';
    for (size_t cell = 0; cell < columns; cell++) {
        double value = cell < drawn ? values[(cell + 1) * count / drawn - 1] : NAN;
        double height = (value - low) / fmax(high - low, fmax(min_range, 1));
        const char *const *marks = terminal->unicode ? terminal_blocks : plain;

        text_append(out, size, "%s", isfinite(height) ? marks[(size_t)(height * 7.999)] : " ");
    }
    return out;
}
