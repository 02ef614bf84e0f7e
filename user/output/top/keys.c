/* Setting `top` up, and what its keys do. */
#include <curses.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "output/explanation.h"
#include "output/top/view.h"

#define ESCAPE 27
#define DELETE 127

struct top *top_new(const char *origin)
{
    struct top *top = calloc(1, sizeof(*top));

    if (!top)
        return NULL;
    top->origin = origin;
    top->terminal = terminal_of(stdout);
    top->terminal.unicode &= setlocale(LC_CTYPE, "") != NULL;
    top->screen = top->terminal.interactive ? newterm(NULL, stdout, stdin) : NULL;
    if (!top->screen) {
        free(top);
        return NULL;
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(50);
    top->terminal.colour = top->terminal.colour && has_colors() && start_color() == OK;
    if (top->terminal.colour) {
        use_default_colors();
        init_pair(STATE_GROWING, COLOR_RED, -1);
    }
    return top;
}

void top_free(struct top *top)
{
    if (!top)
        return;
    endwin();
    delscreen(top->screen);
    snapshot_unref(top->snapshot);
    free(top->rows);
    free(top->text);
    free(top);
}

/* Lists the rows anew. The selection stays with `chosen`, if that is still there. */
static void refresh_rows(struct top *top, const struct top_row *chosen)
{
    struct top_row wanted = chosen ? *chosen : (struct top_row){0};

    free(top->rows);
    top->rows = top_rows(top->snapshot, &top->query, &top->row_count);
    top->selected = 0;
    for (size_t i = 0; chosen && i < top->row_count; i++)
        if (top->query.in_job ? top->rows[i].pid == wanted.pid
                              : same_job(&top->rows[i].key, &wanted.key))
            top->selected = i;
}

void top_show(struct top *top, struct snapshot *snapshot)
{
    snapshot_unref(top->snapshot);
    top->snapshot = snapshot_ref(snapshot);
    refresh_rows(top, top->moved ? selected_row(top) : NULL);
    top_draw(top);
}

void top_say(struct top *top, const char *message)
{
    text_copy(top->message, sizeof(top->message), message);
    top_draw(top);
}

void top_show_explanation(struct top *top, const struct explanation *explanation)
{
    size_t size;

    free(top->text);
    top->text = NULL;

    FILE *out = open_memstream(&top->text, &size);

    if (out) {
        explanation_print(out, explanation);
        fclose(out);
    }
    top->first_line = 0;
    top_say(top, "");
}

void top_resize(struct top *top)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resizeterm(size.ws_row, size.ws_col);
    clearok(stdscr, true);
    top_draw(top);
}

static void edit_filter(struct top *top, int key)
{
    char *filter = top->query.filter;

    if (key == ESCAPE)
        filter[0] = '\0';
    else if ((key == KEY_BACKSPACE || key == DELETE || key == '\b') && filter[0])
        filter[strlen(filter) - 1] = '\0';
    else if (key >= ' ' && key < 256 && key != DELETE)
        text_append(filter, sizeof(top->query.filter), "%c", key);
    top->editing = key != ESCAPE && key != '\n' && key != KEY_ENTER;
    refresh_rows(top, NULL);
}

static void scroll_by(struct top *top, long lines)
{
    size_t *position = top->text ? &top->first_line : &top->selected;
    long count = top->text ? 0 : (long)top->row_count;

    for (const char *at = top->text; at && (at = strchr(at, '\n')); at++)
        count++;
    *position = (size_t)MAX(MIN((long)*position + lines, count - 1), 0);
    top->moved = true;
}

static void go_back(struct top *top)
{
    if (top->text) {
        free(top->text);
        top->text = NULL;
        return;
    }
    if (!top->query.in_job)
        top->query.filter[0] = '\0';
    top->query.in_job = false;
    refresh_rows(top, &(struct top_row){.key = top->query.job});
}

static void handle(struct top *top, int key, struct top_wish *wish)
{
    const struct top_row *row = top->text ? NULL : selected_row(top);

    top->message[0] = '\0';
    if (key == 'q') {
        wish->quit = true;
    } else if (key == KEY_UP || key == 'k' || key == KEY_PPAGE) {
        scroll_by(top, key == KEY_PPAGE ? -LINES / 2 : -1);
    } else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE) {
        scroll_by(top, key == KEY_NPAGE ? LINES / 2 : 1);
    } else if (key == ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE) {
        go_back(top);
    } else if (key == 's') {
        top->query.sort = (top->query.sort + 1) % SORT_KEYS;
        refresh_rows(top, NULL);
    } else if (key == '/') {
        top->editing = !top->query.in_job && !top->text;
    } else if (key == 'e' && row) {
        wish->explain = row->pid;
    } else if ((key == '\n' || key == KEY_ENTER || key == KEY_RIGHT) && row && row->job) {
        top->query.job = row->key;
        top->query.in_job = top->moved = true;
        refresh_rows(top, NULL);
    }
}

struct top_wish top_read_keys(struct top *top)
{
    struct top_wish wish = {0};

    for (int key; top->snapshot && (key = getch()) != ERR;) {
        if (top->editing)
            edit_filter(top, key);
        else if (key != KEY_RESIZE)
            handle(top, key, &wish);
    }
    top_draw(top);
    return wish;
}
