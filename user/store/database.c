#include "store/database.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define APPLICATION_ID 0x4d435250 /* "MCRP" */
#define BUSY_MS        1000

#define CORRUPT "the database is corrupt; move it away to start a new history"

#define GPU_OOM_COLUMNS                                                                            \
    "episode INTEGER PRIMARY KEY, oom_count INTEGER, oom_pid INTEGER, oom_time REAL, "             \
    "oom_device TEXT, oom_device_index INTEGER, oom_asked REAL, oom_allocated REAL, "              \
    "oom_reserved REAL, oom_file TEXT, oom_line INTEGER, oom_function TEXT, oom_source TEXT, "     \
    "oom_fate TEXT"

/* Entry n takes a database from version n to n + 1. Once released, an entry never changes. */
static const char *const migrations[] = {
    "CREATE TABLE settings (key TEXT PRIMARY KEY, value);"
    "CREATE TABLE episodes ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT, boot_id TEXT NOT NULL, job_kind TEXT NOT NULL,"
    " job_id TEXT NOT NULL, detected_boot REAL NOT NULL, name TEXT, user TEXT, pod TEXT,"
    " namespace TEXT, pid INTEGER, comm TEXT, state TEXT, signal TEXT, cause TEXT, device TEXT,"
    " rate REAL, rate_low REAL, rate_high REAL, seconds_to_limit REAL, limit_kind TEXT,"
    " limit_bytes REAL, bytes REAL, evidence TEXT, advice TEXT, since REAL, detected REAL,"
    " seen REAL, ended REAL, outcome TEXT NOT NULL, explanation TEXT);"
    "CREATE INDEX episodes_by_identity ON episodes (job_id, detected_boot);"
    "CREATE TABLE series ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT, boot_id TEXT NOT NULL, job_kind TEXT NOT NULL,"
    " job_id TEXT NOT NULL, signal TEXT NOT NULL, device TEXT NOT NULL,"
    " UNIQUE (job_id, job_kind, boot_id, signal, device));"
    /* In order of time, so that writing and pruning touch only the two ends of the table. */
    "CREATE TABLE samples (time_ms INTEGER, series INTEGER, bytes INTEGER NOT NULL,"
    " PRIMARY KEY (time_ms, series)) WITHOUT ROWID;"
    "CREATE TABLE state (key TEXT PRIMARY KEY, boot_seconds REAL NOT NULL, data BLOB NOT NULL);",

    "ALTER TABLE episodes ADD COLUMN risk TEXT;"
    "ALTER TABLE episodes ADD COLUMN risk_rate REAL;"
    "ALTER TABLE episodes ADD COLUMN warned REAL;",

    "CREATE TABLE gpu_ooms (" GPU_OOM_COLUMNS ");",

    "ALTER TABLE episodes ADD COLUMN uid INTEGER; ALTER TABLE episodes ADD COLUMN host TEXT;",
};

/* A reader changes no file. Entry n stands in for what migration n would add. */
static const struct {
    const char *tables, *episode_columns;
} stand_ins[ARRAY_SIZE(migrations)] = {
    [1].episode_columns = ", NULL AS risk, NULL AS risk_rate, NULL AS warned",
    [2].tables = "CREATE TEMP TABLE gpu_ooms (" GPU_OOM_COLUMNS ")",
    [3].episode_columns = ", NULL AS uid, NULL AS host",
};

#define SCHEMA_VERSION ((int)ARRAY_SIZE(migrations))

static bool fail(struct database *database, const char *what)
{
    text_format(database->problem, sizeof(database->problem), "%s/" DATABASE_FILE ": %s",
                database->folder, what);
    return false;
}

static bool refuse(struct database *database, const char *why)
{
    database->refused = true;
    return fail(database, why);
}

static void check(struct database *database, int code)
{
    if (database->error || code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return;
    database->error = code;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        refuse(database, CORRUPT);
    else if (code == SQLITE_BUSY)
        fail(database, "another program has the database locked");
    else if (code == SQLITE_FULL || sqlite3_system_errno(database->db) == ENOSPC)
        fail(database, "the disk is full");
    else
        fail(database, sqlite3_errmsg(database->db));
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = NULL;
    va_list args;

    if (!database->error)
        check(database, sqlite3_prepare_v2(database->db, sql, -1, &statement, NULL));
    va_start(args, types);
    for (int i = 0; statement && types[i]; i++) {
        if (types[i] == 'd')
            sqlite3_bind_double(statement, i + 1, va_arg(args, double));
        else if (types[i] == 'i')
            sqlite3_bind_int64(statement, i + 1, va_arg(args, sqlite3_int64));
        else
            sqlite3_bind_text(statement, i + 1, va_arg(args, const char *), -1, SQLITE_TRANSIENT);
    }
    va_end(args);
    return statement;
}

bool database_next(struct database *database, sqlite3_stmt *statement)
{
    int code = statement ? sqlite3_step(statement) : SQLITE_DONE;

    if (code == SQLITE_ROW)
        return true;
    check(database, code);
    sqlite3_finalize(statement);
    return false;
}

void database_step(struct database *database, sqlite3_stmt *statement)
{
    if (!database->error)
        check(database, sqlite3_step(statement));
    sqlite3_reset(statement);
}

double database_finish(struct database *database, sqlite3_stmt *statement)
{
    double value = NAN;

    while (database_next(database, statement))
        value = column_number(statement, 0);
    return value;
}

double column_number(sqlite3_stmt *statement, int column)
{
    return sqlite3_column_type(statement, column) == SQLITE_NULL
               ? NAN
               : sqlite3_column_double(statement, column);
}

const char *column_text(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column) ?: "";
}

static bool is_ours(struct database *database, double application, double version)
{
    if (version > SCHEMA_VERSION)
        return refuse(database, "written by a newer memcreep, and left untouched");
    if (version < 0 || (application != APPLICATION_ID && (application != 0 || version != 0)))
        return refuse(database, "not a memcreep database, and left untouched");
    return true;
}

/* Looks before SQLite does, since merely opening a file can make it write. */
static bool check_header(struct database *database, const char *path, bool write)
{
    int fd =
        open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | (write ? O_CREAT : 0), 0600);
    uint32_t header[25];

    if (fd < 0 && errno == ENOENT)
        return fail(database, "no history here; is this the daemon's --state-dir?");
    if (fd < 0)
        return fail(database, errno == EACCES
                                  ? "permission denied; only the daemon's user can read it"
                                  : strerror(errno));

    struct stat file;
    bool foreign = write && (fstat(fd, &file) || file.st_uid != geteuid());
    ssize_t length = read(fd, header, sizeof(header));

    close(fd);
    if (foreign)
        return refuse(database, "it belongs to another user, and is left untouched");
    if (length == 0)
        return true;
    if (length != sizeof(header) || memcmp(header, "SQLite format 3", 16) != 0)
        return refuse(database, CORRUPT);
    return is_ours(database, ntohl(header[17]), ntohl(header[15]));
}

static bool lock_folder(struct database *database)
{
    struct stat folder;

    if (mkdir(database->folder, 0700) && errno != EEXIST)
        return fail(database, strerror(errno));
    database->lock_fd = open(database->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (database->lock_fd < 0)
        return fail(database, strerror(errno));
    /* Whoever can write there could read other users' explanations, and feed us state. */
    if (fstat(database->lock_fd, &folder) || folder.st_uid != geteuid() ||
        folder.st_mode & (folder.st_gid ? 022 : 002))
        return fail(database, "others can write to the folder; name one that is this user's alone");
    if (flock(database->lock_fd, LOCK_EX | LOCK_NB))
        return fail(database, "another daemon is using it; give this one its own --state-dir");
    return true;
}

static void execute(struct database *database, const char *sql)
{
    if (!database->error)
        check(database, sqlite3_exec(database->db, sql, NULL, NULL, NULL));
}

static void migrate(struct database *database, int version)
{
    char stamp[128];

    execute(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                      "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -512");
    for (; version < SCHEMA_VERSION; version++) {
        execute(database, "BEGIN IMMEDIATE");
        execute(database, migrations[version]);
        execute(database,
                text_format(stamp, sizeof(stamp),
                            "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                            APPLICATION_ID, version + 1));
    }
}

static void show_as_newest(struct database *database, int version)
{
    char view[512] = "CREATE TEMP VIEW episodes AS SELECT *";

    if (version == SCHEMA_VERSION)
        return;
    execute(database, "PRAGMA temp_store = MEMORY");
    for (; version < SCHEMA_VERSION; version++) {
        execute(database, stand_ins[version].tables ?: "");
        text_append(view, sizeof(view), "%s", stand_ins[version].episode_columns ?: "");
    }
    execute(database, text_append(view, sizeof(view), " FROM main.episodes"));
}

static bool open_file(struct database *database, const char *path, bool write)
{
    check(database, sqlite3_open_v2(path, &database->db,
                                    write ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, NULL));
    if (database->error)
        return false;
    sqlite3_busy_timeout(database->db, BUSY_MS);
    sqlite3_db_config(database->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);

    /* The header may be behind the write-ahead log. */
    double application = database_run(database, "PRAGMA application_id", "");
    double version = database_run(database, "PRAGMA user_version", "");
    double tables = database_run(database, "SELECT count(*) FROM sqlite_master", "");

    if (database->error ||
        !is_ours(database, application != 0 || tables == 0 ? application : -1, version))
        return false;
    if (write && chmod(path, 0600))
        return fail(database, strerror(errno));
    if (write)
        migrate(database, (int)version);
    else if (version == 0)
        return fail(database, "no history has been written yet");
    else
        show_as_newest(database, (int)version);
    return !database->error;
}

bool database_open(struct database *database, const char *folder, bool write)
{
    char path[PATH_MAX];

    *database = (struct database){.lock_fd = -1, .folder = folder};
    text_format(path, sizeof(path), "%s/" DATABASE_FILE, folder);
    if ((!write || lock_folder(database)) && check_header(database, path, write) &&
        open_file(database, path, write))
        return true;
    database->error = database->error ?: SQLITE_CANTOPEN;
    database_close(database);
    return false;
}

void database_close(struct database *database)
{
    /* Only a sound database has its log folded back in. */
    if (database->db && !database->error)
        sqlite3_db_config(database->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    sqlite3_close(database->db);
    database->db = NULL;
    if (database->lock_fd >= 0)
        close(database->lock_fd);
    database->lock_fd = -1;
}
