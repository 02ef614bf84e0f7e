/* Sizes and durations, as people type them and as they read them. NAN stands for unknown. */
#pragma once

/* "500ms", "30s", "10m", "2h", "7d", or bare seconds. Returns 0 or -EINVAL. */
int parse_duration(const char *text, double *seconds);

/* "8MiB", "1.5G", "4096". K, M, G and T are powers of 1024, however spelled. 0 or -EINVAL. */
int parse_size(const char *text, double *bytes);

/* Returned by value, so that several fit in one printf: format_bytes(n).text. */
struct quantity {
    char text[32];
};

struct quantity format_bytes(double bytes);           /* "31.2 GiB" */
struct quantity format_rate(double bytes_per_second); /* "2.8 GiB/h" */
struct quantity format_duration(double seconds);      /* "41 min" */
struct quantity format_count(double count);           /* "12.3k" */
