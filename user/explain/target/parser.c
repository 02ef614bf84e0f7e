#include "explain/target/parser.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"

#define MAX_PARSERS      64
#define MAX_MODULES      4096
#define MAX_REPLIES      1024 /* To one request */
#define PATIENCE_SECONDS 60

struct parser {
    uid_t uid;
    uint64_t capabilities;
    struct child child;
    struct parser_message reply;
};

void parsers_stop(struct parsers *parsers)
{
    ARRAY_EACH(parser, &parsers->list) {
        child_end(&(*parser)->child);
        free(*parser);
    }
    free(parsers->list.items);
    *parsers = (struct parsers){0};
}

static struct parser *start(struct parsers *parsers, const struct rights *rights)
{
    const struct timeval patience = {PATIENCE_SECONDS, 0};
    struct parser *parser = calloc(1, sizeof(*parser));

    if (!parser || !ARRAY_ADD(&parsers->list, MAX_PARSERS, parser)) {
        free(parser);
        return NULL;
    }
    parser->uid = rights->uid;
    parser->capabilities = rights->capabilities;
    child_start(&parser->child, (const char *const[]){"parser-helper", NULL});
    setsockopt(parser->child.socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(parser->child.socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    return parser;
}

static struct parser *parser_for(const struct target *target)
{
    ARRAY_EACH(parser, &target->parsers->list)
        if ((*parser)->uid == target->rights.uid &&
            (*parser)->capabilities == target->rights.capabilities)
            return *parser;
    return start(target->parsers, &target->rights);
}

static bool hand_over(const struct parser *parser, const struct target *target)
{
    const struct parser_message *wish = &parser->reply;
    const struct region *region = regions_find(&target->regions, wish->header.value);
    int fd = -1;

    if (wish->header.word == PARSER_OPEN_PATH && wish->header.size < sizeof(wish->text))
        fd = target_open_file(target, wish->text);
    else if (wish->header.word == PARSER_OPEN_MAPPED && region)
        fd = target_open_mapped(target, region);

    bool sent = parser_send(parser->child.socket, (struct parser_header){.word = PARSER_DONE}, NULL,
                            MAX(fd, -1));

    if (fd >= 0)
        close(fd);
    return sent;
}

static char *text_or_null(char *text, size_t size)
{
    text[size - 1] = '\0';
    return *text ? text : NULL;
}

static struct frame frame_of(struct parser_message *reply)
{
    struct parser_frame *body = &reply->frame;

    return (struct frame){.function = text_or_null(body->function, sizeof(body->function)),
                          .file = text_or_null(body->file, sizeof(body->file)),
                          .line = (int)(reply->header.value & INT_MAX),
                          .module = text_or_null(body->module, sizeof(body->module))};
}

/* After a request has been sent, or not. Returns the last reply, or NULL if the parser failed. */
static const struct parser_message *converse(struct parser *parser, const struct target *target,
                                             bool is_sent,
                                             void (*emit)(void *context, const struct frame *),
                                             void *context)
{
    for (int i = 0;
         is_sent && i < MAX_REPLIES && parser_receive(parser->child.socket, &parser->reply); i++) {
        if (parser->reply.fd >= 0)
            close(parser->reply.fd);
        if (parser->reply.header.word == PARSER_DONE)
            return &parser->reply;
        if (parser->reply.header.word == PARSER_FRAME && emit) {
            struct frame frame = frame_of(&parser->reply);

            emit(context, &frame);
        } else {
            is_sent = hand_over(parser, target);
        }
    }
    target->parsers->any_failed = true;
    if (parser)
        child_end(&parser->child);
    return NULL;
}

uint64_t parser_ask_of_file(const struct target *target, int fd, struct parser_header question,
                            const char *text)
{
    struct parser *parser = parser_for(target);
    const struct parser_message *reply =
        converse(parser, target,
                 parser && parser_send_text(parser->child.socket, question, text, fd), NULL, NULL);

    return reply ? reply->header.value : 0;
}

struct address_space parser_new_space(const struct target *target)
{
    return (struct address_space){target, target->parsers->space_count++, false};
}

static void tell_modules(const struct parser *parser, const struct address_space *space)
{
    const struct regions *regions = &space->target->regions;
    uint64_t covered = 0;
    size_t count = 0;

    ARRAY_EACH(region, &regions->list) {
        uint64_t end = region->start < covered ? 0 : regions_module_end(regions, region);
        struct parser_header header = {PARSER_ADD_MODULE, space->number, region->start, end, 0};

        covered = MAX(covered, end);
        if (end && (count++ == MAX_MODULES ||
                    !parser_send_text(parser->child.socket, header, region->path, -1)))
            return;
    }
}

static const struct parser_message *ask_of_space(struct address_space *space,
                                                 struct parser_header question, const void *body,
                                                 void (*emit)(void *context, const struct frame *),
                                                 void *context)
{
    struct parser *parser = parser_for(space->target);

    if (parser && !space->is_current)
        tell_modules(parser, space);
    space->is_current = true;
    question.space = space->number;
    return converse(parser, space->target,
                    parser && parser_send(parser->child.socket, question, body, -1), emit, context);
}

size_t parser_unwind(struct address_space *space, const struct explain_native_stack *stack,
                     uint64_t pcs[UNWIND_MAX_DEPTH])
{
    size_t size =
        offsetof(struct explain_native_stack, memory) + MIN(stack->size, sizeof(stack->memory));
    const struct parser_message *reply =
        ask_of_space(space, (struct parser_header){PARSER_UNWIND, .size = size}, stack, NULL, NULL);
    size_t depth = reply ? MIN(reply->header.size / sizeof(*pcs), UNWIND_MAX_DEPTH) : 0;

    for (size_t i = 1; i < depth; i++)
        pcs[i] = reply->pcs[i];
    pcs[0] = stack->header.trace.pc;
    return MAX(depth, 1);
}

void parser_describe(struct address_space *space, uint64_t pc,
                     void (*emit)(void *context, const struct frame *), void *context)
{
    ask_of_space(space, (struct parser_header){PARSER_DESCRIBE, .value = pc}, NULL, emit, context);
}
