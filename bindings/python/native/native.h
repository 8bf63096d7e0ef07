/* baton._native: libbaton for the package in src/baton, which decides about retries, threads and schema
 * changes. _native.pyi lists what it offers. Every function needs the GIL, unless it says otherwise. One that
 * returns false or NULL has set an exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <baton/query.h>
#include <baton/watch.h>
#include <sys/queue.h>

/* ---- module.c ---- */

/* The exception for a status, not raised. Without a message, it has the status's own. */
PyObject *error_new(int status, const char *message, size_t length);
/* Raises it, and takes its reference. Takes NULL, and returns NULL. */
PyObject *error_set(PyObject *error);
/* Raises it, with a message as for PyUnicode_FromFormat(). Returns NULL. */
PyObject *error_raise(int status, const char *format, ...);

/* ---- values.c ---- */

bool values_init(void);
/* `keep` is a list. It gets the objects that the value points into. */
bool value_from_python(const baton_column *column, PyObject *object, PyObject *keep, baton_value *value);
PyObject *value_to_python(const baton_column *column, baton_value value);

/* ---- schema.c ---- */

/* The names and types of the values that make up a dict. */
struct shape {
    size_t count;
    baton_column *columns;
    PyObject *names; /* a tuple */
    PyObject *blank; /* a dict with these names. To copy it is faster than to let a new one grow */
};

/* The columns' names need not outlive the call. Free it after a failure too. */
bool shape_init(struct shape *shape, const baton_column *columns, size_t count);
void shape_free(struct shape *shape);
PyObject *shape_make_row(const struct shape *shape, const baton_value *values);

/* One version of a table. It never changes, so threads share it. */
struct schema {
    PyObject ob_base;
    baton_table *table;
    struct shape shape;
    PyObject *numbers; /* of the columns, by name */
    uint16_t key_columns[BATON_KEY_COLUMNS_MAX];
    size_t key_count;
};

extern PyTypeObject schema_type;

/* Takes over `table`, on failure too. */
PyObject *schema_new(baton_table *table);
bool table_find_column(const baton_table *table, PyObject *name, uint16_t *number);
/* The same, but quicker for a name that is spelled as in the table. */
bool schema_find_column(const struct schema *schema, PyObject *name, uint16_t *number);
/* `names` is a tuple. `numbers` has room for BATON_COLUMNS_MAX. */
bool schema_find_columns(const struct schema *schema, PyObject *names, uint16_t *numbers);
/* Its number, or -1 with an exception. */
int schema_find_index(const struct schema *schema, const char *name);

/* Which columns a key is for. */
struct key_form {
    const uint16_t *columns;
    size_t count;
    bool may_be_prefix;
};

/* A key is one value, a tuple or list of them, or a dict. Returns how many values it has, or -1 with an
 * exception. */
Py_ssize_t schema_read_key(const struct schema *schema, struct key_form form, PyObject *key, PyObject *keep,
                           baton_value *values);

/* ---- channel.c ---- */

/* A logical connection, with at most one transaction or watch. One thread at a time. */
struct channel {
    PyObject ob_base;
    baton_connection *connection; /* NULL once it is closed */
    baton_transaction *transaction;
    baton_watch *watch;
    int timeout_ms;
    pid_t process;         /* that opened it. No other may touch the socket */
    PyThreadState *holder; /* the thread that is in the library, if any */
    bool is_closing;       /* when that thread leaves */
    LIST_HEAD(, scan) scans;
    PyObject *weak_references;
};

extern PyTypeObject channel_type;

PyObject *channel_connect(PyObject *module, PyObject *arguments);
/* Whether it is open, and no other thread is in it. */
bool channel_is_usable(const struct channel *channel);
/* Between these two, a close is put off. */
void channel_hold(struct channel *channel);
void channel_release(struct channel *channel);
/* Holds it and releases the GIL, if the channel is usable. */
bool channel_enter(struct channel *channel);
/* Takes the GIL back. It raises a status that is an error, unless a signal's handler has raised first. The
 * channel may be closed afterwards. */
bool channel_leave(struct channel *channel, int status);

/* ---- operations.c, dictionary.c, watch.c and scan.c: methods of a channel ---- */

PyObject *operations_run(struct channel *channel, PyObject *arguments);

PyObject *dictionary_open(struct channel *channel, PyObject *arguments);
PyObject *dictionary_list(struct channel *channel, PyObject *unused);
PyObject *dictionary_create(struct channel *channel, PyObject *arguments);
PyObject *dictionary_drop(struct channel *channel, PyObject *arguments);
PyObject *dictionary_rename(struct channel *channel, PyObject *arguments);
PyObject *dictionary_add_column(struct channel *channel, PyObject *arguments);
PyObject *dictionary_drop_column(struct channel *channel, PyObject *arguments);
PyObject *dictionary_create_index(struct channel *channel, PyObject *arguments);
PyObject *dictionary_drop_index(struct channel *channel, PyObject *arguments);

PyObject *watch_open(struct channel *channel, PyObject *arguments);
PyObject *watch_next(struct channel *channel, PyObject *arguments);
PyObject *watch_place(struct channel *channel, PyObject *unused);

extern PyTypeObject scan_type;

PyObject *scan_new(struct channel *channel, PyObject *arguments);
void scan_close_all(struct channel *channel);
