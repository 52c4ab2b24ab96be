/* Raising wick.Error. */
#include "binding.h"

PyObject *error_type;

bool refuse(const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyErr_FormatV(error_type, format, values);
    va_end(values);
    return false;
}

bool succeeded(wick_status status) {
    return status == WICK_OK || refuse("%s", wick_error_message());
}

static PyObject *take_exception(void) {
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return exception;
}

bool blame(const char *op, const char *operand) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) /* such as KeyboardInterrupt */
        return false;
    const bool is_ours = PyErr_ExceptionMatches(error_type);
    PyObject *cause = take_exception();
    refuse(is_ours ? "%s: %s %S" : "%s: %s cannot be used: %S", op, operand, cause);
    PyObject *raised = take_exception();
    if (!is_ours)
        PyException_SetCause(raised, Py_NewRef(cause));
    PyErr_SetObject((PyObject *)Py_TYPE(raised), raised);
    Py_DECREF(raised);
    Py_DECREF(cause);
    return false;
}
