#include "model/code_path.h"

#include <string.h>

#include "base/text.h"

static const char *within_packages(const char *path)
{
    const char *folder = strstr(path, "/site-packages/") ?: strstr(path, "/dist-packages/");

    return folder ? strchr(folder + 1, '/') + 1 : NULL;
}

bool path_is_python_package(const char *path)
{
    return within_packages(path) != NULL;
}

const char *path_short_name(const char *path)
{
    const char *standard = strstr(path, "/lib/python3.") ?: strstr(path, "/lib64/python3.");

    return within_packages(path) ?: standard ? strchr(standard + 1, '/') + 1 : text_base_name(path);
}

bool path_is_users_own(const char *path)
{
    static const char *const others[] = {
        "*/lib/python3.*",
        "*/lib64/python3.*",
        "*/bin/python*",
        "/usr/lib*",
        "/lib/*",
        "/lib64/*",
        "/usr/include/*",
        "*/include/c++/*",
        "/usr/local/cuda*",
        "*/libpython3*",
        "*/libstdc++.so*",
        "*/libc.so*",
        "*/lib?*malloc*.so*",
        "/rustc/*",
        "<frozen *",
        "<__array_function__ *",
        NULL,
    };

    return *path && !text_matches_any(path, others) && !path_is_python_package(path);
}
