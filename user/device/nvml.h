/* NVIDIA's management library. Any call into it can hang for ever: run this in a child only. */
#pragma once

/* Answers each byte read from `in` with a struct device_report on `out`, until `in` ends. */
int nvml_serve(int in, int out);
