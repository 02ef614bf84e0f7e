#include "explain/native/elf_file.h"

#include <gelf.h>
#include <string.h>

#include "base/macros.h"

#define MAX_SYMBOLS  (1 << 22)
#define MAX_SEGMENTS 64

#if defined(__x86_64__)
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

static bool find_first_segment(Elf *elf, GElf_Phdr *segment)
{
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, segment); i++)
        if (segment->p_type == PT_LOAD)
            return true;
    return false;
}

static uint64_t find_in_table(Elf *elf, Elf_Scn *section, size_t names, const char *name,
                              uint64_t bytes)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;

    for (int i = 0; i < MAX_SYMBOLS && gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);

        if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_OBJECT) ||
            (bytes && symbol.st_size != bytes))
            continue;

        const char *found = elf_strptr(elf, names, symbol.st_name);

        if (found && strcmp(found, name) == 0)
            return symbol.st_value;
    }
    return 0;
}

static uint64_t symbol_value(Elf *elf, const char *name, uint64_t bytes)
{
    uint64_t value = 0;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; !value && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
            value = find_in_table(elf, section, header.sh_link, name, bytes);
    return value;
}

static uint64_t end_value(Elf *elf)
{
    uint64_t end = 0;
    GElf_Phdr segment;

    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            end = MAX(end, segment.p_vaddr + segment.p_memsz);
    return end;
}

static uint64_t code_offset(Elf *elf, uint64_t value)
{
    GElf_Phdr segment;

    for (int i = 0; value && i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            value - segment.p_vaddr < segment.p_filesz)
            return value - segment.p_vaddr + segment.p_offset;
    return 0;
}

static bool has_section(Elf *elf, const char *name)
{
    GElf_Shdr header;
    size_t names;

    if (elf_getshdrstrndx(elf, &names))
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (found && strcmp(found, name) == 0)
            return true;
    }
    return false;
}

static uint64_t answer(Elf *elf, const struct parser_message *question)
{
    GElf_Ehdr header;
    GElf_Phdr first;

    if (!gelf_getehdr(elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != OUR_MACHINE || !find_first_segment(elf, &first))
        return 0;
    switch (question->header.word) {
    case PARSER_START:
        return first.p_vaddr - first.p_offset;
    case PARSER_END:
        return end_value(elf);
    case PARSER_SYMBOL:
        return symbol_value(elf, question->text, question->header.value);
    case PARSER_CODE_OFFSET:
        return code_offset(elf, question->header.value);
    case PARSER_HAS_SECTION:
        return has_section(elf, question->text);
    default:
        return true;
    }
}

uint64_t elf_file_answer(const struct parser_message *question)
{
    Elf *elf = elf_begin(question->fd, ELF_C_READ_MMAP, NULL);
    uint64_t result = answer(elf, question);

    elf_end(elf);
    return result;
}
