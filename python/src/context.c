/* The contexts that calls use. A call holds a reference to its context's capsule, so replacing a
 * context destroys it only when the last call on it has returned. */
#include "binding.h"

enum {
    MAX_STREAMS = 64 /* contexts kept, for a program that makes streams without end */
};

static PyObject *cpu_context;        /* null until the first call */
static PyObject *stream_contexts[2]; /* for calls that defer errors, and for those that check */
static uint64_t used_gpus;           /* a bit for each */

PyObject *defers_errors;

static void destroy(PyObject *capsule) {
    wick_context_destroy(PyCapsule_GetPointer(capsule, NULL));
}

static PyObject *new_context(const wick_context_options *options) {
    wick_context *context;
    if (!succeeded(wick_context_create(options, &context)))
        return NULL;
    PyObject *capsule = PyCapsule_New(context, NULL, destroy);
    if (!capsule)
        wick_context_destroy(context);
    return capsule;
}

static PyObject *context_of_stream(void *stream) {
    PyObject *defers;
    if (PyContextVar_Get(defers_errors, Py_False, &defers) != 0)
        return NULL;
    const bool checks = defers != Py_True;
    Py_DECREF(defers);
    if (!stream_contexts[checks] && !(stream_contexts[checks] = PyDict_New()))
        return NULL;
    PyObject *known = stream_contexts[checks];
    PyObject *key = PyLong_FromVoidPtr(stream);
    PyObject *capsule = key ? Py_XNewRef(PyDict_GetItem(known, key)) : NULL;
    if (key && !capsule) {
        if (PyDict_GET_SIZE(known) >= MAX_STREAMS)
            PyDict_Clear(known);
        capsule = new_context(WICK_OPTIONS(wick_context_options, .threads = 1, .stream = stream,
                                           .checks_data = checks));
        if (capsule && PyDict_SetItem(known, key, capsule) != 0)
            Py_CLEAR(capsule);
    }
    Py_XDECREF(key);
    return capsule;
}

PyObject *hold_context(wick_device device, void *stream, wick_context **context) {
    if (device.type == WICK_CPU && !cpu_context)
        cpu_context = new_context(NULL);
    int gpus;
    if (device.type == WICK_CUDA && wick_device_count(WICK_CUDA, &gpus) == WICK_OK &&
        device.index >= 0 && device.index < gpus)
        used_gpus |= UINT64_C(1) << device.index;
    PyObject *capsule =
        device.type == WICK_CPU ? Py_XNewRef(cpu_context) : context_of_stream(stream);
    *context = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    return capsule;
}

PyObject *synchronize(PyObject *module, PyObject *index) {
    (void)module;
    const long only = index == Py_None ? -1 : PyLong_AsLong(index);
    if (PyErr_Occurred())
        return NULL;
    const uint64_t gpus = used_gpus;
    wick_status status = WICK_OK;
    PyThreadState *thread = PyEval_SaveThread();
    for (int i = 0; i < 64 && status == WICK_OK; i++)
        if (only < 0 ? gpus >> i & 1 : i == only)
            status = wick_synchronize_device((wick_device){WICK_CUDA, i});
    PyEval_RestoreThread(thread);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

PyObject *set_threads(PyObject *module, PyObject *count) {
    (void)module;
    const Py_ssize_t threads = PyIndex_Check(count) ? PyNumber_AsSsize_t(count, NULL) : -1;
    if (threads < 0 || threads > INT_MAX) {
        refuse("set_threads: %R is not a number of threads", count);
        return NULL;
    }
    PyObject *capsule = new_context(WICK_OPTIONS(wick_context_options, .threads = (int)threads));
    if (!capsule)
        return NULL;
    Py_XSETREF(cpu_context, capsule);
    Py_RETURN_NONE;
}

PyObject *describe_context(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    wick_context *context;
    wick_context_info info = {.size = sizeof info};
    PyObject *capsule = hold_context((wick_device){WICK_CPU, 0}, NULL, &context);
    const bool is_known = capsule && succeeded(wick_context_describe(context, &info));
    Py_XDECREF(capsule);
    return is_known ? Py_BuildValue("si", wick_target_name(info.target), info.threads) : NULL;
}
