/* wick.Array: memory of Wick's own, for a result whose library cannot be asked to allocate it. */
#include "binding.h"

enum {
    DL_CPU = 1,
    DL_CUDA = 2
};

typedef struct array_object {
    PyObject ob_base;
    wick_tensor tensor;
    size_t bytes;
    void *stream;
    PyObject *context_owner;
    wick_context *context;
} array_object;

PyObject *new_array(wick_tensor *layout, void *stream) {
    array_object *array = (array_object *)array_type.tp_alloc(&array_type, 0);
    if (!array)
        return NULL;
    /* Never none, since some consumers refuse a null pointer even with no elements. */
    const int64_t count = wick_element_count(layout);
    array->bytes = (size_t)(count > 0 ? count : 1) * wick_dtype_size(layout->dtype);
    array->stream = stream;
    array->context_owner = hold_context(layout->device, stream, &array->context);
    if (array->context_owner &&
        wick_allocate(array->context, layout->device, array->bytes, &layout->data) == WICK_OK) {
        array->tensor = *layout;
        return (PyObject *)array;
    }
    if (array->context_owner)
        refuse("cannot be allocated: %s", wick_error_message());
    Py_DECREF(array);
    return NULL;
}

PyObject *hold_slots(wick_device device, void *stream, wick_word **slots) {
    PyObject *kept = PyThreadState_GetDict();
    PyObject *key = kept ? Py_BuildValue("siN", "wick", device.index, PyLong_FromVoidPtr(stream))
                         : PyErr_NoMemory();
    PyObject *array = key ? Py_XNewRef(PyDict_GetItem(kept, key)) : NULL;
    if (key && !array) {
        wick_tensor layout = wick_vector(NULL, WICK_U64, WICK_MAX_OPERANDS);
        layout.device = device;
        array = new_array(&layout, stream);
        if (array && PyDict_SetItem(kept, key, array) != 0)
            Py_CLEAR(array);
    }
    Py_XDECREF(key);
    *slots = array ? ((array_object *)array)->tensor.data : NULL;
    return array;
}

static void release(PyObject *self) {
    array_object *array = (array_object *)self;
    if (array->tensor.data)
        wick_release(array->context, array->tensor.device, array->tensor.data, array->bytes);
    Py_XDECREF(array->context_owner);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *get_shape(PyObject *self, void *unused) {
    (void)unused;
    const wick_tensor *x = &((array_object *)self)->tensor;
    return tuple_of(x->shape, x->rank);
}

static PyObject *get_dtype(PyObject *self, void *unused) {
    (void)unused;
    return PyUnicode_FromString(wick_dtype_name(((array_object *)self)->tensor.dtype));
}

static PyObject *get_stream(PyObject *self, void *unused) {
    (void)unused;
    const array_object *array = (array_object *)self;
    return array->tensor.device.type == WICK_CPU ? Py_NewRef(Py_None)
                                                 : PyLong_FromVoidPtr(array->stream);
}

static PyObject *get_device(PyObject *self, PyObject *unused) {
    (void)unused;
    const wick_device device = ((array_object *)self)->tensor.device;
    return Py_BuildValue("ii", device.type == WICK_CPU ? DL_CPU : DL_CUDA, device.index);
}

/* A consumer on another stream must not start before the work that fills the array has ended.
 * In DLPack, None means the default stream, which is 1, and -1 asks for no waiting. */
static bool make_ready_for(const array_object *array, PyObject *stream) {
    const long long number = stream == Py_None ? 1 : PyLong_AsLongLong(stream);
    if (number == -1 || (uintptr_t)number == (uintptr_t)array->stream)
        return !PyErr_Occurred();
    PyThreadState *thread = PyEval_SaveThread();
    const wick_status status = wick_synchronize(array->context, array->tensor.device);
    PyEval_RestoreThread(thread);
    return succeeded(status);
}

static PyObject *export(PyObject *self, PyObject *positional, PyObject *keywords) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *version = Py_None, *wanted = Py_None;
    int copies = 0, major = 0, minor = 0;
    if (!PyArg_ParseTupleAndKeywords(positional, keywords, "|$OOOp", names, &stream, &version,
                                     &wanted, &copies) ||
        (version != Py_None && !PyArg_Parse(version, "(ii)", &major, &minor)))
        return NULL;
    PyObject *own = get_device(self, NULL);
    const int moves = !own                ? -1
                      : wanted != Py_None ? PyObject_RichCompareBool(wanted, own, Py_NE)
                                          : 0;
    Py_XDECREF(own);
    if (moves > 0 || (moves == 0 && copies))
        PyErr_SetString(PyExc_BufferError, "a wick.Array is exported only as it is, with no copy");
    const array_object *array = (array_object *)self;
    if (PyErr_Occurred() || !make_ready_for(array, stream))
        return NULL;
    return new_capsule(&array->tensor, self, major >= 1);
}

static PyObject *represent(PyObject *self) {
    const wick_tensor *x = &((array_object *)self)->tensor;
    PyObject *shape = get_shape(self, NULL);
    PyObject *text =
        shape
            ? PyUnicode_FromFormat("<wick.Array %s %R on %s:%d>", wick_dtype_name(x->dtype), shape,
                                   x->device.type == WICK_CPU ? "cpu" : "cuda", x->device.index)
            : NULL;
    Py_XDECREF(shape);
    return text;
}

static PyGetSetDef attributes[] = {
    {.name = "shape", .get = get_shape},
    {.name = "dtype", .get = get_dtype, .doc = "Wick's name for it, such as 'f32'."},
    {.name = "stream", .get = get_stream, .doc = "The CUDA stream that it was made on, or None."},
    {0}};

static PyMethodDef methods[] = {
    {"__dlpack__", (PyCFunction)(void (*)(void)) export, METH_VARARGS | METH_KEYWORDS, NULL},
    {"__dlpack_device__", get_device, METH_NOARGS, NULL},
    {0}};

PyTypeObject array_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "wick.Array",
    .tp_doc = "A result in Wick's own memory. Pass it to an op, or to any library's from_dlpack.",
    .tp_basicsize = sizeof(array_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = release,
    .tp_repr = represent,
    .tp_getset = attributes,
    .tp_methods = methods,
};
