/* NumPy arrays, read through their C struct. NumPy is never imported here: it is loaded already if
 * one of its objects turns up. */
#include "binding.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

/* Each is an attribute of numpy, or of ml_dtypes for those that NumPy lacks. */
static const struct {
    const char *module, *name;
} sources[] = {[WICK_BOOL] = {"numpy", "bool_"},
               [WICK_U8] = {"numpy", "uint8"},
               [WICK_I8] = {"numpy", "int8"},
               [WICK_U16] = {"numpy", "uint16"},
               [WICK_I16] = {"numpy", "int16"},
               [WICK_U32] = {"numpy", "uint32"},
               [WICK_I32] = {"numpy", "int32"},
               [WICK_U64] = {"numpy", "uint64"},
               [WICK_I64] = {"numpy", "int64"},
               [WICK_F16] = {"numpy", "float16"},
               [WICK_BF16] = {"ml_dtypes", "bfloat16"},
               [WICK_F32] = {"numpy", "float32"},
               [WICK_F64] = {"numpy", "float64"},
               [WICK_F8E4M3] = {"ml_dtypes", "float8_e4m3fn"},
               [WICK_F8E5M2] = {"ml_dtypes", "float8_e5m2"}};

enum {
    DTYPE_COUNT = sizeof sources / sizeof *sources
};

static PyArray_Descr *descriptors[DTYPE_COUNT]; /* those met so far */

static PyObject *loaded_module(const char *name) {
    return PyDict_GetItemString(PyImport_GetModuleDict(), name);
}

bool is_plain_numpy(PyObject *object) {
    return PyArray_API && PyArray_CheckExact(object);
}

bool is_numpy(PyObject *object) {
    if (!PyArray_API && loaded_module("numpy") && _import_array() < 0) {
        PyErr_Clear(); /* too new a NumPy, whose arrays can still come by DLPack */
        PyArray_API = NULL;
    }
    return PyArray_API && (PyArray_Check(object) || PyArray_IsScalar(object, Generic));
}

/* A borrowed reference. */
static PyArray_Descr *descriptor_of(wick_dtype dtype) {
    if (descriptors[dtype])
        return descriptors[dtype];
    PyObject *module = PyImport_ImportModule(sources[dtype].module);
    if (!module && PyErr_ExceptionMatches(PyExc_ImportError))
        refuse("would be %s, which NumPy has only with the package %s", wick_dtype_name(dtype),
               sources[dtype].module);
    PyObject *type = module ? PyObject_GetAttrString(module, sources[dtype].name) : NULL;
    if (type)
        PyArray_DescrConverter(type, &descriptors[dtype]);
    Py_XDECREF(type);
    Py_XDECREF(module);
    return descriptors[dtype];
}

/* Whatever the byte order. A type may have several descriptors, such as long and long long. */
static bool read_dtype(PyArray_Descr *given, wick_dtype *dtype) {
    for (*dtype = WICK_BOOL; (int)*dtype < DTYPE_COUNT; ++*dtype)
        if (descriptors[*dtype] == given)
            return true;
    for (*dtype = WICK_BOOL; (int)*dtype < DTYPE_COUNT; ++*dtype) {
        const char *module = sources[*dtype].module;
        if (strcmp(module, "numpy") != 0 && !(PyDataType_ISUSERDEF(given) && loaded_module(module)))
            continue;
        const PyArray_Descr *known = descriptor_of(*dtype);
        if (!known)
            return false;
        if (known->type_num == given->type_num ||
            (PyDataType_ISINTEGER(given) &&
             PyArray_EquivTypenums(known->type_num, given->type_num)))
            return true;
    }
    return refuse("is %S, which is not one of Wick's dtypes", given);
}

/* Fails, with nothing raised, unless every element is aligned and in this machine's byte order. */
static bool view_in_place(PyArrayObject *array, wick_tensor *view) {
    const int shift = __builtin_ctz((unsigned)wick_dtype_size(view->dtype));
    uintptr_t offsets = (uintptr_t)PyArray_DATA(array);
    view->data = PyArray_DATA(array);
    view->rank = PyArray_NDIM(array);
    view->device = (wick_device){WICK_CPU, 0};
    view->format = NULL;
    for (int axis = 0; axis < view->rank; axis++) {
        view->shape[axis] = PyArray_DIM(array, axis);
        view->strides[axis] = PyArray_STRIDE(array, axis) >> shift;
        offsets |= view->shape[axis] > 1 ? (uintptr_t)PyArray_STRIDE(array, axis) : 0;
    }
    return (offsets & ((1u << shift) - 1)) == 0 && PyArray_ISNOTSWAPPED(array);
}

static bool is_masked(PyObject *object) {
    PyObject *module = loaded_module("numpy.ma");
    PyObject *type = module ? PyObject_GetAttrString(module, "MaskedArray") : NULL;
    const bool is_one = type && PyObject_IsInstance(object, type) > 0;
    Py_XDECREF(type);
    PyErr_Clear();
    return is_one;
}

bool view_numpy(PyObject *object, bool is_output, wick_tensor *view, PyObject **copy) {
    if (!PyArray_CheckExact(object) && is_masked(object))
        return refuse("is a masked array, whose mask would be ignored; pass its filled()");
    if (!PyArray_Check(object)) {
        if (is_output)
            return refuse("is a NumPy scalar, which cannot be written to");
        if (!(object = *copy = PyArray_FromScalar(object, NULL)))
            return false;
    }
    PyArrayObject *array = (PyArrayObject *)object;
    if (PyArray_NDIM(array) > WICK_MAX_RANK)
        return refuse("has %d axes, but the most is %d", PyArray_NDIM(array), WICK_MAX_RANK);
    if (!read_dtype(PyArray_DESCR(array), &view->dtype))
        return false;
    if (is_output && !PyArray_ISWRITEABLE(array))
        return refuse("is read-only");
    if (view_in_place(array, view))
        return true;
    if (is_output)
        return refuse("is %s, so it cannot be written in place",
                      PyArray_ISNOTSWAPPED(array) ? "misaligned" : "byte-swapped");
    PyObject *native = Py_NewRef((PyObject *)descriptors[view->dtype]);
    Py_XSETREF(*copy, PyArray_FromArray(array, (PyArray_Descr *)native, NPY_ARRAY_ENSURECOPY));
    return *copy && view_in_place((PyArrayObject *)*copy, view);
}

/* With no data it has memory of its own, and otherwise it is read-only. */
static PyObject *make_array(const wick_tensor *layout, void *data) {
    npy_intp shape[WICK_MAX_RANK], strides[WICK_MAX_RANK];
    PyArray_Descr *descriptor = descriptor_of(layout->dtype);
    if (!descriptor)
        return NULL;
    for (int axis = 0; axis < layout->rank; axis++) {
        shape[axis] = layout->shape[axis];
        strides[axis] = layout->strides[axis] * (npy_intp)wick_dtype_size(layout->dtype);
    }
    Py_INCREF(descriptor);
    /* Given strides, NumPy has to work out the array's flags. */
    return PyArray_NewFromDescr(&PyArray_Type, descriptor, layout->rank, shape,
                                data || layout->rank > 1 ? strides : NULL, data, 0, NULL);
}

PyObject *share_numpy(const wick_tensor *x, PyObject *owner) {
    PyObject *array = PyArray_API || _import_array() == 0 ? make_array(x, x->data) : NULL;
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) != 0)
        Py_CLEAR(array);
    return array;
}

PyObject *new_numpy(wick_tensor *layout) {
    PyObject *array = make_array(layout, NULL);
    layout->data = array ? PyArray_DATA((PyArrayObject *)array) : NULL;
    return array;
}
