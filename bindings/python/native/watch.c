/* A channel's watch on a table's changes. A place travels as the bytes of its struct. */
#include "native.h"

PyObject *watch_open(struct channel *channel, PyObject *arguments)
{
    const char *table = NULL, *given_place = NULL;
    unsigned long long epoch = 0;
    Py_ssize_t length = 0;
    if (!PyArg_ParseTuple(arguments, "sKz#", &table, &epoch, &given_place, &length))
        return NULL;
    baton_place place = {0};
    if (given_place && length != sizeof place)
        return PyErr_Format(PyExc_ValueError, "a place has %zu bytes", sizeof place);
    if (given_place)
        memcpy(&place, given_place, sizeof place);
    if (!channel_enter(channel))
        return NULL;
    int status = given_place ? baton_watch_resume(channel->connection, &place, &channel->watch)
                             : baton_watch_open(channel->connection, table, epoch, &channel->watch);
    if (!channel_leave(channel, status))
        return NULL;
    Py_RETURN_NONE;
}

static bool has_watch(const struct channel *channel)
{
    if (!channel_is_usable(channel))
        return false;
    if (!channel->watch)
        error_raise(BATON_BAD_CALL, "the watch is closed");
    return channel->watch != NULL;
}

PyObject *watch_place(struct channel *channel, PyObject *Py_UNUSED(unused))
{
    if (!has_watch(channel))
        return NULL;
    baton_place place = baton_watch_place(channel->watch);
    return PyBytes_FromStringAndSize((const char *)&place, sizeof place);
}

static PyObject *make_row(const baton_change *change)
{
    PyObject *row = PyDict_New();
    for (size_t i = 0; row && i < baton_table_column_count(change->table); i++) {
        const baton_column *column = baton_table_column(change->table, i);
        if (change->kind == BATON_CHANGE_DELETE && !(column->flags & BATON_COLUMN_KEY))
            continue;
        PyObject *value = value_to_python(column, change->row[i]);
        if (!value || PyDict_SetItemString(row, column->name, value) < 0)
            Py_CLEAR(row);
        Py_XDECREF(value);
    }
    return row;
}

PyObject *watch_next(struct channel *channel, PyObject *arguments)
{
    int wait_ms = 0;
    const baton_change *change = NULL;
    if (!PyArg_ParseTuple(arguments, "i", &wait_ms) || !has_watch(channel) || !channel_enter(channel))
        return NULL;
    int status = baton_watch_next(channel->watch, wait_ms, &change);
    if (!channel_leave(channel, status == BATON_NO_SUCH_ROW ? BATON_OK : status) || !has_watch(channel))
        return NULL;
    if (!change)
        Py_RETURN_NONE;
    channel_hold(channel);
    PyObject *result =
        Py_BuildValue("sNKO", change->kind == BATON_CHANGE_PUT ? "put" : "delete", make_row(change),
                      (unsigned long long)change->epoch, change->ends_epoch ? Py_True : Py_False);
    channel_release(channel);
    return result;
}
