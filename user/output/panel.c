#include "output/panel.h"

#include <string.h>
#include <sys/ioctl.h>

#define SAVE_CURSOR    "\0337"
#define RESTORE_CURSOR "\0338"
#define MIN_FREE_ROWS  3

void panel_close(struct panel *panel, FILE *out)
{
    if (panel->height)
        fputs(SAVE_CURSOR "\033[r" RESTORE_CURSOR "\033[J", out);
    *panel = (struct panel){0};
}

/* Scrolls to make room below the cursor, and then keeps scrolling above that room. */
static void open_panel(struct panel *panel, FILE *out, int rows, int height)
{
    panel_close(panel, out);
    for (int i = 0; i < height; i++)
        fputs("\033D", out);
    fprintf(out, "\033[%dA" SAVE_CURSOR "\033[1;%dr" RESTORE_CURSOR, height, rows - height);
    *panel = (struct panel){rows, height};
}

bool panel_draw(struct panel *panel, FILE *out, const char *text)
{
    struct winsize size = {0};
    int height = 0;

    for (const char *at = text; (at = strchr(at, '\n')); at++)
        height++;
    ioctl(fileno(out), TIOCGWINSZ, &size);
    if (size.ws_row < height + MIN_FREE_ROWS) {
        panel_close(panel, out);
        return false;
    }
    if (size.ws_row != panel->rows || height != panel->height)
        open_panel(panel, out, size.ws_row, height);

    fputs(SAVE_CURSOR "\033[?7l", out); /* A line that is too long is cut, not wrapped */
    for (int row = panel->rows - height + 1; row <= panel->rows; row++) {
        int length = (int)strcspn(text, "\n");

        fprintf(out, "\033[%d;1H\033[2K%.*s", row, length, text);
        text += length + 1;
    }
    fputs("\033[?7h" RESTORE_CURSOR, out);
    return true;
}
