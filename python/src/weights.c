/* Formats, and quantized and packed weights. wick._weights builds the public classes on these. */
#include "binding.h"

#include <structmember.h>

/* Formats */

static PyObject *new_format(const wick_format *format, PyObject *origin) {
    wick_format_info info = {.size = sizeof info};
    wick_format_describe(format, &info);
    return call_package("wick._weights", "Format", "(ssiiiNNO)", info.name, info.doc, info.block,
                        info.block_bytes, info.gguf_type, PyBool_FromLong(info.has_encoder),
                        PyCapsule_New((void *)format, "wick.Format", NULL), origin);
}

bool add_formats(PyObject *dict, const wick_module *module, PyObject *origin) {
    bool is_added = true;
    for (int i = 0; is_added && wick_module_format(module, i); i++) {
        PyObject *format = new_format(wick_module_format(module, i), origin);
        is_added = format && PyDict_SetItem(dict, format, format) == 0;
        Py_XDECREF(format);
    }
    return is_added;
}

static void release_format(PyObject *handle) {
    wick_format_release(PyCapsule_GetPointer(handle, "wick.Format"));
}

PyObject *map_columns(PyObject *module, PyObject *values) {
    (void)module;
    PyObject *handle, *columns;
    int gpu;
    if (!PyArg_ParseTuple(values, "OSi", &handle, &columns, &gpu))
        return NULL;
    const wick_format *format = PyCapsule_GetPointer(handle, "wick.Format"), *mapped;
    const wick_device device = {gpu < 0 ? WICK_CPU : WICK_CUDA, gpu < 0 ? 0 : gpu};
    if (!format || !succeeded(wick_map_columns(
                       NULL, format, (const void *)PyBytes_AS_STRING(columns),
                       PyBytes_GET_SIZE(columns) / (int64_t)sizeof(int32_t), device, &mapped)))
        return NULL;
    handle = PyCapsule_New((void *)mapped, "wick.Format", release_format);
    if (!handle)
        wick_format_release(mapped);
    return handle;
}

/* Quantized weights: an array of bytes, and the format to see it in */

typedef struct blocks_object {
    PyObject ob_base;
    PyObject *data, *handle; /* the second keeps the format alive */
    const wick_format *format;
} blocks_object;

static PyObject *new_blocks(PyTypeObject *type, PyObject *values, PyObject *keywords) {
    (void)keywords;
    PyObject *data, *handle;
    if (!PyArg_ParseTuple(values, "OO", &data, &handle))
        return NULL;
    const wick_format *format = PyCapsule_GetPointer(handle, "wick.Format");
    blocks_object *blocks = format ? (blocks_object *)type->tp_alloc(type, 0) : NULL;
    if (blocks) {
        blocks->data = Py_NewRef(data);
        blocks->handle = Py_NewRef(handle);
        blocks->format = format;
    }
    return (PyObject *)blocks;
}

static void release_blocks(PyObject *self) {
    Py_DECREF(((blocks_object *)self)->data);
    Py_DECREF(((blocks_object *)self)->handle);
    Py_TYPE(self)->tp_free(self);
}

static PyMemberDef blocks_members[] = {
    {"data", T_OBJECT_EX, offsetof(blocks_object, data), READONLY, "The bytes of each row."},
    {"_handle", T_OBJECT_EX, offsetof(blocks_object, handle), READONLY, NULL},
    {0}};

PyTypeObject blocks_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "wick._core.Blocks",
    .tp_basicsize = sizeof(blocks_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = new_blocks,
    .tp_dealloc = release_blocks,
    .tp_members = blocks_members,
};

PyObject *array_of(PyObject *operand) {
    return PyObject_TypeCheck(operand, &blocks_type) ? ((blocks_object *)operand)->data : operand;
}

bool view_as_blocks(PyObject *quantized, wick_tensor *view) {
    wick_format_info info = {.size = sizeof info};
    view->format = ((blocks_object *)quantized)->format;
    wick_format_describe(view->format, &info);
    const int last = view->rank - 1;
    if (view->dtype != WICK_U8 || last < 0 || view->shape[last] % info.block_bytes != 0 ||
        (view->strides[last] != 1 && wick_element_count(view) > 0))
        return refuse("must have u8 data, with each row's blocks of %s side by side", info.name);
    const int64_t stored = view->shape[last] / info.block_bytes * info.block;
    if (info.columns && stored != info.stored_columns)
        return refuse("has rows of %lld stored columns, but a map of %lld", (long long)stored,
                      (long long)info.stored_columns);
    view->dtype = WICK_F32;
    view->shape[last] = info.columns ? info.row_length : stored;
    view->strides[last] = 1;
    for (int axis = 0; axis < last; axis++) /* libraries leave these arbitrary */
        view->strides[axis] *= view->shape[axis] > 1 && wick_element_count(view) > 0;
    return true;
}

/* Packed weights */

typedef struct packed_object {
    PyObject ob_base;
    wick_tensor tensor;
    PyObject *context_owner, *op;
    PyObject *handle; /* of a quantized weight's format */
} packed_object;

bool view_packed(PyObject *operand, wick_tensor *view) {
    if (!Py_IS_TYPE(operand, &packed_type))
        return false;
    *view = ((packed_object *)operand)->tensor;
    return true;
}

bool view_weight(PyObject *weight, wick_tensor *view, PyObject **hold, void **stream) {
    PyObject *array = array_of(weight), *capsule;
    unsigned long long number = 0;
    int is_elsewhere;
    if (view_packed(weight, view))
        return true;
    const bool is_viewed =
        is_numpy(array)
            ? view_numpy(array, false, view, hold)
            : (*hold = call_package("wick._foreign", "export", "(OOi)", array, Py_False, 0)) &&
                  PyArg_ParseTuple(*hold, "OKp", &capsule, &number, &is_elsewhere) &&
                  view_capsule(capsule, false, view);
    *stream = (void *)(uintptr_t)number;
    return is_viewed && (array == weight || view_as_blocks(weight, view));
}

typedef struct geometry {
    wick_param params[WICK_MAX_PARAMS];
    int64_t entries[WICK_MAX_PARAMS][MAX_LIST];
    size_t count;
} geometry;

static bool read_geometry(const op_object *op, PyObject *keywords, geometry *read) {
    Py_ssize_t known = 0;
    read->count = 0;
    for (int i = 0; i < op->info.param_count; i++) {
        const wick_param_info *param = &op->params[i];
        PyObject *given = PyDict_GetItemString(keywords, param->name);
        known += given != NULL;
        if (!given || given == Py_None)
            continue;
        wick_param *next = &read->params[read->count++];
        next->name = param->name;
        if (!read_parameter(given, param, read->entries[i], &next->value))
            return blame("pack", param->name);
    }
    return known == PyDict_GET_SIZE(keywords) ||
           refuse("pack: the geometry %R is not all among the parameters of %s", keywords,
                  op->info.name);
}

static bool fill_packed(packed_object *packed, PyObject *weight, PyObject *keywords,
                        PyObject **hold) {
    const op_object *op = (op_object *)packed->op;
    wick_tensor view;
    wick_context *context;
    geometry given;
    void *stream = NULL;
    if (!read_geometry(op, keywords, &given))
        return false;
    if (!view_weight(weight, &view, hold, &stream))
        return blame("pack", "weight");
    if (!(packed->context_owner = hold_context(view.device, stream, &context)))
        return false;
    PyThreadState *thread = PyEval_SaveThread();
    const wick_status status =
        wick_pack(context, op->op, &view, given.params, given.count, &packed->tensor);
    PyEval_RestoreThread(thread);
    return succeeded(status);
}

PyObject *pack(PyObject *module, PyObject *values) {
    (void)module;
    PyObject *weight, *op, *keywords, *hold = NULL;
    if (!PyArg_ParseTuple(values, "OO!O!", &weight, &op_type, &op, &PyDict_Type, &keywords))
        return NULL;
    packed_object *packed = (packed_object *)packed_type.tp_alloc(&packed_type, 0);
    if (!packed)
        return NULL;
    packed->op = Py_NewRef(op);
    if (array_of(weight) != weight)
        packed->handle = Py_NewRef(((blocks_object *)weight)->handle);
    if (!fill_packed(packed, weight, keywords, &hold))
        Py_CLEAR(packed);
    let_go_of(hold);
    return (PyObject *)packed;
}

static void release_packed(PyObject *self) {
    packed_object *packed = (packed_object *)self;
    wick_packed_release(&packed->tensor);
    Py_XDECREF(packed->context_owner);
    Py_XDECREF(packed->handle);
    Py_DECREF(packed->op);
    Py_TYPE(self)->tp_free(self);
}

static wick_format_info describe_packed(PyObject *self) {
    wick_format_info info = {.size = sizeof info};
    wick_format_describe(((packed_object *)self)->tensor.format, &info);
    return info;
}

static PyObject *get_shape(PyObject *self, void *unused) {
    (void)unused;
    const wick_tensor *x = &((packed_object *)self)->tensor;
    return tuple_of(x->shape, x->rank);
}

static PyObject *get_bytes(PyObject *self, void *unused) {
    (void)unused;
    return PyLong_FromSize_t(describe_packed(self).packed_bytes);
}

static PyObject *represent(PyObject *self) {
    const packed_object *packed = (packed_object *)self;
    const char *format = describe_packed(self).name;
    PyObject *shape = get_shape(self, NULL);
    PyObject *text =
        shape ? PyUnicode_FromFormat("<wick.Packed %s %R for %s>",
                                     *format ? format : wick_dtype_name(packed->tensor.dtype),
                                     shape, ((op_object *)packed->op)->info.name)
              : NULL;
    Py_XDECREF(shape);
    return text;
}

static PyObject *refuse_pickling(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    refuse("a packed weight is for this process only; pickle the weight, and pack it again");
    return NULL;
}

static PyGetSetDef packed_attributes[] = {
    {.name = "shape", .get = get_shape}, {.name = "nbytes", .get = get_bytes}, {0}};

static PyMethodDef packed_methods[] = {{"__reduce__", refuse_pickling, METH_NOARGS, NULL}, {0}};

PyTypeObject packed_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "wick.Packed",
    .tp_doc = "A weight that wick.pack has arranged for one op, in this process.",
    .tp_basicsize = sizeof(packed_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = release_packed,
    .tp_repr = represent,
    .tp_getset = packed_attributes,
    .tp_methods = packed_methods,
};
