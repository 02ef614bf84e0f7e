#include "base/resident.h"

#include <link.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static int shed_object(struct dl_phdr_info *object, size_t size, void *context)
{
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;

    (void)size;
    (void)context;
    /* Backwards, since these headers are themselves in the first segment. */
    for (size_t i = object->dlpi_phnum; i-- > 0;) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        /* Only whole pages: the rest of one could belong to a segment that has been written. */
        uintptr_t start = (object->dlpi_addr + segment->p_vaddr + page_mask) & ~page_mask;
        uintptr_t end = (object->dlpi_addr + segment->p_vaddr + segment->p_filesz) & ~page_mask;

        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
            madvise((void *)start, end - start, MADV_DONTNEED);
    }
    return 0;
}

void resident_shed(void)
{
    malloc_trim(0);
    dl_iterate_phdr(shed_object, NULL);
}
