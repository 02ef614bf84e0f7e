#include "explain/native/server.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "explain/native/confine.h"
#include "explain/native/elf_file.h"
#include "explain/native/modules.h"
#include "explain/native/symbols.h"
#include "explain/native/unwind.h"

#define MAX_SPACES 4096

/* One program's addresses. It lasts as long as we do. */
struct space {
    Dwfl *dwfl;
    struct unwinder unwinder;
};

struct server {
    struct libraries libraries;
    struct space *spaces[MAX_SPACES];
    struct parser_message request;
};

static struct space *space_numbered(struct server *server, uint32_t number)
{
    struct space **space = &server->spaces[number % MAX_SPACES];

    if (!*space && (!(*space = calloc(1, sizeof(**space))) || !((*space)->dwfl = modules_new())))
        _exit(1);
    return *space;
}

static void send_frame(void *context, const struct frame *frame)
{
    struct parser_frame body = {"", "", ""};

    (void)context;
    text_copy(body.function, sizeof(body.function), frame->function ?: "");
    text_copy(body.file, sizeof(body.file), frame->file ?: "");
    text_copy(body.module, sizeof(body.module), frame->module ?: "");
    parser_send(
        STDIN_FILENO,
        (struct parser_header){PARSER_FRAME, .value = (uint64_t)frame->line, .size = sizeof(body)},
        &body, -1);
}

static void answer(struct server *server)
{
    const struct parser_message *request = &server->request;
    struct space *space = space_numbered(server, request->header.space);
    struct parser_header done = {.word = PARSER_DONE};

    switch (request->header.word) {
    case PARSER_ADD_MODULE:
        modules_add(space->dwfl, &server->libraries, request->text, request->header.value,
                    request->header.end);
        return;
    case PARSER_UNWIND:
        unwind(&space->unwinder, space->dwfl, &request->stack);
        done.size = space->unwinder.depth * sizeof(*space->unwinder.pcs);
        break;
    case PARSER_DESCRIBE:
        symbols_describe(space->dwfl, request->header.value, send_frame, NULL);
        break;
    default:
        done.value = elf_file_answer(request);
        close(request->fd);
    }
    parser_send(STDIN_FILENO, done, space->unwinder.pcs, -1);
}

void parser_serve(void)
{
    static struct server server;
    int err = confine_self();

    if (err)
        log_error("cannot confine the parser of ELF files, so none is read: %s", strerror(-err));
    elf_version(EV_CURRENT);
    while (!err && parser_receive(STDIN_FILENO, &server.request))
        answer(&server);
    _exit(err != 0);
}
