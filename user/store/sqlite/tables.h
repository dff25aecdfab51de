/* Private to store/: the SQL, the binding and the checks that follow from the declarations of the tables. */
#pragma once

#include <sqlite3.h>

#include "base/containers/trie.h"
#include "base/text/strbuf.h"
#include "store/sqlite/reader.h"
#include "store/sqlite/rows.h"

#define STORE_APPLICATION_ID 0x70663262 /* "pf2b" */
#define STORE_VERSION 2
#define STORE_MAX_COLUMNS 32
#define STORE_MAX_TEXT 4096 /* bytes; a longer text is cut */

/* The ids that a scan has met. Zero it first. */
struct known_ids {
    uint32_t last[TABLE_COUNT];  /* where they count from 1. For runs, the scan keeps the last stack here */
    struct map all[TABLE_COUNT]; /* where they do not */
};

/* Holds the text of a row that had to be repaired. Zero it first. */
struct row_text {
    struct strbuf columns[STORE_MAX_COLUMNS];
    size_t bytes_read;
};

/* NULL if that version of the format has no such table. */
const char *table_name(enum table_id table, int version);

/* These return SQLite's codes. A SELECT passes its columns to `function`, unless that is NULL, and `tail` follows the
 * table's name. */
int tables_create(sqlite3 *db);
int table_prepare_insert(sqlite3 *db, enum table_id table, sqlite3_stmt **out);
int table_prepare_select(sqlite3 *db, enum table_id table, int version, const char *function, const char *tail,
                         sqlite3_stmt **out);

/* Stores times less `epoch`, and brings every number into the range that table_read accepts. */
int table_insert(sqlite3_stmt *insert, enum table_id table, const void *row, int64_t epoch);

/* Fills `row` from the current row of `select`. Its text lasts until the next step. -EBADMSG if out of range. */
int table_read(sqlite3_stmt *select, enum table_id table, union any_row *row, struct row_text *text);
int table_read_values(sqlite3_value **values, enum table_id table, union any_row *row, struct row_text *text);

/* Gives -EBADMSG unless the row's own id is new and it names only known ones. Its id is then known. */
int table_check_ids(enum table_id table, int version, const union any_row *row, struct known_ids *known);

void row_text_release(struct row_text *text);

/* Between a run's frames and their JSON. Parsing replaces `frames`, and gives -EBADMSG for all but what we write. */
void run_format(struct strbuf *json, const struct trie_node *nodes, size_t count);
int run_parse(const char *json, struct id_vec *frames);
