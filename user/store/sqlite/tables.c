#include "store/sqlite/tables.h"

#include <stdlib.h>
#include <string.h>

/* event/columns.h explains the options. */
struct column {
    const char *field;
    uint16_t offset, size;
    enum table_id id_of; /* TABLE_RECORDING, which nothing names, for none */
    int64_t type_max;    /* TEXT_TYPE, BITS_TYPE, or the largest number that the field's type may hold */
    const char *about, *name, *old_name;
    const char *const *words;
    int since, until;
    int64_t max;
    bool is_time, is_figure, is_json, is_key, is_id, is_serial, may_be_0;
};

struct table {
    const char *name;
    const struct column *columns, *end;
    int since;
    const char *old_name;
};

#define TEXT_TYPE (-1)
#define BITS_TYPE (-2)
#define TIME .is_time = true
#define FIGURE .is_figure = true
#define KEY .is_key = true
#define ID_KEY KEY, .is_id = true
#define SERIAL_KEY KEY, .is_serial = true
#define ID_OF(table) .id_of = TABLE_##table
#define ID_OR_0(table) .id_of = TABLE_##table, .may_be_0 = true
#define STACK ID_OR_0(RUN)

// clang-format off
#define TYPE_MAX(type) _Generic((type)0, const char *: TEXT_TYPE, uint64_t: BITS_TYPE, int64_t: STORE_MAX_FIGURE, \
                                uint32_t: UINT32_MAX, int32_t: INT32_MAX, uint8_t: UINT8_MAX, bool: 1)
#define COLUMN(type, member, ...) \
    {.field = #member, offsetof(row_type, member), sizeof(type), .type_max = TYPE_MAX(type), __VA_ARGS__},
#define TABLE(ID, table_name, row, list, ...) \
    case TABLE_##ID: { \
        typedef row row_type; \
        static const struct column columns[] = {list}; \
        static const struct table table = {.name = #table_name, columns, columns + ARRAY_SIZE(columns), __VA_ARGS__}; \
        _Static_assert(ARRAY_SIZE(columns) <= STORE_MAX_COLUMNS, "struct row_text has no room for " #table_name); \
        return &table; \
    }
// clang-format on

static const struct table *table_of(enum table_id id)
{
    switch (id) {
        TABLES(TABLE, COLUMN)
    default:
        abort();
    }
}

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `column`
#define each_column(column, id)                                                                                        \
    for (const struct column *column = table_of(id)->columns, *end = table_of(id)->end; column < end; column++)
// NOLINTEND(bugprone-macro-parentheses)

static const char views[] = {
#include "views.sql.inc"
    0};

const char *table_name(enum table_id table, int version)
{
    const struct table *known = table_of(table);
    return known->since > version ? NULL : version == 1 && known->old_name ? known->old_name : known->name;
}

/* NULL if that version of the format has no such column. */
static const char *column_name(const struct column *column, int version)
{
    if (column->since > version || (column->until && column->until < version))
        return NULL;
    return version == 1 && column->old_name ? column->old_name : column->name ?: column->field;
}

static void add_definition(struct strbuf *sql, enum table_id table)
{
    struct strbuf key = {0};
    const char *about = NULL, *comma = "";
    strbuf_printf(sql, "CREATE TABLE %s (", table_name(table, STORE_VERSION));
    each_column(column, table) {
        const char *name = column_name(column, STORE_VERSION);
        if (!name)
            continue;
        bool is_text = column->type_max == TEXT_TYPE || column->words;
        strbuf_printf(sql, "%s%s%s\n    %s %s", comma, about ? " -- " : "", about ?: "", name,
                      is_text ? "TEXT" : "INTEGER");
        if (column->is_key)
            strbuf_printf(&key, "%s%s", key.length ? ", " : "", name);
        about = column->about;
        comma = ",";
    }
    strbuf_printf(sql, "%s%s%s\n", key.length ? "," : "", about ? " -- " : "", about ?: "");
    if (key.length)
        strbuf_printf(sql, "    PRIMARY KEY (%s)\n", key.data);
    strbuf_add(sql, ");\n");
    sql->failed |= key.failed;
    strbuf_release(&key);
}

int tables_create(sqlite3 *db)
{
    struct strbuf sql = {0};
    for (int table = 0; table < TABLE_COUNT; table++)
        add_definition(&sql, table);

    const char *before = "CREATE VIEW used_stacks (stack) AS";
    for (int table = TABLE_RUN + 1; table < TABLE_COUNT; table++) {
        each_column(column, table) {
            if (column->id_of != TABLE_RUN)
                continue;
            strbuf_printf(&sql, "%s\nSELECT %s FROM %s", before, column_name(column, STORE_VERSION),
                          table_name(table, STORE_VERSION));
            before = " UNION";
        }
    }
    strbuf_printf(&sql, ";\n%s", views);
    int code = sql.failed ? SQLITE_NOMEM : sqlite3_exec(db, sql.data, NULL, NULL, NULL);
    strbuf_release(&sql);
    return code;
}

static int prepare(sqlite3 *db, struct strbuf *sql, sqlite3_stmt **out)
{
    int code = sql->failed ? SQLITE_NOMEM : sqlite3_prepare_v2(db, sql->data, -1, out, NULL);
    strbuf_release(sql);
    return code;
}

int table_prepare_insert(sqlite3 *db, enum table_id table, sqlite3_stmt **out)
{
    struct strbuf sql = {0};
    int count = 0;
    strbuf_printf(&sql, "REPLACE INTO %s VALUES (", table_name(table, STORE_VERSION));
    each_column(column, table) {
        if (column_name(column, STORE_VERSION))
            strbuf_add(&sql, count++ ? ",?" : "?");
    }
    strbuf_add(&sql, ")");
    return prepare(db, &sql, out);
}

int table_prepare_select(sqlite3 *db, enum table_id table, int version, const char *function, const char *tail,
                         sqlite3_stmt **out)
{
    struct strbuf sql = {0};
    const char *comma = "";
    strbuf_printf(&sql, "SELECT %s%s", function ?: "", function ? "(" : "");
    each_column(column, table) {
        const char *nothing = column->type_max == TEXT_TYPE || column->is_figure ? "NULL" : "0";
        strbuf_printf(&sql, "%s%s", comma, column_name(column, version) ?: nothing);
        comma = ",";
    }
    strbuf_printf(&sql, "%s FROM %s %s", function ? ")" : "", table_name(table, version), tail);
    return prepare(db, &sql, out);
}

static int64_t load_number(const struct column *column, const void *field)
{
    if (column->size == sizeof(int64_t))
        return *(const int64_t *)field;
    if (column->size == sizeof(uint8_t))
        return *(const uint8_t *)field;
    return column->type_max == INT32_MAX ? (int64_t) * (const int32_t *)field : (int64_t) * (const uint32_t *)field;
}

static void store_number(const struct column *column, void *field, int64_t value)
{
    if (column->size == sizeof(int64_t))
        *(int64_t *)field = value;
    else if (column->size == sizeof(uint8_t))
        *(uint8_t *)field = value;
    else
        *(uint32_t *)field = value;
}

/* The length to which `text` is cut, between two characters. */
static size_t kept_length(const char *text)
{
    size_t length = strnlen(text, STORE_MAX_TEXT);
    for (int i = 0; i < 3 && length && (text[length] & 0xc0) == 0x80; i++)
        length--;
    return length;
}

static int bind_column(sqlite3_stmt *insert, int index, const struct column *column, const void *field, int64_t epoch)
{
    if (column->type_max == TEXT_TYPE) {
        const char *text = *(const char *const *)field;
        return sqlite3_bind_text(insert, index, text, text && !column->is_json ? (int)kept_length(text) : -1,
                                 SQLITE_STATIC);
    }
    int64_t value = load_number(column, field);
    if (column->is_figure && value < 0)
        return sqlite3_bind_null(insert, index);
    if (column->is_time)
        value = MAX(value, epoch) - epoch;
    if (column->type_max != BITS_TYPE)
        value = MIN(MAX(value, 0), column->max ?: column->type_max);
    return column->words ? sqlite3_bind_text(insert, index, column->words[value], -1, SQLITE_STATIC)
                         : sqlite3_bind_int64(insert, index, value);
}

int table_insert(sqlite3_stmt *insert, enum table_id table, const void *row, int64_t epoch)
{
    int index = 0;
    each_column(column, table) {
        int code =
            column->until ? SQLITE_OK : bind_column(insert, ++index, column, (const char *)row + column->offset, epoch);
        if (code != SQLITE_OK)
            return code;
    }
    sqlite3_step(insert);
    return sqlite3_reset(insert);
}

static int read_text(sqlite3_value *value, const struct column *column, const char **field, struct strbuf *copy)
{
    *field = (const char *)sqlite3_value_text(value);
    if (!*field || column->is_json)
        return 0;
    strbuf_truncate(copy, 0);
    strbuf_add_utf8(copy, *field, kept_length(*field));
    *field = strbuf_text(copy);
    return copy->failed ? -ENOMEM : 0;
}

static int read_number(sqlite3_value *value, const struct column *column, void *field)
{
    int type = sqlite3_value_type(value);
    int64_t max = column->max ?: column->type_max, number = type == SQLITE_INTEGER ? sqlite3_value_int64(value) : 0;

    if (column->words) {
        const char *word = (const char *)sqlite3_value_text(value);
        if (!word)
            return -EBADMSG;
        for (number = max; number > 0 && strcmp(column->words[number], word) != 0;)
            number--;
    } else if (type == SQLITE_NULL && column->is_figure) {
        number = FIGURE_UNKNOWN;
    } else if (type != SQLITE_INTEGER || (max != BITS_TYPE && (number < 0 || number > max))) {
        return -EBADMSG;
    }
    store_number(column, field, number);
    return 0;
}

int table_read_values(sqlite3_value **values, enum table_id table, union any_row *row, struct row_text *text)
{
    int index = 0;
    each_column(column, table) {
        void *field = (char *)row + column->offset;
        struct strbuf *copy = &text->columns[index];
        sqlite3_value *value = values[index++];

        TRY(column->type_max == TEXT_TYPE ? read_text(value, column, field, copy) : read_number(value, column, field));
        if (column->type_max == TEXT_TYPE || column->words)
            text->bytes_read += sqlite3_value_bytes(value);
    }
    return 0;
}

int table_read(sqlite3_stmt *select, enum table_id table, union any_row *row, struct row_text *text)
{
    sqlite3_value *values[STORE_MAX_COLUMNS] = {0};
    for (int i = sqlite3_column_count(select); i-- > 0;)
        values[i] = sqlite3_column_value(select, i);
    return table_read_values(values, table, row, text);
}

int table_check_ids(enum table_id table, int version, const union any_row *row, struct known_ids *known)
{
    each_column(column, table) {
        if (!column->id_of && !column->is_id && !column->is_serial)
            continue;
        uint32_t id = load_number(column, (const char *)row + column->offset);
        if (column->is_serial && id != ++known->last[table])
            return -EBADMSG;
        if (column->is_id && (id == 0 || map_find(&known->all[table], id)))
            return -EBADMSG;
        if (column->is_id && !map_insert(&known->all[table], id))
            return -ENOMEM;
        if (column->id_of && table_name(column->id_of, version) &&
            !(id ? id <= known->last[column->id_of] || map_find(&known->all[column->id_of], id) : column->may_be_0))
            return -EBADMSG;
    }
    return 0;
}

void row_text_release(struct row_text *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(text->columns); i++)
        strbuf_release(&text->columns[i]);
}

void run_format(struct strbuf *json, const struct trie_node *nodes, size_t count)
{
    strbuf_truncate(json, 0);
    for (size_t i = 0; i < count; i++) {
        char digits[16], *end = digits + sizeof(digits), *start = end;
        for (uint32_t value = nodes[i].value; value || start == end; value /= 10)
            *--start = (char)('0' + value % 10);
        *--start = i ? ',' : '[';
        strbuf_add_bytes(json, start, end - start);
    }
    strbuf_add_char(json, ']');
}

int run_parse(const char *json, struct id_vec *frames)
{
    if (!json || *json != '[')
        return -EBADMSG;
    frames->count = 0;
    do {
        uint64_t value = 0;
        for (json++; *json >= '0' && *json <= '9' && value <= UINT32_MAX; json++)
            value = value * 10 + (*json - '0');
        if (value == 0 || value > UINT32_MAX)
            return -EBADMSG;
        TRY(vec_push(frames, value));
    } while (*json == ',');
    return json[0] == ']' && !json[1] ? 0 : -EBADMSG;
}
