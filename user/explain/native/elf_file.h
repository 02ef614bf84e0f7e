/* Answers the questions about one ELF file. */
#pragma once

#include "explain/native/messages.h"

uint64_t elf_file_answer(const struct parser_message *question);
