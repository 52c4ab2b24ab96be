/* What the parts of the extension module share. Unless it says otherwise, a function that returns
 * false or null has raised an exception. */
#ifndef WICK_PYTHON_BINDING_H
#define WICK_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <wick/leaf.h>
#include <wick/wick.h>

/* errors.c */

extern PyObject *error_type;

/* Raises wick.Error. The format is PyUnicode_FromFormat's. */
bool refuse(const char *format, ...);

/* Raises a status that is not WICK_OK, with the library's message. */
bool succeeded(wick_status status);

/* Replaces the exception being raised with a wick.Error that names the op and the operand. */
bool blame(const char *op, const char *operand);

/* objects.c */

typedef PyObject *item_function(const void *from, int index);

/* A tuple of item(from, 0), item(from, 1) and so on. */
PyObject *tabulate(item_function *item, const void *from, int count);
PyObject *tuple_of(const int64_t *numbers, int count);

/* Py_XDECREF for what holds an array. A producer's destructor may run Python code, which must not
 * find an exception raised. */
void let_go_of(PyObject *object);

/* Calls a function of a module, which is imported when first needed. The
 * format is Py_BuildValue's, and must give a tuple. */
PyObject *call_package(const char *module, const char *function, const char *format, ...);

/* context.c */

/* A new reference to the owner of the context that calls on this device and stream use. */
PyObject *hold_context(wick_device device, void *stream, wick_context **context);

/* A ContextVar: whether GPU calls leave errors in their data to `synchronize`. */
extern PyObject *defers_errors;

PyObject *synchronize(PyObject *module, PyObject *index);
PyObject *set_threads(PyObject *module, PyObject *count);
PyObject *describe_context(PyObject *module, PyObject *unused);

/* trace.c */

extern PyTypeObject span_type;

PyObject *start_trace(PyObject *module, PyObject *values);
PyObject *stop_trace(PyObject *module, PyObject *unused);
PyObject *flush_trace(PyObject *module, PyObject *unused);
PyObject *is_tracing(PyObject *module, PyObject *unused);

/* op.c */

typedef struct op_object {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    const wick_op *op;
    wick_op_info info;
    wick_param_info params[WICK_MAX_PARAMS];
    wick_signature_info *signatures;
    bool is_map;
    bool is_product;     /* of matrices, whose result's axes are not its first input's */
    bool takes_list;     /* its one input is a list of arrays */
    PyObject *arguments; /* their names: inputs, parameters and out, or out first if no inputs */
    PyObject *origin;    /* what a user's op is pickled as; None for a built-in */
    PyObject *fuller;    /* a dict from return_X to the op NAME_with_X; or null if there is none */
} op_object;

extern PyTypeObject op_type;

/* A dict of a module's ops by name. */
PyObject *ops_of(const wick_module *module, PyObject *origin);

/* fuller.c */

/* Makes each op of a module's dict take return_X=True, if the dict has NAME_with_X. */
bool link_fuller_ops(PyObject *ops);

/* parameter.c */

enum {
    MAX_LIST = 2 * WICK_MAX_RANK
};

/* `entries` has room for a list, and must last as long as the value. */
bool read_parameter(PyObject *object, const wick_param_info *param, int64_t *entries,
                    wick_value *value);

/* Doesn't raise. */
bool is_axis(const wick_param_info *param);

/* arguments.c */

enum {
    MAX_ARGUMENTS = WICK_MAX_OPERANDS + WICK_MAX_PARAMS
};

typedef struct arguments {
    /* Borrowed. An input is null if it is left out, and an output if it is to be allocated. */
    PyObject *operands[WICK_MAX_OPERANDS];
    PyObject *more; /* a new reference to a tuple of the inputs past the op's own, or null */
    PyObject *list; /* a new reference that keeps a list's first array alive, or null */
    wick_param params[WICK_MAX_PARAMS];
    size_t param_count;
    int64_t entries[WICK_MAX_PARAMS][MAX_LIST];
    wick_dtype dtype;      /* the value of the first dtype parameter that is given */
    bool wants_every_axis; /* by axis=None, where the default is one of them */

    const op_object *epilogue_map; /* if not null, `more` holds its further inputs */
    wick_epilogue epilogue;        /* the caller points it at their views */
    wick_param epilogue_params[WICK_MAX_PARAMS];
} arguments;

/* It sets `more` and `list` even if it fails. */
bool read_arguments(const op_object *op, PyObject *const *values, size_t positional,
                    PyObject *keywords, arguments *read);

/* epilogue.c */

bool read_epilogue(PyObject *given, arguments *read, wick_value *value);

/* layout.c */

/* Reorders a row-major output's strides to suit the inputs, as PyTorch would. */
void choose_layout(const op_object *op, const wick_tensor *inputs, wick_tensor *output);

/* call.c */

PyObject *call_op(PyObject *op, PyObject *const *values, size_t flags, PyObject *keywords);

/* number.c */

bool is_number(PyObject *object);

/* A parameter's value. */
bool read_value(PyObject *number, wick_value *value);

/* An operand's one element, rounded once. */
bool read_element(PyObject *number, wick_dtype dtype, wick_word *element);

/* Fills in a dtype for each of the op's inputs that has none yet, and a number in `objects`. */
void choose_number_dtypes(const op_object *op, PyObject *const *objects, wick_dtype *dtypes);

/* numpy.c */

/* Neither raises, and neither imports NumPy. The second takes in subclasses and scalars. */
bool is_plain_numpy(PyObject *object);
bool is_numpy(PyObject *object);

/* If the array has to be copied, *copy is set to a new reference. */
bool view_numpy(PyObject *object, bool is_output, wick_tensor *view, PyObject **copy);

/* Sets the layout's data. */
PyObject *new_numpy(wick_tensor *layout);

/* A read-only array of x's memory, which keeps its owner alive. NumPy must have been imported. */
PyObject *share_numpy(const wick_tensor *x, PyObject *owner);

/* dlpack.c */

enum {
    DL_MAJOR = 1,
    DL_MINOR = 1 /* the first with 8-bit floats */
};

/* Views the tensor in a capsule, which stays the owner of its memory. */
bool view_capsule(PyObject *capsule, bool is_output, wick_tensor *view);

/* A capsule that describes x, and keeps its owner alive. */
PyObject *new_capsule(const wick_tensor *x, PyObject *owner, bool is_versioned, bool is_copy);

/* weights.c */

extern PyTypeObject blocks_type, packed_type;

/* Adds a module's formats to a dict, by name. */
bool add_formats(PyObject *dict, const wick_module *module, PyObject *origin);

/* A format's handle, from another's, the bytes of its columns as i32, and a GPU's index or -1. */
PyObject *map_columns(PyObject *module, PyObject *values);

/* The array of bytes under a quantized weight, or else the operand itself. Borrowed. */
PyObject *array_of(PyObject *operand);

/* Turns the view of those bytes into that of the weight. */
bool view_as_blocks(PyObject *quantized, wick_tensor *view);

/* Returns whether the operand is a packed weight, and doesn't raise. */
bool view_packed(PyObject *operand, wick_tensor *view);

/* Of any array or weight. *hold is set to what keeps the view's memory alive, if that is not it. */
bool view_weight(PyObject *weight, wick_tensor *view, PyObject **hold, void **stream);

PyObject *pack(PyObject *module, PyObject *values);

/* join.c */

/* Adds a module's checkpoints to a dict, by name. */
bool add_checkpoints(PyObject *dict, const wick_module *module, PyObject *origin);

PyObject *join(PyObject *module, PyObject *values);

/* array.c */

extern PyTypeObject array_type;

/* Memory of Wick's own. Sets the layout's data. */
PyObject *new_array(wick_tensor *layout, void *stream);

/* module.c */

#define CORE_FUNCTIONS "wick._core._functions"

/* What the package's other extension module calls, through the capsule of that name. */
typedef struct core_functions {
    bool (*succeeded)(wick_status status);
    bool (*blame)(const char *op, const char *operand);
    bool (*view_weight)(PyObject *weight, wick_tensor *view, PyObject **hold, void **stream);
    PyObject *(*share_numpy)(const wick_tensor *x, PyObject *owner);
    PyObject *(*new_capsule)(const wick_tensor *x, PyObject *owner, bool is_versioned,
                             bool is_copy);
} core_functions;

#endif
