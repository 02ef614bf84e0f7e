/* Keeps down what a long-lived process has resident. */
#pragma once

/*
 * Gives back the free heap, and unmaps the pages of code and constants that have been touched so
 * far, most of them only to start up. Those that are needed again come from the page cache.
 */
void resident_shed(void);
