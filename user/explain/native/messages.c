#include "explain/native/messages.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/macros.h"

#define MAX_BODY_BYTES (sizeof(struct parser_message) - offsetof(struct parser_message, text))

bool parser_send(int socket, struct parser_header header, const void *body, int fd)
{
    return child_send_waiting(socket, &header, sizeof(header), fd) &&
           (!header.size || child_send_waiting(socket, body, header.size, -1));
}

bool parser_send_text(int socket, struct parser_header header, const char *text, int fd)
{
    header.size = strnlen(text, PATH_MAX - 1);
    return parser_send(socket, header, text, fd);
}

bool parser_receive(int socket, struct parser_message *message)
{
    struct parser_header *header = &message->header;
    char *body = (char *)message + offsetof(struct parser_message, text);

    if (child_receive(socket, header, sizeof(*header), &message->fd) &&
        header->size <= MAX_BODY_BYTES &&
        (!header->size || recv(socket, body, header->size, MSG_WAITALL) == (ssize_t)header->size)) {
        if (header->size < MAX_BODY_BYTES)
            body[header->size] = '\0';
        return true;
    }
    if (message->fd >= 0)
        close(message->fd);
    return false;
}
