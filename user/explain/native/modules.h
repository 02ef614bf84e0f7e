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

struct module {
    const struct target *target;
    Dwarf *shared; /* The file that dwz moved common entries to, if it has been found */
    int shared_fd;
    bool symbols_read;
    ARRAY_OF(struct symbol) symbols; /* By address */
};

Dwfl *modules_new(void);
void modules_free(Dwfl *dwfl);

/* Adds those in the target's regions that are new. */
void modules_report(Dwfl *dwfl, const struct target *target);

struct module *module_of(Dwfl_Module *module);

/* NULL if there is none that is safe to read. */
Dwarf *module_dwarf(Dwfl_Module *module, Dwarf_Addr *bias);
