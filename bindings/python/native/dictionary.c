/* Opening, creating and changing tables. A change rewrites the table inside the schema that it is given, so
 * the caller opens a schema just for that, and throws it away. */
#include "native.h"

PyObject *dictionary_open(struct channel *channel, PyObject *arguments)
{
    const char *name = NULL;
    baton_table *table = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &name) || !channel_enter(channel))
        return NULL;
    if (channel_leave(channel, baton_table_open(channel->connection, name, &table)))
        return schema_new(table);
    baton_table_free(table);
    return NULL;
}

PyObject *dictionary_list(struct channel *channel, PyObject *Py_UNUSED(unused))
{
    baton_table **tables = NULL;
    if (!channel_enter(channel))
        return NULL;
    PyObject *names =
        channel_leave(channel, baton_table_list(channel->connection, &tables)) ? PyList_New(0) : NULL;
    for (size_t i = 0; names && tables[i]; i++) {
        PyObject *name = PyUnicode_FromString(baton_table_name(tables[i]));
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    baton_table_list_free(tables);
    return names;
}

static PyObject *finish(struct channel *channel, int status)
{
    if (!channel_leave(channel, status))
        return NULL;
    Py_RETURN_NONE;
}

/* `given` is a ColumnDefinition of _native.pyi. */
static bool read_column(PyObject *given, PyObject *keep, baton_column *column)
{
    int type = 0;
    PyObject *default_value = NULL;
    if (!PyArg_ParseTuple(given, "siIIO", &column->name, &type, &column->size, &column->flags,
                          &default_value))
        return false;
    column->type = (enum baton_type)type;
    return value_from_python(column, default_value, keep, &column->default_value);
}

struct index {
    const char *name;
    uint16_t columns[BATON_KEY_COLUMNS_MAX];
    size_t count;
    int is_unique;
};

/* `given` is an IndexDefinition of _native.pyi. */
static bool read_index(const baton_table *table, PyObject *given, struct index *index)
{
    PyObject *names = NULL;
    if (!PyArg_ParseTuple(given, "sO!p", &index->name, &PyTuple_Type, &names, &index->is_unique))
        return false;
    index->count = (size_t)PyTuple_GET_SIZE(names);
    if (index->count > BATON_KEY_COLUMNS_MAX) {
        error_raise(BATON_BAD_SCHEMA, "an index has at most %d columns", BATON_KEY_COLUMNS_MAX);
        return false;
    }
    for (size_t i = 0; i < index->count; i++)
        if (!table_find_column(table, PyTuple_GET_ITEM(names, i), &index->columns[i]))
            return false;
    return true;
}

/* The library's own errors stick to the table, and its creation returns them. */
static bool define_table(baton_table *table, PyObject *columns, PyObject *indexes, PyObject *keep)
{
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(columns); i++) {
        baton_column column;
        if (!read_column(PyList_GET_ITEM(columns, i), keep, &column))
            return false;
        baton_table_add_column(table, column.name, column.type, column.size, column.flags);
        if (column.default_value.kind != BATON_KIND_NULL)
            baton_table_set_default(table, column.default_value);
    }
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(indexes); i++) {
        struct index index;
        if (!read_index(table, PyList_GET_ITEM(indexes, i), &index))
            return false;
        (index.is_unique ? baton_table_add_unique_index : baton_table_add_index)(table, index.name,
                                                                                 index.columns, index.count);
    }
    return true;
}

PyObject *dictionary_create(struct channel *channel, PyObject *arguments)
{
    const char *name = NULL;
    PyObject *columns = NULL, *indexes = NULL, *ttl_name = NULL, *result = NULL;
    unsigned ttl_seconds = 0;
    int is_temporary = 0;
    if (!PyArg_ParseTuple(arguments, "sO!O!OIp", &name, &PyList_Type, &columns, &PyList_Type, &indexes,
                          &ttl_name, &ttl_seconds, &is_temporary))
        return NULL;
    baton_table *table = baton_table_new(name, is_temporary ? BATON_TABLE_TEMPORARY : 0);
    PyObject *keep = table ? PyList_New(0) : PyErr_NoMemory();
    uint16_t ttl_column = 0;
    if (keep && define_table(table, columns, indexes, keep) &&
        (ttl_name == Py_None || table_find_column(table, ttl_name, &ttl_column)) && channel_enter(channel)) {
        if (ttl_name != Py_None)
            baton_table_set_ttl(table, ttl_column, ttl_seconds);
        result = finish(channel, baton_table_create(channel->connection, table));
    }
    Py_XDECREF(keep);
    baton_table_free(table);
    return result;
}

PyObject *dictionary_drop(struct channel *channel, PyObject *arguments)
{
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &name) || !channel_enter(channel))
        return NULL;
    return finish(channel, baton_table_drop(channel->connection, name));
}

static PyObject *change_by_name(struct channel *channel, PyObject *arguments,
                                int (*change)(baton_connection *, baton_table *, const char *))
{
    struct schema *schema = NULL;
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "O!s", &schema_type, &schema, &name) || !channel_enter(channel))
        return NULL;
    return finish(channel, change(channel->connection, schema->table, name));
}

PyObject *dictionary_rename(struct channel *channel, PyObject *arguments)
{
    return change_by_name(channel, arguments, baton_table_rename);
}

PyObject *dictionary_drop_column(struct channel *channel, PyObject *arguments)
{
    return change_by_name(channel, arguments, baton_column_drop);
}

PyObject *dictionary_drop_index(struct channel *channel, PyObject *arguments)
{
    return change_by_name(channel, arguments, baton_index_drop);
}

PyObject *dictionary_add_column(struct channel *channel, PyObject *arguments)
{
    struct schema *schema = NULL;
    PyObject *given = NULL, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O", &schema_type, &schema, &given))
        return NULL;
    PyObject *keep = PyList_New(0);
    baton_column column;
    if (keep && read_column(given, keep, &column) && channel_enter(channel))
        result =
            finish(channel, baton_column_add(channel->connection, schema->table, column.name, column.type,
                                             column.size, column.flags, column.default_value));
    Py_XDECREF(keep);
    return result;
}

PyObject *dictionary_create_index(struct channel *channel, PyObject *arguments)
{
    struct schema *schema = NULL;
    PyObject *given = NULL;
    struct index index;
    if (!PyArg_ParseTuple(arguments, "O!O", &schema_type, &schema, &given) ||
        !read_index(schema->table, given, &index) || !channel_enter(channel))
        return NULL;
    return finish(channel, (index.is_unique ? baton_unique_index_create : baton_index_create)(
                               channel->connection, schema->table, index.name, index.columns, index.count));
}
