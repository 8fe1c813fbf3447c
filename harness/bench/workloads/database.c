/* Inserting rows into a file of SQLite's, with its default journal, locks and syncing. */
#include <sqlite3.h>
#include <unistd.h>

#include "all.h"

#define ROWS_PER_TRANSACTION 100
#define STATEMENT_SIZE 128
#define NAME "rows.db"

static sqlite3 *connection;
static int64_t row_count;

/* The program is static, and loads no extension. */
void *__wrap_dlopen(const char *path, int flags)
{
    (void)path;
    (void)flags;
    return NULL;
}

static void execute(const char *statement)
{
    require(sqlite3_exec(connection, statement, NULL, NULL, NULL) == SQLITE_OK, statement);
}

static void create_table(void)
{
    require(sqlite3_open(NAME, &connection) == SQLITE_OK, "opening the database");
    execute("create table items (id integer primary key, amount integer, name text)");
}

/* Each statement is parsed anew, as when a script is given to the sqlite3 command. */
static void insert_rows(unsigned count)
{
    char statement[STATEMENT_SIZE];

    execute("begin");
    for (unsigned row = 1; row <= count; row++) {
        row_count++;
        snprintf(statement, sizeof statement,
                 "insert into items (amount, name) values (%ld, 'the item with the number %ld')",
                 row_count, row_count);
        execute(statement);
        if (row % ROWS_PER_TRANSACTION == 0 && row < count) {
            execute("commit; begin");
        }
    }
    execute("commit");
}

/* A new connection has only the file to go by. */
static void check_rows(unsigned count)
{
    sqlite3_stmt *query = NULL;

    (void)count;
    require(sqlite3_close(connection) == SQLITE_OK && sqlite3_open(NAME, &connection) == SQLITE_OK,
            "opening the database again");
    require(sqlite3_prepare_v2(connection, "select sum(amount) from items", -1, &query, NULL) ==
                    SQLITE_OK &&
                sqlite3_step(query) == SQLITE_ROW,
            "summing the rows");
    require(sqlite3_column_int64(query, 0) == row_count * (row_count + 1) / 2, "finding every row");
    require(sqlite3_finalize(query) == SQLITE_OK && sqlite3_close(connection) == SQLITE_OK &&
                unlink(NAME) == 0,
            "removing the database");
}

const struct workload database = {
    .name = "sqlite",
    .warm_up = 1,
    .prepare = create_table,
    .perform = insert_rows,
    .check = check_rows,
};
