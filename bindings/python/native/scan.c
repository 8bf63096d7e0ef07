/* A scan, an aggregate or a delete by filter. It belongs to its channel's thread, and ends with the channel
 * at the latest. */
#include "native.h"

#include <unistd.h>

struct scan {
    PyObject ob_base;
    struct channel *channel;
    struct schema *schema;
    baton_scan *scan; /* NULL once it is closed; until then it is in its channel's list */
    struct shape shape;
    LIST_ENTRY(scan) link;
};

struct definition {
    const char *index, *where;
    PyObject *low, *high, *partition, *columns, *terms;
    int is_low_included, is_high_included, is_descending;
    unsigned long long limit;
};

static void shut(struct scan *scan)
{
    if (!scan->scan)
        return;
    LIST_REMOVE(scan, link);
    if (scan->channel->process == getpid()) {
        baton_scan_close(scan->scan);
        baton_send(scan->channel->connection);
    }
    scan->scan = NULL;
}

void scan_close_all(struct channel *channel)
{
    while (!LIST_EMPTY(&channel->scans))
        shut(LIST_FIRST(&channel->scans));
}

/* Whoever shares the channel between threads keeps its scans alive, so that no other thread is in it now. */
static void destroy(struct scan *scan)
{
    shut(scan);
    shape_free(&scan->shape);
    Py_DECREF(scan->schema);
    Py_DECREF(scan->channel);
    PyObject_Free(scan);
}

static bool define_bound(struct scan *scan, const baton_index *index, PyObject *bound, bool is_included,
                         PyObject *keep, void (*set)(baton_scan *, const baton_value *, size_t, bool))
{
    if (bound == Py_None)
        return true;
    baton_value values[BATON_KEY_COLUMNS_MAX];
    Py_ssize_t count = schema_read_key(
        scan->schema, (struct key_form){index->columns, index->column_count, true}, bound, keep, values);
    if (count >= 0)
        set(scan->scan, values, (size_t)count, is_included);
    return count >= 0;
}

static bool define_order(struct scan *scan, const struct definition *given, PyObject *keep)
{
    if (!given->index)
        return true;
    int number = schema_find_index(scan->schema, given->index);
    if (number < 0)
        return false;
    if (given->is_descending)
        baton_scan_descending(scan->scan);
    const baton_index *index = baton_table_index(scan->schema->table, (size_t)number);
    return define_bound(scan, index, given->low, given->is_low_included, keep, baton_scan_low) &&
           define_bound(scan, index, given->high, given->is_high_included, keep, baton_scan_high);
}

static bool define_partition(struct scan *scan, PyObject *key, PyObject *keep)
{
    if (key == Py_None)
        return true;
    const struct schema *schema = scan->schema;
    uint16_t columns[BATON_KEY_COLUMNS_MAX];
    struct key_form form = {.columns = columns};
    for (size_t i = 0; i < schema->key_count; i++)
        if (schema->shape.columns[schema->key_columns[i]].flags & BATON_COLUMN_PARTITION)
            columns[form.count++] = schema->key_columns[i];
    baton_value values[BATON_KEY_COLUMNS_MAX];
    /* The conversion may run Python code, and so another thread may close the channel. */
    if (schema_read_key(schema, form, key, keep, values) < 0 || !channel_is_usable(scan->channel))
        return false;
    baton_scan_partition(scan->scan, values);
    return true;
}

static bool define_filter(struct scan *scan, const char *condition)
{
    if (!condition)
        return true;
    baton_program *program = baton_program_new();
    baton_program_where(program, scan->schema->table, condition);
    baton_program_accept(program);
    int status = baton_program_finish(program);
    if (status == BATON_OK)
        baton_scan_filter(scan->scan, program);
    else
        error_raise(status, "%s", baton_program_error(program));
    baton_program_free(program);
    return status == BATON_OK;
}

static bool define_terms(struct scan *scan, PyObject *texts)
{
    baton_term terms[BATON_TERMS_MAX];
    baton_column columns[BATON_TERMS_MAX];
    char names[BATON_TERMS_MAX][BATON_TERM_NAME_BYTES];
    size_t count = (size_t)PyTuple_Size(texts);
    if (count < 1 || count > BATON_TERMS_MAX) {
        error_raise(BATON_BAD_EXPRESSION, "an aggregate has from 1 to %d terms", BATON_TERMS_MAX);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const char *text = NULL;
        if (!PyArg_Parse(PyTuple_GET_ITEM(texts, i), "s", &text))
            return false;
        const char *fault = baton_term_parse(scan->schema->table, text, &terms[i]);
        if (fault) {
            error_raise(BATON_BAD_EXPRESSION, "%s: %s", text, fault);
            return false;
        }
        columns[i] = baton_term_column(scan->schema->table, terms[i], names[i]);
    }
    baton_scan_aggregate(scan->scan, terms, count);
    return shape_init(&scan->shape, columns, count);
}

static bool define_columns(struct scan *scan, PyObject *names)
{
    const struct shape *whole = &scan->schema->shape;
    if (names == Py_None)
        return shape_init(&scan->shape, whole->columns, whole->count);
    uint16_t numbers[BATON_COLUMNS_MAX];
    baton_column columns[BATON_COLUMNS_MAX];
    if (!schema_find_columns(scan->schema, names, numbers))
        return false;
    size_t count = (size_t)PyTuple_GET_SIZE(names);
    for (size_t i = 0; i < count; i++)
        columns[i] = whole->columns[numbers[i]];
    baton_scan_columns(scan->scan, numbers, count);
    return shape_init(&scan->shape, columns, count);
}

static bool define(struct scan *scan, const struct definition *given)
{
    baton_scan_transaction(scan->scan, scan->channel->transaction);
    baton_scan_limit(scan->scan, given->limit);
    PyObject *keep = PyList_New(0);
    bool is_well =
        keep && define_order(scan, given, keep) && define_partition(scan, given->partition, keep) &&
        define_filter(scan, given->where) &&
        (given->terms == Py_None ? define_columns(scan, given->columns) : define_terms(scan, given->terms));
    Py_XDECREF(keep);
    return is_well;
}

PyObject *scan_new(struct channel *channel, PyObject *arguments)
{
    struct schema *schema = NULL;
    struct definition given;
    if (!PyArg_ParseTuple(arguments, "O!(zOpOppOzOOK)", &schema_type, &schema, &given.index, &given.low,
                          &given.is_low_included, &given.high, &given.is_high_included, &given.is_descending,
                          &given.partition, &given.where, &given.columns, &given.terms, &given.limit) ||
        !channel_is_usable(channel))
        return NULL;
    struct scan *scan = (struct scan *)PyType_GenericAlloc(&scan_type, 0);
    if (!scan)
        return NULL;
    Py_INCREF(channel);
    Py_INCREF(schema);
    scan->channel = channel;
    scan->schema = schema;
    scan->scan = baton_scan_new(channel->connection, schema->table, given.index);
    if (scan->scan)
        LIST_INSERT_HEAD(&channel->scans, scan, link);
    if (scan->scan ? !define(scan, &given) : !PyErr_NoMemory())
        Py_CLEAR(scan);
    return (PyObject *)scan;
}

static bool enter(struct scan *scan)
{
    if (!scan->scan && channel_is_usable(scan->channel))
        error_raise(BATON_BAD_CALL, "the scan is closed");
    return scan->scan && channel_enter(scan->channel);
}

/* The rows of the next batch that has any. None after the last. */
static PyObject *fetch(struct scan *scan, PyObject *Py_UNUSED(unused))
{
    baton_value values[BATON_COLUMNS_MAX];
    if (!enter(scan))
        return NULL;
    int status = baton_scan_next(scan->scan, values);
    if (!channel_leave(scan->channel, status == BATON_NO_SUCH_ROW ? BATON_OK : status) ||
        !channel_is_usable(scan->channel))
        return NULL;
    if (status == BATON_NO_SUCH_ROW)
        Py_RETURN_NONE;

    /* Making a row may run the garbage collector, and so any code. That may not free the batch. */
    channel_hold(scan->channel);
    PyObject *rows = PyList_New(0);
    for (bool has_row = true; rows && has_row; has_row = baton_scan_take(scan->scan, values)) {
        PyObject *row = shape_make_row(&scan->shape, values);
        if (!row || PyList_Append(rows, row) < 0)
            Py_CLEAR(rows);
        Py_XDECREF(row);
    }
    channel_release(scan->channel);
    return rows;
}

static PyObject *delete_rows(struct scan *scan, PyObject *Py_UNUSED(unused))
{
    uint64_t count = 0;
    if (!enter(scan) || !channel_leave(scan->channel, baton_scan_delete(scan->scan, &count)))
        return NULL;
    return PyLong_FromUnsignedLongLong(count);
}

static PyObject *close_scan(struct scan *scan, PyObject *Py_UNUSED(unused))
{
    if (!scan->channel->holder)
        shut(scan);
    Py_RETURN_NONE;
}

PyTypeObject scan_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "baton._native.Scan",
    .tp_basicsize = sizeof(struct scan),
    .tp_dealloc = (destructor)destroy,
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_methods = (PyMethodDef[]){{"fetch", (PyCFunction)fetch, METH_NOARGS, NULL},
                                  {"delete", (PyCFunction)delete_rows, METH_NOARGS, NULL},
                                  {"close", (PyCFunction)close_scan, METH_NOARGS, NULL},
                                  {0}},
};
