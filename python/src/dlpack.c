/* DLPack's capsules, in both directions and both versions. */
#include "binding.h"

/* A DLTensor, whose fields only wick_from_dlpack and wick_to_dlpack need to know. */
typedef struct dl_tensor {
    void *data;
    int32_t device_rank_and_dtype[4];
    void *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
    dl_tensor tensor;
    void *owner;
    void (*deleter)(struct dl_legacy *self);
} dl_legacy;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *owner;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

enum {
    DL_READ_ONLY = 1,
    DL_IS_COPIED = 2
};

static const char legacy_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

/* The capsule isn't renamed as used, so its own destructor still calls the deleter. */
bool view_capsule(PyObject *capsule, bool is_output, wick_tensor *view) {
    const dl_tensor *tensor;
    if (PyCapsule_IsValid(capsule, versioned_name)) {
        const dl_versioned *managed = PyCapsule_GetPointer(capsule, versioned_name);
        if (managed->major != DL_MAJOR)
            return refuse("comes by DLPack %u, but Wick reads %d", managed->major, DL_MAJOR);
        if (is_output && managed->flags & (DL_READ_ONLY | DL_IS_COPIED))
            return refuse(managed->flags & DL_READ_ONLY ? "is read-only"
                                                        : "gave a copy of itself to write to");
        tensor = &managed->tensor;
    } else if (PyCapsule_IsValid(capsule, legacy_name)) {
        tensor = &((const dl_legacy *)PyCapsule_GetPointer(capsule, legacy_name))->tensor;
    } else {
        return refuse("gave %R, which is not an unused DLPack capsule", capsule);
    }
    return wick_from_dlpack(tensor, view) == WICK_OK ||
           refuse("cannot be viewed: %s", wick_error_message());
}

/* A consumer may let go on any thread, and even after the interpreter has ended. */
static void let_go(void *managed, PyObject *owner) {
    if (Py_IsInitialized()) {
        const PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(owner);
        PyGILState_Release(state);
    }
    free(managed);
}

static void delete_legacy(dl_legacy *managed) {
    let_go(managed, managed->owner);
}

static void delete_versioned(dl_versioned *managed) {
    let_go(managed, managed->owner);
}

static void delete_if_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, versioned_name))
        delete_versioned(PyCapsule_GetPointer(capsule, versioned_name));
    else if (PyCapsule_IsValid(capsule, legacy_name))
        delete_legacy(PyCapsule_GetPointer(capsule, legacy_name));
}

/* What a capsule points to. */
typedef struct exported {
    union {
        dl_legacy legacy;
        dl_versioned versioned;
    };
    wick_tensor view; /* whose shape and strides those point to */
} exported;

PyObject *new_capsule(const wick_tensor *x, PyObject *owner, bool is_versioned, bool is_copy) {
    dl_tensor tensor;
    exported *managed = malloc(sizeof *managed);
    if (!managed)
        return PyErr_NoMemory();
    managed->view = *x;
    if (!succeeded(wick_to_dlpack(&managed->view, &tensor))) {
        free(managed);
        return NULL;
    }
    if (is_versioned)
        managed->versioned = (dl_versioned){
            DL_MAJOR, DL_MINOR, owner, delete_versioned, is_copy ? DL_IS_COPIED : 0, tensor};
    else
        managed->legacy = (dl_legacy){tensor, owner, delete_legacy};
    PyObject *capsule =
        PyCapsule_New(managed, is_versioned ? versioned_name : legacy_name, delete_if_unused);
    if (capsule)
        Py_INCREF(owner);
    else
        free(managed);
    return capsule;
}
