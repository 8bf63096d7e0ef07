/* An open table: its names, and the way from them to numbers and from values to dicts. */
#include "native.h"

bool shape_init(struct shape *shape, const baton_column *columns, size_t count)
{
    *shape =
        (struct shape){count, PyMem_New(baton_column, count), PyTuple_New((Py_ssize_t)count), PyDict_New()};
    if (!shape->columns || !shape->names || !shape->blank) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        PyObject *name = PyUnicode_FromString(columns[i].name);
        if (!name)
            return false;
        PyTuple_SET_ITEM(shape->names, i, name);
        shape->columns[i] = columns[i];
        shape->columns[i].name = PyUnicode_AsUTF8(name);
        if (!shape->columns[i].name || PyDict_SetItem(shape->blank, name, Py_None) < 0)
            return false;
    }
    return true;
}

void shape_free(struct shape *shape)
{
    PyMem_Free(shape->columns);
    Py_XDECREF(shape->names);
    Py_XDECREF(shape->blank);
}

PyObject *shape_make_row(const struct shape *shape, const baton_value *values)
{
    PyObject *row = PyDict_Copy(shape->blank);
    for (size_t i = 0; row && i < shape->count; i++) {
        PyObject *value = value_to_python(&shape->columns[i], values[i]);
        if (!value || PyDict_SetItem(row, PyTuple_GET_ITEM(shape->names, i), value) < 0)
            Py_CLEAR(row);
        Py_XDECREF(value);
    }
    return row;
}

static bool learn_columns(struct schema *schema)
{
    baton_column columns[BATON_COLUMNS_MAX] = {0};
    size_t count = baton_table_column_count(schema->table);
    for (size_t i = 0; i < count; i++) {
        columns[i] = *baton_table_column(schema->table, i);
        if (columns[i].flags & BATON_COLUMN_KEY)
            schema->key_columns[schema->key_count++] = (uint16_t)i;
    }
    schema->numbers = PyDict_New();
    bool is_well = schema->numbers && shape_init(&schema->shape, columns, count);
    for (size_t i = 0; is_well && i < count; i++) {
        PyObject *number = PyLong_FromSize_t(i);
        is_well =
            number && PyDict_SetItem(schema->numbers, PyTuple_GET_ITEM(schema->shape.names, i), number) == 0;
        Py_XDECREF(number);
    }
    return is_well;
}

PyObject *schema_new(baton_table *table)
{
    struct schema *schema = (struct schema *)PyType_GenericAlloc(&schema_type, 0);
    if (!schema) {
        baton_table_free(table);
        return NULL;
    }
    schema->table = table;
    if (!learn_columns(schema))
        Py_CLEAR(schema);
    return (PyObject *)schema;
}

static void destroy(struct schema *schema)
{
    shape_free(&schema->shape);
    Py_XDECREF(schema->numbers);
    baton_table_free(schema->table);
    PyObject_Free(schema);
}

bool table_find_column(const baton_table *table, PyObject *name, uint16_t *number)
{
    Py_ssize_t length = 0;
    const char *text = PyUnicode_Check(name) ? PyUnicode_AsUTF8AndSize(name, &length) : NULL;
    int found = text && strlen(text) == (size_t)length ? baton_table_find_column(table, text) : -1;
    if (found < 0)
        error_raise(BATON_NO_SUCH_COLUMN, "table %s has no column %R", baton_table_name(table), name);
    *number = (uint16_t)found;
    return found >= 0;
}

bool schema_find_column(const struct schema *schema, PyObject *name, uint16_t *number)
{
    PyObject *known = PyUnicode_Check(name) ? PyDict_GetItem(schema->numbers, name) : NULL;
    if (!known)
        return table_find_column(schema->table, name, number);
    *number = (uint16_t)PyLong_AsLong(known);
    return true;
}

bool schema_find_columns(const struct schema *schema, PyObject *names, uint16_t *numbers)
{
    if (!PyTuple_Check(names) || PyTuple_GET_SIZE(names) < 1 || PyTuple_GET_SIZE(names) > BATON_COLUMNS_MAX) {
        PyErr_Format(PyExc_ValueError, "name from 1 to %d columns", BATON_COLUMNS_MAX);
        return false;
    }
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(names); i++)
        if (!schema_find_column(schema, PyTuple_GET_ITEM(names, i), &numbers[i]))
            return false;
    return true;
}

int schema_find_index(const struct schema *schema, const char *name)
{
    int number = baton_table_find_index(schema->table, name);
    if (number < 0)
        error_raise(BATON_NO_SUCH_INDEX, "table %s has no index '%s'", baton_table_name(schema->table), name);
    return number;
}

/* A tuple of these objects. */
static PyObject *pick(PyObject *all, const uint16_t *numbers, size_t count)
{
    PyObject *picked = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; picked && i < count; i++) {
        PyObject *item = PyTuple_GET_ITEM(all, numbers[i]);
        Py_INCREF(item);
        PyTuple_SET_ITEM(picked, i, item);
    }
    return picked;
}

/* A dict may have other columns too, so that a row serves as its own key. */
static PyObject *parts_of_key(const struct schema *schema, struct key_form form, PyObject *key)
{
    if (PyTuple_Check(key) || PyList_Check(key))
        return PySequence_Tuple(key);
    if (!PyDict_Check(key))
        return PyTuple_Pack(1, key);
    PyObject *found[BATON_KEY_COLUMNS_MAX], *parts = NULL;
    Py_ssize_t count = 0;
    while ((size_t)count < form.count &&
           (found[count] = PyDict_GetItem(key, PyTuple_GET_ITEM(schema->shape.names, form.columns[count]))))
        Py_INCREF(found[count++]);
    parts = PyTuple_New(count);
    for (Py_ssize_t i = 0; i < count; i++) {
        if (parts)
            PyTuple_SET_ITEM(parts, i, found[i]);
        else
            Py_DECREF(found[i]);
    }
    return parts;
}

Py_ssize_t schema_read_key(const struct schema *schema, struct key_form form, PyObject *key, PyObject *keep,
                           baton_value *values)
{
    PyObject *parts = parts_of_key(schema, form, key);
    if (!parts)
        return -1;
    Py_ssize_t count = PyTuple_GET_SIZE(parts);
    if ((size_t)count > form.count ||
        (size_t)count < (form.may_be_prefix || form.count == 0 ? 1 : form.count)) {
        PyObject *names = pick(schema->shape.names, form.columns, form.count);
        if (names)
            error_raise(BATON_TYPE_MISMATCH, "%R does not match the columns %R", key, names);
        Py_XDECREF(names);
        count = -1;
    }
    for (Py_ssize_t i = 0; i < count; i++)
        if (!value_from_python(&schema->shape.columns[form.columns[i]], PyTuple_GET_ITEM(parts, i), keep,
                               &values[i]))
            count = -1;
    Py_DECREF(parts);
    return count;
}

static PyObject *describe_column(const struct schema *schema, size_t number)
{
    const baton_column *column = &schema->shape.columns[number];
    return Py_BuildValue("ssIIN", column->name, baton_type_name(column->type), column->size, column->flags,
                         value_to_python(column, column->default_value));
}

static PyObject *describe_index(const struct schema *schema, size_t number)
{
    const baton_index *index = baton_table_index(schema->table, number);
    return Py_BuildValue("sNN", index->name, pick(schema->shape.names, index->columns, index->column_count),
                         PyBool_FromLong(index->flags & BATON_INDEX_UNIQUE));
}

static PyObject *describe_each(const struct schema *schema,
                               PyObject *(*describe_one)(const struct schema *, size_t), size_t count)
{
    PyObject *all = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; all && i < count; i++) {
        PyObject *one = describe_one(schema, i);
        if (one)
            PyList_SET_ITEM(all, i, one);
        else
            Py_CLEAR(all);
    }
    return all;
}

static PyObject *describe(struct schema *schema, PyObject *Py_UNUSED(unused))
{
    uint32_t seconds = 0;
    int ttl_column = baton_table_ttl(schema->table, &seconds);
    PyObject *columns = describe_each(schema, describe_column, schema->shape.count);
    if (!columns)
        return NULL;
    return Py_BuildValue("sNNzIN", baton_table_name(schema->table), columns,
                         describe_each(schema, describe_index, baton_table_index_count(schema->table)),
                         ttl_column < 0 ? NULL : schema->shape.columns[ttl_column].name, seconds,
                         PyBool_FromLong(baton_table_flags(schema->table) & BATON_TABLE_TEMPORARY));
}

PyTypeObject schema_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "baton._native.Schema",
    .tp_basicsize = sizeof(struct schema),
    .tp_dealloc = (destructor)destroy,
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_methods = (PyMethodDef[]){{"describe", (PyCFunction)describe, METH_NOARGS, NULL}, {0}},
};
