/* A logical connection's life, its transaction, and the way into the library without the GIL. */
#include "native.h"

#include <unistd.h>

/* Lets Python's signal handlers run. What one raises stays set until the wait has ended. No GIL. */
static int should_stop(void *Py_UNUSED(context))
{
    PyGILState_STATE state = PyGILState_Ensure();
    bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    return has_raised;
}

static struct channel *create(int timeout_ms)
{
    struct channel *channel = (struct channel *)PyType_GenericAlloc(&channel_type, 0);
    if (channel) {
        channel->timeout_ms = timeout_ms;
        channel->process = getpid();
    }
    return channel;
}

/* A forked child leaves all as it is: a close would send rollbacks and TLS's farewell on its parent's socket.
 */
static void shut(struct channel *channel)
{
    if (channel->process != getpid())
        return;
    channel->is_closing = true;
    if (channel->holder)
        return;
    scan_close_all(channel);
    baton_set_timeout(channel->connection, 0); /* a close tells the node, and does not wait for it */
    baton_watch_close(channel->watch);
    baton_close(channel->connection);
    channel->watch = NULL;
    channel->connection = NULL;
    channel->transaction = NULL;
}

static void destroy(struct channel *channel)
{
    if (channel->weak_references)
        PyObject_ClearWeakRefs((PyObject *)channel);
    shut(channel);
    PyObject_Free(channel);
}

bool channel_is_usable(const struct channel *channel)
{
    if (channel->process != getpid())
        error_raise(BATON_BAD_CALL, "a transaction or scan can't go on in a forked process");
    else if (channel->is_closing)
        error_raise(BATON_BAD_CALL, "the connection is closed");
    else if (channel->holder)
        error_raise(BATON_BAD_CALL, "a signal's handler can't use the transaction that it interrupted");
    else
        return true;
    return false;
}

void channel_hold(struct channel *channel)
{
    channel->holder = PyThreadState_Get();
}

void channel_release(struct channel *channel)
{
    channel->holder = NULL;
    if (channel->is_closing)
        shut(channel);
}

bool channel_enter(struct channel *channel)
{
    if (!channel_is_usable(channel))
        return false;
    channel_hold(channel);
    PyEval_SaveThread();
    return true;
}

bool channel_leave(struct channel *channel, int status)
{
    PyEval_RestoreThread(channel->holder);
    const baton_result *last = baton_last_result(channel->connection);
    if (status == BATON_OTHER_GROUP && last->status == status && !PyErr_Occurred())
        error_set(error_new(status, last->data, last->length));
    if (status != BATON_OK && !PyErr_Occurred()) {
        const char *cause = baton_error(channel->connection);
        bool is_of_this_call = baton_state(channel->connection) == status || last->status == status;
        error_raise(status, "%s", is_of_this_call && *cause ? cause : baton_status_text(status));
    }
    channel_release(channel);
    return !PyErr_Occurred();
}

PyObject *channel_connect(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    baton_options options = {.size = sizeof options, .should_stop = should_stop};
    if (!PyArg_ParseTuple(arguments, "siizzpzzzzpip", &options.host, &options.port, &options.timeout_ms,
                          &options.user, &options.password, &options.tls, &options.tls_ca_file,
                          &options.tls_cert_file, &options.tls_key_file, &options.tls_server_name,
                          &options.reconnect, &options.reconnect_wait_ms, &options.for_tables))
        return NULL;
    struct channel *channel = create(options.timeout_ms);
    if (channel && !(channel_enter(channel) &&
                     channel_leave(channel, baton_connect_with(&channel->connection, &options))))
        Py_CLEAR(channel);
    return (PyObject *)channel;
}

static PyObject *share(struct channel *channel, PyObject *Py_UNUSED(unused))
{
    struct channel *shared = channel_is_usable(channel) ? create(channel->timeout_ms) : NULL;
    int status = shared ? baton_share(&shared->connection, channel->connection) : BATON_OK;
    if (status == BATON_OK)
        return (PyObject *)shared;
    Py_DECREF(shared);
    return error_raise(status, "%s", baton_status_text(status));
}

static PyObject *close_channel(struct channel *channel, PyObject *Py_UNUSED(unused))
{
    shut(channel);
    Py_RETURN_NONE;
}

/* In a forked child, so that it does not keep its parent's socket open. */
static PyObject *close_inherited_descriptor(struct channel *channel, PyObject *Py_UNUSED(unused))
{
    if (channel->connection && channel->process != getpid())
        close(baton_descriptor(channel->connection));
    channel->connection = NULL;
    Py_RETURN_NONE;
}

static PyObject *reconnect(struct channel *channel, PyObject *Py_UNUSED(unused))
{
    if (!channel_enter(channel) || !channel_leave(channel, baton_reconnect(channel->connection)))
        return NULL;
    return PyLong_FromUnsignedLongLong(baton_reconnections(channel->connection));
}

/* _transaction.py decides which errors end a transaction, so that it can survive a change to a table. */
static PyObject *begin(struct channel *channel, PyObject *Py_UNUSED(unused))
{
    if (!channel_enter(channel) ||
        !channel_leave(channel, baton_begin(channel->connection, &channel->transaction)))
        return NULL;
    baton_ignore_errors(channel->transaction, true);
    Py_RETURN_NONE;
}

/* No GIL. */
static baton_transaction *take_transaction(struct channel *channel)
{
    baton_transaction *transaction = channel->transaction;
    channel->transaction = NULL;
    baton_ignore_errors(transaction, false);
    return transaction;
}

static PyObject *commit(struct channel *channel, PyObject *Py_UNUSED(unused))
{
    if (!channel_enter(channel) ||
        !channel_leave(channel,
                       baton_await(channel->connection, baton_commit(take_transaction(channel), NULL, NULL))))
        return NULL;
    Py_RETURN_NONE;
}

/* It neither waits nor fails, as it runs while an exception is on its way. */
static PyObject *rollback(struct channel *channel, PyObject *Py_UNUSED(unused))
{
    if (channel->transaction && !channel->holder && channel->process == getpid()) {
        scan_close_all(channel);
        baton_rollback(take_transaction(channel), NULL, NULL);
        baton_send(channel->connection);
    }
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"share", (PyCFunction)share, METH_NOARGS, NULL},
    {"close", (PyCFunction)close_channel, METH_NOARGS, NULL},
    {"close_inherited_descriptor", (PyCFunction)close_inherited_descriptor, METH_NOARGS, NULL},
    {"reconnect", (PyCFunction)reconnect, METH_NOARGS, NULL},
    {"begin", (PyCFunction)begin, METH_NOARGS, NULL},
    {"commit", (PyCFunction)commit, METH_NOARGS, NULL},
    {"rollback", (PyCFunction)rollback, METH_NOARGS, NULL},
    {"run", (PyCFunction)operations_run, METH_VARARGS, NULL},
    {"scan", (PyCFunction)scan_new, METH_VARARGS, NULL},
    {"open_watch", (PyCFunction)watch_open, METH_VARARGS, NULL},
    {"next_change", (PyCFunction)watch_next, METH_VARARGS, NULL},
    {"watch_place", (PyCFunction)watch_place, METH_NOARGS, NULL},
    {"open_table", (PyCFunction)dictionary_open, METH_VARARGS, NULL},
    {"list_tables", (PyCFunction)dictionary_list, METH_NOARGS, NULL},
    {"create_table", (PyCFunction)dictionary_create, METH_VARARGS, NULL},
    {"drop_table", (PyCFunction)dictionary_drop, METH_VARARGS, NULL},
    {"rename_table", (PyCFunction)dictionary_rename, METH_VARARGS, NULL},
    {"add_column", (PyCFunction)dictionary_add_column, METH_VARARGS, NULL},
    {"drop_column", (PyCFunction)dictionary_drop_column, METH_VARARGS, NULL},
    {"create_index", (PyCFunction)dictionary_create_index, METH_VARARGS, NULL},
    {"drop_index", (PyCFunction)dictionary_drop_index, METH_VARARGS, NULL},
    {0},
};

PyTypeObject channel_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "baton._native.Channel",
    .tp_basicsize = sizeof(struct channel),
    .tp_dealloc = (destructor)destroy,
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_weaklistoffset = offsetof(struct channel, weak_references),
    .tp_methods = methods,
};
