/* Opens the history's SQLite file, and runs statements on it. Private to this folder. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>

#define DATABASE_FILE         "history.db"
#define DATABASE_PROBLEM_SIZE 512

struct database {
    sqlite3 *db;
    int lock_fd;  /* A writer holds a lock on the folder */
    int error;    /* SQLite's code for the first statement that failed; later ones do nothing */
    bool refused; /* The file is damaged, or not one for us: never try it again */
    char problem[DATABASE_PROBLEM_SIZE];
    const char *folder;
};

/* Returns false, with `problem` set and the database closed, on failure. Only a writer creates. */
bool database_open(struct database *database, const char *folder, bool write);
void database_close(struct database *database);

/*
 * Prepares `sql` and binds one argument for each letter of `types`: d for a double, where NAN is
 * NULL; i for an sqlite3_int64; s for a string, which is copied and may be NULL.
 */
sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...);

/* Steps to the next row. When there is none it finalizes the statement. */
bool database_next(struct database *database, sqlite3_stmt *statement);

/* Runs a statement that is used again, and resets it. */
void database_step(struct database *database, sqlite3_stmt *statement);

/* Runs a statement to its end. Returns the first column of its last row, or NAN. */
#define database_run(database, ...) database_finish(database, database_query(database, __VA_ARGS__))
double database_finish(struct database *database, sqlite3_stmt *statement);

/* NAN or "" for NULL. */
double column_number(sqlite3_stmt *statement, int column);
const char *column_text(sqlite3_stmt *statement, int column);
