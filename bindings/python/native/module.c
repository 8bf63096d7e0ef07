/* The module, and its way to the exceptions in errors.py. */
#include "native.h"

static PyObject *error_with(int status, PyObject *message)
{
    PyObject *errors = message ? PyImport_ImportModule("baton.errors") : NULL;
    PyObject *error = errors ? PyObject_CallMethod(errors, "error_for", "iiO", status,
                                                   baton_status_class_of(status), message)
                             : NULL;
    Py_XDECREF(errors);
    Py_XDECREF(message);
    return error;
}

static PyObject *referral_to(const char *address, size_t length)
{
    PyObject *text = PyUnicode_DecodeUTF8(address, (Py_ssize_t)length, "replace");
    PyObject *errors = text ? PyImport_ImportModule("baton.errors") : NULL;
    PyObject *error = errors ? PyObject_CallMethod(errors, "referral_to", "O", text) : NULL;
    Py_XDECREF(errors);
    Py_XDECREF(text);
    return error;
}

PyObject *error_new(int status, const char *message, size_t length)
{
    if (status == BATON_OTHER_GROUP && length)
        return referral_to(message, length);
    return error_with(status, length ? PyUnicode_DecodeUTF8(message, (Py_ssize_t)length, "replace")
                                     : PyUnicode_FromString(baton_status_text(status)));
}

PyObject *error_set(PyObject *error)
{
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *error_raise(int status, const char *format, ...)
{
    PyErr_Clear();
    va_list arguments;
    va_start(arguments, format);
    PyObject *error = error_with(status, PyUnicode_FromFormatV(format, arguments));
    va_end(arguments);
    return error_set(error);
}

static PyObject *list_types(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
#define FORMAT(name, code, spelling, kind, width) "si"
#define ARGUMENTS(name, code, spelling, kind, width) , spelling, code
    return Py_BuildValue("{" BATON_TYPE_TABLE(FORMAT) "}" BATON_TYPE_TABLE(ARGUMENTS));
}

static PyMethodDef functions[] = {
    {"connect", channel_connect, METH_VARARGS, NULL},
    {"types", list_types, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "baton._native", .m_size = -1,
                                 .m_methods = functions};

static bool add_constants(PyObject *module)
{
#define CONSTANT(prefix, suffix)                 \
    {                                            \
        .name = #suffix, .value = prefix##suffix \
    }
    static const struct {
        const char *name;
        long value;
    } constants[] = {
        CONSTANT(BATON_WIRE_, READ),        CONSTANT(BATON_WIRE_, READ_COLUMNS),
        CONSTANT(BATON_WIRE_, READ_UNIQUE), CONSTANT(BATON_WIRE_, INSERT),
        CONSTANT(BATON_WIRE_, UPDATE),      CONSTANT(BATON_WIRE_, UPDATE_COLUMNS),
        CONSTANT(BATON_WIRE_, WRITE),       CONSTANT(BATON_WIRE_, DELETE),
        CONSTANT(BATON_, COMMITTED),        CONSTANT(BATON_, SHARED),
        CONSTANT(BATON_, EXCLUSIVE),        CONSTANT(BATON_, COLUMN_NULLABLE),
        CONSTANT(BATON_, COLUMN_KEY),       CONSTANT(BATON_, COLUMN_PARTITION),
    };
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) < 0)
            return false;
    return PyModule_AddStringConstant(module, "VERSION", baton_version()) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = values_init() ? PyModule_Create(&definition) : NULL;
    if (module && (!add_constants(module) || PyModule_AddType(module, &channel_type) < 0 ||
                   PyModule_AddType(module, &schema_type) < 0 || PyModule_AddType(module, &scan_type) < 0))
        Py_CLEAR(module);
    return module;
}
