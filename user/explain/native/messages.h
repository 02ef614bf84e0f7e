/*
 * What passes between the process that has privileges and the parser of ELF and DWARF, which has
 * none. The former trusts nothing that the latter says.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/explain/records.h"

#define UNWIND_MAX_DEPTH 128

enum parser_word {
    /* About the file whose descriptor comes along. PARSER_DONE answers, with 0 for none. */
    PARSER_IS_OURS,     /* Whether it is ELF for this machine */
    PARSER_START,       /* The value that its first byte is loaded at */
    PARSER_END,         /* The value at which its last segment ends */
    PARSER_SYMBOL,      /* The one named `text`, of `value` bytes unless that is 0 */
    PARSER_CODE_OFFSET, /* Of `value` */
    PARSER_HAS_SECTION, /* Named `text` */

    /* About the address space numbered `space`. */
    PARSER_ADD_MODULE, /* The file `text`, from `value` to `end`. There is no answer */
    PARSER_UNWIND,     /* `stack`. PARSER_DONE answers, with `pcs` */
    PARSER_DESCRIBE,   /* The address `value`. PARSER_FRAME answers, and then PARSER_DONE */

    /* From the parser. It waits for PARSER_DONE after the first two, with any descriptor. */
    PARSER_OPEN_MAPPED, /* The file at the address `value` */
    PARSER_OPEN_PATH,   /* `text` */
    PARSER_FRAME,       /* `frame`, with its line in `value` */
    PARSER_DONE,
};

struct parser_header {
    uint32_t word, space;
    uint64_t value, end;
    uint64_t size; /* Of the body */
};

struct parser_frame {
    char function[256], file[PATH_MAX], module[PATH_MAX]; /* Empty where unknown */
};

struct parser_message {
    struct parser_header header;
    int fd; /* -1 for none; the receiver closes it */
    union {
        char text[PATH_MAX];
        struct explain_native_stack stack;
        uint64_t pcs[UNWIND_MAX_DEPTH]; /* Innermost first, each inside its call instruction */
        struct parser_frame frame;
    };
};

/* `fd` may be -1. These return false once the other side has gone, or has made no sense. */
bool parser_send(int socket, struct parser_header header, const void *body, int fd);
bool parser_send_text(int socket, struct parser_header header, const char *text, int fd);
bool parser_receive(int socket, struct parser_message *message);
