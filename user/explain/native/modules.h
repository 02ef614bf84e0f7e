/*
 * Tells libdw of a target's executable and libraries. Every file, debug information too, is opened
 * through the target, and nothing is fetched from a network.
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/array.h"
#include "explain/target/target.h"

struct symbol {
    uint64_t start, end;
    const char *name;
};

/* One file, however many processes have it loaded. */
struct library {
    uint64_t key[3]; /* Its device and inode, and the user whose rights it was opened with */
    Elf *elf;
    Dwfl_Module *describer; /* In the first process to ask for names; it answers for them all */
    bool symbols_read;
    ARRAY_OF(struct symbol) symbols; /* By their addresses in that process */
    struct library *next;
};

/* Starts zeroed. Once one Dwfl that uses it is freed, none of the others may be asked for names. */
struct libraries {
    struct library *first;
};

struct module {
    const struct target *target;
    struct libraries *libraries;
    struct library *library; /* Once its file has been opened */
    Dwarf *shared;           /* The file that dwz moved common entries to, if it has been found */
    int shared_fd;
};

Dwfl *modules_new(void);
void modules_free(Dwfl *dwfl);
void libraries_release(struct libraries *libraries);

/* Adds those in the target's regions that are new. */
void modules_report(Dwfl *dwfl, const struct target *target, struct libraries *libraries);

/* With its describer set. NULL if the file cannot be read. */
struct library *module_library(Dwfl_Module *module);

/* NULL if there is none that is safe to read. */
Dwarf *module_dwarf(Dwfl_Module *module, Dwarf_Addr *bias);
