/* uthash, and the one thing that it lacks. */
#pragma once

#include <uthash.h>

/* Empties the table, and passes each item that was in it to `free_item`. */
#define HASH_FREE_ALL(table, free_item)                                                            \
    do {                                                                                           \
        __auto_type item_ = (table);                                                               \
        HASH_CLEAR(hh, table);                                                                     \
        for (void *next_; item_; item_ = next_) {                                                  \
            next_ = item_->hh.next;                                                                \
            free_item(item_);                                                                      \
        }                                                                                          \
    } while (0)
