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
    bool is_of_graph; /* which may write to it at any time to come, so it is never freed */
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
        array->is_of_graph = wick_is_capturing(array->context, layout->device);
        return (PyObject *)array;
    }
    if (array->context_owner)
        refuse("cannot be allocated: %s", wick_error_message());
    Py_DECREF(array);
    return NULL;
}

static void release(PyObject *self) {
    array_object *array = (array_object *)self;
    if (array->tensor.data && !array->is_of_graph)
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
    const wick_status status = wick_wait(array->context, array->tensor.device);
    PyEval_RestoreThread(thread);
    return succeeded(status);
}

/* A copy with the same strides, once it is complete. */
static PyObject *copy_to_cpu(const array_object *array) {
    const wick_tensor *x = &array->tensor;
    wick_tensor layout = *x;
    layout.device = (wick_device){WICK_CPU, 0};
    if (wick_is_capturing(array->context, x->device)) {
        refuse("a wick.Array cannot be copied out while its stream is being captured");
        return NULL;
    }
    PyObject *copy = new_array(&layout, NULL);
    if (!copy) {
        blame("__dlpack__", "the copy");
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    wick_status status =
        wick_transfer(array->context, layout.device, layout.data, x->device, x->data, array->bytes);
    status = status == WICK_OK ? wick_wait(array->context, x->device) : status;
    PyEval_RestoreThread(thread);
    if (!succeeded(status))
        Py_CLEAR(copy);
    return copy;
}

/* Where a consumer wants an array: on its own device, or on the CPU. */
static bool read_device(PyObject *wanted, wick_device *device) {
    int type, index;
    if (wanted == Py_None)
        return true;
    if (!PyArg_Parse(wanted, "(ii)", &type, &index))
        return false;
    if (type == DL_CPU && index == 0)
        *device = (wick_device){WICK_CPU, 0};
    else if (type != DL_CUDA || device->type != WICK_CUDA || index != device->index)
        PyErr_SetString(PyExc_BufferError,
                        "a wick.Array is exported only to its own device or to the CPU");
    return !PyErr_Occurred();
}

static PyObject *export(PyObject *self, PyObject *positional, PyObject *keywords) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    const array_object *array = (array_object *)self;
    PyObject *stream = Py_None, *version = Py_None, *wanted = Py_None, *copy = Py_None;
    wick_device device = array->tensor.device;
    int major = 0, minor = 0;
    if (!PyArg_ParseTupleAndKeywords(positional, keywords, "|$OOOO", names, &stream, &version,
                                     &wanted, &copy) ||
        (version != Py_None && !PyArg_Parse(version, "(ii)", &major, &minor)) ||
        !read_device(wanted, &device))
        return NULL;
    const bool moves = device.type != array->tensor.device.type;
    if (copy != Py_None && PyObject_IsTrue(copy) == !moves)
        PyErr_SetString(PyExc_BufferError,
                        "a wick.Array is copied when it leaves a GPU, and only then");
    if (PyErr_Occurred() || !(moves || make_ready_for(array, stream)))
        return NULL;
    PyObject *owner = moves ? copy_to_cpu(array) : Py_NewRef(self);
    PyObject *capsule =
        owner ? new_capsule(&((array_object *)owner)->tensor, owner, major >= 1, moves) : NULL;
    Py_XDECREF(owner);
    return capsule;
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
