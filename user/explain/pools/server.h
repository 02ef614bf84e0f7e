/* The helper's side of device/pool_client.h. */
#pragma once

#include <stdbool.h>

/* Answers on `socket` until that ends. With `probes` it also reports out-of-memory errors. */
void pools_serve(int socket, bool probes);
