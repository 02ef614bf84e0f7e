/* The process in which libelf and libdw read a tenant's files, with no rights at all. */
#pragma once

/* Confines this process, and answers on its standard input until that ends. */
_Noreturn void parser_serve(void);
