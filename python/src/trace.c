/* wick.span, and starting and stopping traces. A span is a C type so that it costs little. */
#include "binding.h"

typedef struct span_object {
    PyObject_HEAD PyObject *name;
} span_object;

static PyObject *create(PyObject *type, PyObject *const *values, size_t flags, PyObject *keywords) {
    if (PyVectorcall_NARGS(flags) != 1 || keywords || !PyUnicode_Check(values[0])) {
        refuse("span: it takes a name, as in wick.span(\"attention\")");
        return NULL;
    }
    span_object *span = PyObject_New(span_object, (PyTypeObject *)type);
    if (span)
        span->name = Py_NewRef(values[0]);
    return (PyObject *)span;
}

static PyObject *create_slowly(PyTypeObject *type, PyObject *values, PyObject *keywords) {
    return PyVectorcall_Call((PyObject *)type, values, keywords);
}

static void release(PyObject *self) {
    Py_DECREF(((span_object *)self)->name);
    PyObject_Free(self);
}

static PyObject *enter(PyObject *self, PyObject *unused) {
    (void)unused;
    if (!wick_trace_is_on())
        Py_RETURN_NONE;
    PyObject *name = PyUnicode_AsEncodedString(((span_object *)self)->name, "utf-8", "replace");
    if (!name)
        return NULL;
    wick_span_begin(PyBytes_AS_STRING(name));
    Py_DECREF(name);
    Py_RETURN_NONE;
}

static PyObject *leave(PyObject *self, PyObject *const *values, Py_ssize_t count) {
    (void)self, (void)values, (void)count;
    wick_span_end();
    Py_RETURN_NONE;
}

static PyObject *decorate(PyObject *self, PyObject *values, PyObject *keywords) {
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(values, keywords, "O:span", (char *[]){"", NULL}, &function))
        return NULL;
    return call_package("wick._trace", "decorate", "(OO)", self, function);
}

static PyMethodDef methods[] = {
    {"__enter__", enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))leave, METH_FASTCALL, NULL},
    {0}};

PyTypeObject span_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "wick.span",
    .tp_doc = "span(name, /)\n--\n\n"
              "Names a stretch of this thread's time in a trace: a `with` block, or each call of\n"
              "a function that it decorates. Spans nest, and do nothing unless a trace is on.",
    .tp_basicsize = sizeof(span_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = create_slowly,
    .tp_vectorcall = create,
    .tp_dealloc = release,
    .tp_call = decorate,
    .tp_methods = methods,
};

PyObject *start_trace(PyObject *module, PyObject *values) {
    (void)module;
    PyObject *path;
    long long limit;
    if (!PyArg_ParseTuple(values, "O&L", PyUnicode_FSConverter, &path, &limit))
        return NULL;
    const wick_status status = wick_trace_start(
        PyBytes_AS_STRING(path), WICK_OPTIONS(wick_trace_options, .limit = (uint64_t)limit));
    Py_DECREF(path);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

PyObject *stop_trace(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyThreadState *thread = PyEval_SaveThread();
    const wick_status status = wick_trace_stop();
    PyEval_RestoreThread(thread);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

PyObject *flush_trace(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyThreadState *thread = PyEval_SaveThread();
    wick_trace_flush();
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

PyObject *is_tracing(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyBool_FromLong(wick_trace_is_on());
}
