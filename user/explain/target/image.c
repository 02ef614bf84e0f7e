#include "explain/target/image.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

#define MAX_SYMBOLS  (1 << 22)
#define MAX_SEGMENTS 64

#if defined(__x86_64__)
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

int image_open(struct image *image, const struct target *target, const struct region *first)
{
    GElf_Ehdr header;
    GElf_Phdr segment;

    elf_version(EV_CURRENT);
    *image = (struct image){.fd = target_open_mapped(target, first)};
    if (image->fd < 0)
        return image->fd;
    image->elf = elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
    if (gelf_getehdr(image->elf, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
        header.e_machine == OUR_MACHINE) {
        for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(image->elf, i, &segment); i++) {
            if (segment.p_type == PT_LOAD) {
                image->bias = first->start - (segment.p_vaddr - segment.p_offset);
                return 0;
            }
        }
    }
    image_close(image);
    return -ENOEXEC;
}

void image_close(struct image *image)
{
    elf_end(image->elf);
    if (image->fd >= 0)
        close(image->fd);
    *image = (struct image){.fd = -1};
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

uint64_t image_variable(const struct image *image, const char *name, uint64_t bytes)
{
    uint64_t value = 0;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; !value && (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
            value = find_in_table(image->elf, section, header.sh_link, name, bytes);
    return value;
}

uint64_t image_symbol(const struct image *image, const char *name)
{
    return image_variable(image, name, 0);
}

uint64_t image_end(const struct image *image)
{
    uint64_t end = 0;
    GElf_Phdr segment;

    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(image->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            end = MAX(end, segment.p_vaddr + segment.p_memsz);
    return end;
}

uint64_t image_code_offset(const struct image *image, uint64_t value)
{
    GElf_Phdr segment;

    for (int i = 0; value && i < MAX_SEGMENTS && gelf_getphdr(image->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            value - segment.p_vaddr < segment.p_filesz)
            return value - segment.p_vaddr + segment.p_offset;
    return 0;
}

bool image_has_section(const struct image *image, const char *name)
{
    GElf_Shdr header;
    size_t names;

    if (elf_getshdrstrndx(image->elf, &names))
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(image->elf, names, header.sh_name) : NULL;

        if (found && strcmp(found, name) == 0)
            return true;
    }
    return false;
}
