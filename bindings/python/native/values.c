/* Python's values to a column's, and back. What a column would change is refused; only floats are rounded. */
#include "native.h"

#include <datetime.h>

enum { US_PER_SECOND = 1000000 };

/* Set once, at the import. */
static PyObject *decimal_type, *first_instant, *first_day;

bool values_init(void)
{
    PyDateTime_IMPORT;
    PyObject *decimal = PyDateTimeAPI ? PyImport_ImportModule("decimal") : NULL;
    if (!decimal)
        return false;
    decimal_type = PyObject_GetAttrString(decimal, "Decimal");
    Py_DECREF(decimal);
    first_day = PyDate_FromDate(1970, 1, 1);
    first_instant = PyDateTimeAPI->DateTime_FromDateAndTime(1970, 1, 1, 0, 0, 0, 0, PyDateTime_TimeZone_UTC,
                                                            PyDateTimeAPI->DateTimeType);
    return decimal_type && first_day && first_instant;
}

static bool refuse_type(const baton_column *column, PyObject *object, const char *wanted)
{
    error_raise(BATON_TYPE_MISMATCH, "column %s (%s) takes %s, not %s", column->name,
                baton_type_name(column->type), wanted, Py_TYPE(object)->tp_name);
    return false;
}

static bool refuse_value(const baton_column *column, const char *cause)
{
    error_raise(BATON_OUT_OF_RANGE, "column %s (%s): %s", column->name, baton_type_name(column->type), cause);
    return false;
}

static bool from_integer(const baton_column *column, PyObject *object, baton_value *value)
{
    if (!PyIndex_Check(object))
        return refuse_type(column, object, column->type == BATON_TYPE_BOOL ? "bool" : "int");
    PyObject *number = PyNumber_Index(object);
    if (!number)
        return false;
    int overflow = 0;
    *value = baton_int(PyLong_AsLongLongAndOverflow(number, &overflow));
    if (overflow)
        *value = baton_uint(PyLong_AsUnsignedLongLong(number));
    Py_DECREF(number);
    return !(overflow && PyErr_Occurred()) || refuse_value(column, baton_status_text(BATON_OUT_OF_RANGE));
}

static bool from_real(const baton_column *column, PyObject *object, baton_value *value)
{
    if (!PyFloat_Check(object) && PyIndex_Check(object)) {
        if (!from_integer(column, object, value))
            return false;
        long double exact =
            value->kind == BATON_KIND_INT ? (long double)value->integer : (long double)value->natural;
        *value = baton_real(column->type == BATON_TYPE_FLOAT32 ? (float)exact : (double)exact);
        return value->real == exact ||
               refuse_value(column, "the int would be rounded; give a float if it may be");
    }
    const PyNumberMethods *methods = Py_TYPE(object)->tp_as_number;
    if (!methods || !methods->nb_float || PyObject_TypeCheck(object, (PyTypeObject *)decimal_type))
        return refuse_type(column, object, "float");
    *value = baton_real(PyFloat_AsDouble(object));
    return !PyErr_Occurred();
}

/* Whether its first digit is near enough to the point. One such as 1E+999999999 must not be written out. */
static bool has_moderate_exponent(PyObject *decimal)
{
    PyObject *number = PyObject_CallMethod(decimal_type, "adjusted", "O", decimal);
    bool is_moderate = number && llabs(PyLong_AsLongLong(number)) <= BATON_DECIMAL_DIGITS_MAX;
    Py_XDECREF(number);
    return is_moderate;
}

static bool from_decimal(const baton_column *column, PyObject *object, baton_value *value)
{
    if (PyIndex_Check(object))
        return from_integer(column, object, value);
    if (!PyObject_TypeCheck(object, (PyTypeObject *)decimal_type))
        return refuse_type(column, object, "Decimal");
    /* All by Decimal's own methods, which a subclass can't replace, and which heed no context's precision. */
    *value = baton_decimal(0, 0);
    if (!((PyTypeObject *)decimal_type)->tp_as_number->nb_bool(object))
        return true;
    PyObject *digits = has_moderate_exponent(object)
                           ? PyObject_CallMethod(decimal_type, "__format__", "Os", object, "f")
                           : NULL;
    const char *text = digits ? PyUnicode_AsUTF8(digits) : NULL;
    bool fits = text && !baton_value_parse(BATON_TYPE_DECIMAL, text, value);
    Py_XDECREF(digits);
    return fits || (!PyErr_Occurred() && refuse_value(column, "the value is no number of at most 18 digits"));
}

static bool from_time_since(PyObject *origin, PyObject *object, baton_value *value)
{
    /* By the base class, as a subclass may give another kind of difference. */
    PyObject *time = Py_TYPE(origin)->tp_as_number->nb_subtract(object, origin);
    if (!time)
        return false;
    *value = baton_int(PyDateTime_DELTA_GET_DAYS(time) * BATON_US_PER_DAY +
                       PyDateTime_DELTA_GET_SECONDS(time) * (int64_t)US_PER_SECOND +
                       PyDateTime_DELTA_GET_MICROSECONDS(time));
    Py_DECREF(time);
    return true;
}

/* As a Timestamp of pandas may. */
static bool has_nanoseconds(PyObject *object)
{
    PyObject *count = PyDateTime_CheckExact(object) ? NULL : PyObject_GetAttrString(object, "nanosecond");
    bool has_some = count && PyObject_IsTrue(count) == 1;
    Py_XDECREF(count);
    PyErr_Clear();
    return has_some;
}

static bool from_timestamp(const baton_column *column, PyObject *object, baton_value *value)
{
    if (!PyDateTime_Check(object))
        return refuse_type(column, object, "datetime");
    if (has_nanoseconds(object))
        return refuse_value(column, "the value has nanoseconds, and the column only microseconds");
    if (!from_time_since(first_instant, object, value)) {
        if (PyErr_ExceptionMatches(PyExc_TypeError))
            error_raise(BATON_TYPE_MISMATCH, "column %s (timestamp) takes a datetime with a time zone",
                        column->name);
        return false;
    }
    return (value->integer >= BATON_DATE_MIN && value->integer < BATON_DATE_MAX + BATON_US_PER_DAY) ||
           refuse_value(column, "in UTC, the time lies outside the years 1 to 9999");
}

static bool from_text(const baton_column *column, PyObject *object, PyObject *keep, baton_value *value)
{
    if (!PyUnicode_Check(object))
        return refuse_type(column, object, "str");
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(object, &length);
    *value = baton_bytes(text, (size_t)length);
    return text && PyList_Append(keep, object) == 0;
}

static bool from_bytes(const baton_column *column, PyObject *object, PyObject *keep, baton_value *value)
{
    if (!PyObject_CheckBuffer(object))
        return refuse_type(column, object, "bytes");
    /* Another thread might change a bytearray once the GIL is released, so this copies all but bytes. */
    PyObject *bytes = PyBytes_FromObject(object);
    if (!bytes)
        return false;
    *value = baton_bytes(PyBytes_AS_STRING(bytes), (size_t)PyBytes_GET_SIZE(bytes));
    bool is_kept = PyList_Append(keep, bytes) == 0;
    Py_DECREF(bytes);
    return is_kept;
}

bool value_from_python(const baton_column *column, PyObject *object, PyObject *keep, baton_value *value)
{
    *value = baton_null();
    if (object == Py_None)
        return true;
    switch (column->type) {
    case BATON_TYPE_FLOAT32:
    case BATON_TYPE_FLOAT64:
        return from_real(column, object, value);
    case BATON_TYPE_DECIMAL:
        return from_decimal(column, object, value);
    case BATON_TYPE_TIMESTAMP:
        return from_timestamp(column, object, value);
    case BATON_TYPE_DATE:
        return PyDate_Check(object) && !PyDateTime_Check(object) ? from_time_since(first_day, object, value)
                                                                 : refuse_type(column, object, "date");
    case BATON_TYPE_TEXT:
        return from_text(column, object, keep, value);
    case BATON_TYPE_BYTES:
    case BATON_TYPE_BINARY:
        return from_bytes(column, object, keep, value);
    default:
        return from_integer(column, object, value);
    }
}

static PyObject *to_time(const baton_column *column, int64_t us)
{
    if (us < BATON_DATE_MIN || us >= BATON_DATE_MAX + BATON_US_PER_DAY)
        return error_raise(BATON_OUT_OF_RANGE,
                           "column %s holds %lld microseconds since 1970, which no datetime can",
                           column->name, (long long)us);
    PyObject *time = PyDelta_FromDSU((int)(us / BATON_US_PER_DAY),
                                     (int)(us % BATON_US_PER_DAY / US_PER_SECOND), (int)(us % US_PER_SECOND));
    PyObject *sum =
        time ? PyNumber_Add(column->type == BATON_TYPE_DATE ? first_day : first_instant, time) : NULL;
    Py_XDECREF(time);
    return sum;
}

static PyObject *to_decimal(baton_value value)
{
    char text[40];
    snprintf(text, sizeof text, "%lldE-%u", (long long)value.integer, value.length);
    return PyObject_CallFunction(decimal_type, "s", text);
}

PyObject *value_to_python(const baton_column *column, baton_value value)
{
    if (value.kind == BATON_KIND_NULL)
        Py_RETURN_NONE;
    if (column->type == BATON_TYPE_TIMESTAMP || column->type == BATON_TYPE_DATE)
        return to_time(column, value.integer);
    if (column->type == BATON_TYPE_BOOL)
        return PyBool_FromLong(value.natural != 0);
    switch (value.kind) {
    case BATON_KIND_INT:
        return PyLong_FromLongLong(value.integer);
    case BATON_KIND_UINT:
        return PyLong_FromUnsignedLongLong(value.natural);
    case BATON_KIND_REAL:
        return PyFloat_FromDouble(value.real);
    case BATON_KIND_DECIMAL:
        return to_decimal(value);
    default:
        return column->type == BATON_TYPE_TEXT ? PyUnicode_DecodeUTF8(value.bytes, value.length, NULL)
                                               : PyBytes_FromStringAndSize(value.bytes, value.length);
    }
}
