#include "explain/native/symbols.h"

#include <dwarf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "explain/native/function_name.h"
#include "explain/native/modules.h"

#define MAX_SYMBOLS    (1 << 21)
#define MAX_NAME_BYTES 256

struct describer {
    void (*emit)(void *context, const struct frame *frame);
    void *context;
    struct frame frame;
    const char *folder; /* Where the compiler ran */
};

/* Of several names for one function, the last is used: the shortest is the public one. */
DEFINE_ORDER(compare_symbols, struct symbol,
             ORDER(a->start, b->start) ?: ORDER(strlen(b->name), strlen(a->name)))

/* libdw's own search reads the whole table for each address. */
static void read_symbols(struct library *library)
{
    int count = dwfl_module_getsymtab(library->describer);

    library->symbols_read = true;
    for (int i = 1; i < count; i++) {
        GElf_Sym entry;
        GElf_Addr address;
        const char *name =
            dwfl_module_getsym_info(library->describer, i, &entry, &address, NULL, NULL, NULL);

        if (name && GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_size)
            ARRAY_ADD(&library->symbols, MAX_SYMBOLS,
                      (struct symbol){address, address + entry.st_size, name});
    }
    ARRAY_SORT(&library->symbols, compare_symbols);
}

static const char *symbol_at(struct library *library, uint64_t pc)
{
    if (!library->symbols_read)
        read_symbols(library);

    const struct symbol *symbols = library->symbols.items;
    size_t after = FIRST_WHERE(symbol, symbols, library->symbols.count, symbol->start > pc);

    return after && pc < symbols[after - 1].end ? symbols[after - 1].name : NULL;
}

static void emit_frame(struct describer *describer, const char *function, const char *file,
                       int line)
{
    char name[MAX_NAME_BYTES], path[PATH_MAX];
    struct frame *frame = &describer->frame;

    if (file && *file != '/' && describer->folder && *describer->folder == '/')
        text_format(path, sizeof(path), "%s/%s", describer->folder, file);
    else if (file)
        text_copy(path, sizeof(path), file);
    frame->function = function ? function_name_for_people(name, sizeof(name), function) : NULL;
    frame->file = file ? path : NULL;
    frame->line = MAX(line, 0);
    describer->emit(describer->context, frame);
    frame->function = frame->file = NULL;
}

static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit)
{
    Dwarf_Off offset = 0, next;
    size_t header_bytes;

    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    /* Clang writes no table of address ranges. */
    for (; !dwarf_nextcu(dwarf, offset, &next, &header_bytes, NULL, NULL, NULL); offset = next)
        if (dwarf_offdie(dwarf, offset + header_bytes, unit) && dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned int name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned int name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;

    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return value;
}

/* Emits the functions inlined at `address`, and leaves the place of the outermost call. */
static void emit_inlined(struct describer *describer, Dwarf_Die *unit, Dwarf_Addr address,
                         const char **file, int *line)
{
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files;
    int count = 0;

    if (!dwarf_getsrcfiles(unit, &files, NULL) && dwarf_getscopes(unit, address, &innermost) > 0)
        count = dwarf_getscopes_die(innermost, &scopes);
    for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;

        const char *name = text_attribute(&scopes[i], DW_AT_linkage_name);

        emit_frame(describer, name ? name : text_attribute(&scopes[i], DW_AT_name), *file, *line);
        *file = dwarf_filesrc(files, number_attribute(&scopes[i], DW_AT_call_file), NULL, NULL);
        *line = (int)(number_attribute(&scopes[i], DW_AT_call_line) & INT_MAX);
    }
    free(innermost);
    free(scopes);
}

void symbols_describe(Dwfl *dwfl, uint64_t pc, void (*emit)(void *context, const struct frame *),
                      void *context)
{
    struct describer describer = {.emit = emit, .context = context};
    Dwfl_Module *module = dwfl_addrmodule(dwfl, pc);
    Dwarf_Addr bias, start, end;
    const char *file = NULL;
    Dwarf_Die unit;
    int line = 0;

    if (!module)
        return;
    describer.frame.module =
        (char *)dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    if (pc < start || pc >= end)
        return;

    struct library *library = module_library(module);
    Dwarf_Addr described_start;

    if (!library) {
        emit_frame(&describer, NULL, NULL, 0);
        return;
    }
    dwfl_module_info(library->describer, NULL, &described_start, NULL, NULL, NULL, NULL, NULL);
    pc += described_start - start;

    Dwarf *dwarf = module_dwarf(library->describer, &bias);

    if (dwarf && find_unit(dwarf, pc - bias, &unit)) {
        Dwarf_Line *row = dwarf_getsrc_die(&unit, pc - bias);

        describer.folder = text_attribute(&unit, DW_AT_comp_dir);
        file = dwarf_linesrc(row, NULL, NULL);
        dwarf_lineno(row, &line);
        emit_inlined(&describer, &unit, pc - bias, &file, &line);
    }
    emit_frame(&describer, symbol_at(library, pc), file, line);
}
