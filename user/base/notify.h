/* Tells systemd how the service is, as sd_notify(3) does. Does nothing outside a service. */
#pragma once

#include "base/macros.h"

void notify_service_manager(const char *format, ...) PRINTF_LIKE(1);
