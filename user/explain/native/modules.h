/*
 * Tells libdw of a target's executable and libraries. Every file, debug information too, is handed
 * over by the privileged process, and nothing is fetched from a network.
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/array.h"

struct symbol {
    uint64_t start, end;
    const char *name;
};

/* One file, however many processes have it loaded. */
struct library {
    uint64_t key[2]; /* Its device and inode */
    Elf *elf;
    Dwfl_Module *describer; /* In the first process to ask for names; it answers for them all */
    bool symbols_read;
    ARRAY_OF(struct symbol) symbols; /* By their addresses in that process */
    struct library *next;
};

/* Starts zeroed. Like each Dwfl, it lasts until the process ends. */
struct libraries {
    struct library *first;
};

struct module {
    struct libraries *libraries;
    struct library *library; /* Once its file has been opened */
    Dwarf *shared;           /* The file that dwz moved common entries to, if it has been found */
};

Dwfl *modules_new(void);

/* Does nothing if it is there already. */
void modules_add(Dwfl *dwfl, struct libraries *libraries, const char *path, uint64_t start,
                 uint64_t end);

/* With its describer set. NULL if the file cannot be read. */
struct library *module_library(Dwfl_Module *module);

/* NULL if there is none that is safe to read. */
Dwarf *module_dwarf(Dwfl_Module *module, Dwarf_Addr *bias);
