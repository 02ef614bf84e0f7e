/* Old Paddle wheels call this private function of glibc, which 2.34 removed. Preload it. */
#include <dlfcn.h>

void *find_symbol(void *handle, const char *name, void *caller) __asm__("_dl_sym");

void *find_symbol(void *handle, const char *name, void *caller)
{
    (void)caller;
    return dlsym(handle, name);
}
