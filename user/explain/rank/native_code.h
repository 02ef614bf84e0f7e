/* Which library, and which of its functions, allocates most of what stays at a site. Pure. */
#pragma once

#include "model/explanation.h"

/* Sets `site->native` from all of the site's stacks. */
void native_code_find(struct site *site);
