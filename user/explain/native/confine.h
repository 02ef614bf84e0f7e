/* Leaves this process nothing but its memory, the socket on its standard input, and what comes
 * there. */
#pragma once

/* It must have no other thread. Returns 0 or a negative errno. */
int confine_self(void);
