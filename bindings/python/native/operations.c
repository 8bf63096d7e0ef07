/* Runs operations on rows in one round trip, in three steps:
 *
 *   1. With the GIL, it converts and checks all of them. So one bad value sends nothing.
 *   2. Without it, it defines them, and collects the replies' bytes.
 *   3. With it again, it makes a result or an exception of each reply. */
#include "native.h"

#include "client/connection.h"
#include "client/row.h"

struct operation {
    struct run *run;
    long opcode;
    enum baton_lock lock;
    const struct schema *schema; /* NULL for kv */
    size_t index;
    baton_value *values; /* a whole row; or a key, and after it the values of `columns` */
    uint16_t *columns;
    size_t column_count;

    int status;
    size_t reply_at, reply_length;
};

struct run {
    struct channel *channel;
    PyObject *keep;
    struct operation *operations;
    size_t count, awaited;
    struct baton_queue replies;
};

static bool allocate(struct operation *operation, size_t value_count, size_t column_count)
{
    operation->values = PyMem_Calloc(1, value_count * sizeof(baton_value) + column_count * sizeof(uint16_t));
    if (!operation->values) {
        PyErr_NoMemory();
        return false;
    }
    operation->columns = (uint16_t *)(operation->values + value_count);
    operation->column_count = column_count;
    return true;
}

/* Makes `*value` what the column would hold. */
static bool fit(const struct operation *operation, size_t column, baton_value *value)
{
    const baton_table *table = operation->schema->table;
    baton_value given = *value;
    int status = baton_wire_value_fit(&table->layout.slots[column], value);
    if (status == BATON_OK)
        return true;
    if (channel_is_usable(operation->run->channel)) {
        baton_connection *connection = operation->run->channel->connection;
        baton_row_explain(connection, baton_table_column(table, column), given, status);
        error_raise(status, "%s", connection->value_error);
    }
    return false;
}

static bool prepare_key(struct operation *operation, PyObject *key)
{
    const struct schema *schema = operation->schema;
    struct key_form form = {.columns = schema->key_columns, .count = schema->key_count};
    bool is_well = schema_read_key(schema, form, key, operation->run->keep, operation->values) >= 0;
    for (size_t i = 0; is_well && i < form.count; i++)
        is_well = fit(operation, form.columns[i], &operation->values[i]);
    return is_well;
}

static bool prepare_unique_key(struct operation *operation, PyObject *key, PyObject *index_name)
{
    const char *name = PyUnicode_AsUTF8(index_name);
    int number = name ? schema_find_index(operation->schema, name) : -1;
    if (number < 0)
        return false;
    const baton_index *index = baton_table_index(operation->schema->table, (size_t)number);
    if (!(index->flags & BATON_INDEX_UNIQUE)) {
        error_raise(BATON_NO_SUCH_INDEX, "index %s is not unique: scan it instead", name);
        return false;
    }
    operation->index = (size_t)number;
    struct key_form form = {.columns = index->columns, .count = index->column_count};
    return allocate(operation, form.count, 0) &&
           schema_read_key(operation->schema, form, key, operation->run->keep, operation->values) >= 0;
}

/* `row` is a dict that only this run knows. */
static bool prepare_row(struct operation *operation, PyObject *row)
{
    const struct schema *schema = operation->schema;
    if (!allocate(operation, schema->shape.count, 0))
        return false;
    baton_row_defaults(schema->table, operation->values);
    PyObject *name = NULL, *value = NULL;
    uint16_t column = 0;
    for (Py_ssize_t place = 0; PyDict_Next(row, &place, &name, &value);)
        if (!schema_find_column(schema, name, &column) ||
            !value_from_python(&schema->shape.columns[column], value, operation->run->keep,
                               &operation->values[column]))
            return false;
    for (size_t i = 0; i < schema->shape.count; i++)
        if (!fit(operation, i, &operation->values[i]))
            return false;
    return true;
}

static bool prepare_changes(struct operation *operation, PyObject *key, PyObject *changes)
{
    const struct schema *schema = operation->schema;
    size_t count = (size_t)PyDict_Size(changes);
    if (!allocate(operation, schema->key_count + count, count) || !prepare_key(operation, key))
        return false;
    PyObject *name = NULL, *change = NULL;
    Py_ssize_t place = 0;
    for (size_t i = 0; i < count && PyDict_Next(changes, &place, &name, &change); i++) {
        baton_value *value = &operation->values[schema->key_count + i];
        uint16_t *column = &operation->columns[i];
        if (!schema_find_column(schema, name, column) ||
            !value_from_python(&schema->shape.columns[*column], change, operation->run->keep, value) ||
            !fit(operation, *column, value))
            return false;
    }
    return true;
}

static bool prepare_kv_part(struct operation *operation, const char *name, PyObject *object,
                            baton_value *value)
{
    const baton_column column = {.name = name,
                                 .type = PyUnicode_Check(object) ? BATON_TYPE_TEXT : BATON_TYPE_BYTES};
    if (object != Py_None)
        return value_from_python(&column, object, operation->run->keep, value);
    error_raise(BATON_NULL_NOT_ALLOWED, "a %s of kv can't be None", name);
    return false;
}

static bool prepare_kv(struct operation *operation, PyObject *key, PyObject *value)
{
    bool has_value = operation->opcode != BATON_WIRE_READ && operation->opcode != BATON_WIRE_DELETE;
    return allocate(operation, 2, 0) && prepare_kv_part(operation, "key", key, &operation->values[0]) &&
           (!has_value || prepare_kv_part(operation, "value", value, &operation->values[1]));
}

/* `given` is an Operation of _native.pyi. */
static bool prepare(struct operation *operation, PyObject *schemas, PyObject *given)
{
    PyObject *table = NULL, *key = NULL, *detail = NULL;
    int lock = 0;
    if (!PyArg_ParseTuple(given, "lOOOi", &operation->opcode, &table, &key, &detail, &lock))
        return false;
    operation->lock = (enum baton_lock)lock;
    if (table == Py_None)
        return prepare_kv(operation, key, detail);
    PyObject *found = PyDict_GetItem(schemas, table);
    if (!found || !Py_IS_TYPE(found, &schema_type))
        return PyErr_BadArgument();
    const struct schema *schema = operation->schema = (struct schema *)found;

    switch (operation->opcode) {
    case BATON_WIRE_READ:
    case BATON_WIRE_DELETE:
        return allocate(operation, schema->key_count, 0) && prepare_key(operation, key);
    case BATON_WIRE_READ_COLUMNS:
        return PyTuple_Check(detail)
                   ? allocate(operation, schema->key_count, (size_t)PyTuple_GET_SIZE(detail)) &&
                         prepare_key(operation, key) &&
                         schema_find_columns(schema, detail, operation->columns)
                   : PyErr_BadArgument();
    case BATON_WIRE_READ_UNIQUE:
        return prepare_unique_key(operation, key, detail);
    case BATON_WIRE_UPDATE_COLUMNS:
        return PyDict_Check(detail) ? prepare_changes(operation, key, detail) : PyErr_BadArgument();
    default:
        return PyDict_Check(detail) ? prepare_row(operation, detail) : PyErr_BadArgument();
    }
}

/* ---- Without the GIL ---- */

static void on_reply(const baton_result *result, void *context)
{
    struct operation *operation = context;
    struct run *run = operation->run;
    run->awaited--;
    operation->status = result->status;
    operation->reply_at = baton_queue_length(&run->replies);
    if (result->length == 0 || baton_queue_append(&run->replies, bytes_of(result->data, result->length)))
        operation->reply_length = result->length;
    else if (result->status == BATON_OK)
        operation->status = BATON_CLIENT_OUT_OF_MEMORY;
}

static int define_on_kv(baton_connection *node, baton_transaction *transaction, struct operation *operation)
{
    const baton_value key = operation->values[0], value = operation->values[1];
    if (operation->opcode == BATON_WIRE_READ)
        return baton_read(node, transaction, key.bytes, key.length, operation->lock, on_reply, operation);
    if (operation->opcode == BATON_WIRE_DELETE)
        return baton_delete(node, transaction, key.bytes, key.length, on_reply, operation);
    return (operation->opcode == BATON_WIRE_INSERT   ? baton_insert
            : operation->opcode == BATON_WIRE_UPDATE ? baton_update
                                                     : baton_write)(
        node, transaction, key.bytes, key.length, value.bytes, value.length, on_reply, operation);
}

static int define(baton_connection *node, baton_transaction *transaction, struct operation *operation)
{
    if (!operation->schema)
        return define_on_kv(node, transaction, operation);
    const baton_table *table = operation->schema->table;
    const baton_value *values = operation->values;
    switch (operation->opcode) {
    case BATON_WIRE_READ:
        return baton_row_read(node, transaction, table, values, operation->lock, on_reply, operation);
    case BATON_WIRE_READ_COLUMNS:
        return baton_row_read_columns(node, transaction, table, values, operation->columns,
                                      operation->column_count, operation->lock, on_reply, operation);
    case BATON_WIRE_READ_UNIQUE:
        return baton_row_read_unique(node, transaction, table, operation->index, values, operation->lock,
                                     on_reply, operation);
    case BATON_WIRE_UPDATE_COLUMNS:
        return baton_row_update_columns(node, transaction, table, values, operation->columns,
                                        values + operation->schema->key_count, operation->column_count,
                                        on_reply, operation);
    case BATON_WIRE_DELETE:
        return baton_row_delete(node, transaction, table, values, on_reply, operation);
    case BATON_WIRE_INSERT:
        return baton_row_insert(node, transaction, table, values, on_reply, operation);
    default:
        return baton_row_write(node, transaction, table, values, on_reply, operation);
    }
}

/* The timeout starts again with each reply, so it does not limit the size of a batch. */
static void exchange(struct run *run)
{
    baton_connection *connection = run->channel->connection;
    int status = BATON_OK;
    for (size_t i = 0; i < run->count; i++) {
        if (status == BATON_OK || baton_state(connection) == BATON_OK)
            status = define(connection, run->channel->transaction, &run->operations[i]);
        run->operations[i].status = status == BATON_OK ? BATON_TIMED_OUT : status;
        run->awaited += status == BATON_OK;
    }
    while (run->awaited > 0 && baton_poll(connection, 1, run->channel->timeout_ms) != BATON_TIMED_OUT)
        continue;
    if (run->awaited > 0)
        baton_connection_time_out_pending(connection);
}

/* ---- With it again ---- */

static PyObject *make_chosen_columns(const struct operation *operation, const baton_value *values)
{
    const struct shape *shape = &operation->schema->shape;
    PyObject *row = PyDict_New();
    for (size_t i = 0; row && i < operation->column_count; i++) {
        PyObject *value = value_to_python(&shape->columns[operation->columns[i]], values[i]);
        if (!value || PyDict_SetItem(row, PyTuple_GET_ITEM(shape->names, operation->columns[i]), value) < 0)
            Py_CLEAR(row);
        Py_XDECREF(value);
    }
    return row;
}

static PyObject *make_row(const struct operation *operation, const baton_result *reply)
{
    const struct schema *schema = operation->schema;
    if (!schema)
        return PyBytes_FromStringAndSize(reply->data, (Py_ssize_t)reply->length);
    baton_value values[BATON_COLUMNS_MAX];
    if (operation->opcode == BATON_WIRE_READ_COLUMNS) {
        size_t count = operation->column_count;
        if (baton_values_unpack(reply, values, &count) == BATON_OK && count == operation->column_count)
            return make_chosen_columns(operation, values);
    } else if (operation->opcode == BATON_WIRE_READ_UNIQUE) {
        if (baton_row_unpack_whole(schema->table, reply, values) == BATON_OK)
            return shape_make_row(&schema->shape, values);
    } else if (baton_row_unpack(schema->table, reply, values) == BATON_OK) {
        for (size_t i = 0; i < schema->key_count; i++)
            values[schema->key_columns[i]] = operation->values[i];
        return shape_make_row(&schema->shape, values);
    }
    return error_raise(BATON_BAD_REPLY, "%s", baton_status_text(BATON_BAD_REPLY));
}

static PyObject *take_exception(void)
{
    PyObject *kind = NULL, *exception = NULL, *traceback = NULL;
    PyErr_Fetch(&kind, &exception, &traceback);
    PyErr_NormalizeException(&kind, &exception, &traceback);
    Py_XDECREF(kind);
    Py_XDECREF(traceback);
    return exception;
}

/* An error's place is added to the list `failures`. */
static PyObject *make_result(const struct run *run, size_t place, PyObject *failures)
{
    const struct operation *operation = &run->operations[place];
    const baton_result reply = {operation->status,
                                baton_queue_bytes(&run->replies).data + operation->reply_at,
                                operation->reply_length};
    bool is_read = operation->opcode == BATON_WIRE_READ || operation->opcode == BATON_WIRE_READ_COLUMNS ||
                   operation->opcode == BATON_WIRE_READ_UNIQUE;
    if (operation->opcode == BATON_WIRE_DELETE &&
        (reply.status == BATON_OK || reply.status == BATON_NO_SUCH_ROW))
        return PyBool_FromLong(reply.status == BATON_OK);
    if (reply.status == (is_read ? BATON_NO_SUCH_ROW : BATON_OK))
        Py_RETURN_NONE;
    /* A row that Python can't hold fails only this operation. To raise would say that none was sent. */
    PyObject *row = reply.status == BATON_OK ? make_row(operation, &reply) : NULL;
    if (row)
        return row;
    PyObject *error =
        reply.status == BATON_OK ? take_exception() : error_new(reply.status, reply.data, reply.length);

    PyObject *number = error ? PyLong_FromSize_t(place) : NULL;
    if (!number || PyList_Append(failures, number) < 0)
        Py_CLEAR(error);
    Py_XDECREF(number);
    return error;
}

static PyObject *make_results(const struct run *run)
{
    PyObject *results = PyList_New((Py_ssize_t)run->count), *failures = PyList_New(0);
    bool is_well = results && failures;
    for (size_t i = 0; is_well && i < run->count; i++) {
        PyObject *result = make_result(run, i, failures);
        PyList_SET_ITEM(results, i, result);
        is_well = result != NULL;
    }
    PyObject *both = is_well ? PyTuple_Pack(2, results, failures) : NULL;
    Py_XDECREF(results);
    Py_XDECREF(failures);
    return both;
}

/* The caller keeps the dict of schemas and the list of operations to itself. */
PyObject *operations_run(struct channel *channel, PyObject *arguments)
{
    PyObject *schemas = NULL, *given = NULL, *results = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyDict_Type, &schemas, &PyList_Type, &given))
        return NULL;
    struct run run = {.channel = channel, .keep = PyList_New(0), .count = (size_t)PyList_GET_SIZE(given)};
    run.operations = PyMem_Calloc(run.count, sizeof *run.operations);
    bool is_well = (run.keep && run.operations) || PyErr_NoMemory();
    for (size_t i = 0; is_well && i < run.count; i++) {
        run.operations[i].run = &run;
        is_well = prepare(&run.operations[i], schemas, PyList_GET_ITEM(given, i));
    }
    if (is_well && channel_enter(channel)) {
        exchange(&run);
        results = channel_leave(channel, BATON_OK) ? make_results(&run) : NULL;
    }
    for (size_t i = 0; run.operations && i < run.count; i++)
        PyMem_Free(run.operations[i].values);
    PyMem_Free(run.operations);
    baton_queue_free(&run.replies);
    Py_XDECREF(run.keep);
    return results;
}
