/* wick.Op: one op of the registry, as a Python callable. */
#include "binding.h"

#include <stddef.h>

/* A name that Python has another use for gains an underscore, as in lambda_. */
static PyObject *argument_name(const char *name) {
    PyObject *answer = call_package("keyword", "iskeyword", "(s)", name);
    if (!answer)
        return NULL;
    const bool is_taken = answer == Py_True || strcmp(name, "out") == 0;
    Py_DECREF(answer);
    PyObject *text = PyUnicode_FromFormat("%s%s", name, is_taken ? "_" : "");
    if (text)
        PyUnicode_InternInPlace(&text);
    return text;
}

static PyObject *argument_item(const void *self, int index) {
    const op_object *op = self;
    const int inputs = op->info.input_count, param = index - (inputs > 0 ? inputs : 1);
    if (index < inputs)
        return argument_name(op->info.operand_names[index]);
    if (param >= 0 && param < op->info.param_count)
        return argument_name(op->params[param].name);
    return PyUnicode_InternFromString("out");
}

static PyObject *new_op(const wick_op *wrapped, PyObject *origin) {
    op_object *op = PyObject_New(op_object, &op_type);
    if (!op)
        return NULL;
    op->vectorcall = call_op;
    op->op = wrapped;
    op->origin = Py_NewRef(origin);
    op->fuller = NULL;
    op->info.size = sizeof op->info;
    wick_op_describe(wrapped, &op->info);
    op->is_map = strcmp(op->info.kind, "map") == 0;
    op->is_product = strcmp(op->info.kind, "dense") == 0;
    op->takes_list = op->info.takes_more && op->info.input_count == 1;
    for (int i = 0; i < op->info.param_count; i++) {
        op->params[i].size = sizeof op->params[i];
        wick_op_param(wrapped, i, &op->params[i]);
    }
    op->signatures = PyMem_Calloc((size_t)op->info.signature_count, sizeof *op->signatures);
    for (int i = 0; op->signatures && i < op->info.signature_count; i++) {
        op->signatures[i].size = sizeof op->signatures[i];
        wick_op_signature(wrapped, i, &op->signatures[i]);
    }
    const int count = op->info.input_count + op->info.param_count + 1;
    op->arguments = op->signatures ? tabulate(argument_item, op, count) : PyErr_NoMemory();
    if (!op->arguments)
        Py_CLEAR(op);
    return (PyObject *)op;
}

PyObject *ops_of(const wick_module *module, PyObject *origin) {
    PyObject *ops = PyDict_New();
    for (int i = 0; ops && wick_module_op(module, i); i++) {
        PyObject *op = new_op(wick_module_op(module, i), origin);
        if (!op || PyDict_SetItemString(ops, ((op_object *)op)->info.name, op) != 0)
            Py_CLEAR(ops);
        Py_XDECREF(op);
    }
    if (ops && !link_fuller_ops(ops))
        Py_CLEAR(ops);
    return ops;
}

static void release(PyObject *self) {
    PyMem_Free(((op_object *)self)->signatures);
    Py_XDECREF(((op_object *)self)->arguments);
    Py_XDECREF(((op_object *)self)->fuller);
    Py_DECREF(((op_object *)self)->origin);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *object_of(wick_value value) {
    switch (value.kind) {
    case WICK_VALUE_FLOAT: return PyFloat_FromDouble(value.as.f);
    case WICK_VALUE_INT: return PyLong_FromLongLong(value.as.i);
    case WICK_VALUE_UINT: return PyLong_FromUnsignedLongLong(value.as.u);
    case WICK_VALUE_DTYPE: return PyUnicode_FromString(wick_dtype_name((wick_dtype)value.as.i));
    default: Py_RETURN_NONE;
    }
}

static PyObject *name_item(const void *names, int index) {
    return PyUnicode_FromString(((const char *const *)names)[index]);
}

static PyObject *dtype_item(const void *dtypes, int index) {
    return PyUnicode_FromString(wick_dtype_name(((const wick_dtype *)dtypes)[index]));
}

static PyObject *param_item(const void *params, int index) {
    static const char *const kinds[] = {
        [WICK_PARAM_NUMBER] = "number",     [WICK_PARAM_FLAG] = "flag",
        [WICK_PARAM_DTYPE] = "dtype",       [WICK_PARAM_LIST] = "list",
        [WICK_PARAM_EPILOGUE] = "epilogue", [WICK_PARAM_PRECISION] = "precision"};
    const wick_param_info *param = (const wick_param_info *)params + index;
    const wick_value value = param->default_value;
    return call_package("wick._describe", "Param", "(sNN)", kinds[param->kind],
                        param->kind == WICK_PARAM_FLAG ? PyBool_FromLong(value.as.i != 0)
                                                       : object_of(value),
                        PyBool_FromLong(param->is_required));
}

static PyObject *signature_item(const void *self, int index) {
    const op_object *op = self;
    const wick_signature_info signature = op->signatures[index];
    const int count = op->info.input_count + op->info.output_count;
    return Py_BuildValue("Nd", tabulate(dtype_item, signature.dtypes, count), signature.ulp);
}

/* Calls the function of wick._describe that `name` names, on what the registry says of the op. */
static PyObject *describe(PyObject *self, void *name) {
    const op_object *op = (op_object *)self;
    const wick_op_info *info = &op->info;
    PyObject *facts = call_package(
        "wick._describe", "Facts", "(sszssOiIiNNINNN)", info->name, info->kind, info->forward,
        info->doc, info->source, op->arguments, info->input_count, info->optional_inputs,
        info->keyword_count, PyBool_FromLong(op->takes_list),
        tabulate(name_item, info->operand_names + info->input_count, info->output_count),
        info->row_outputs, tabulate(param_item, op->params, info->param_count),
        tabulate(signature_item, op, info->signature_count),
        op->fuller ? PySequence_Tuple(op->fuller) : PyTuple_New(0));
    return facts && name ? call_package("wick._describe", name, "(N)", facts) : facts;
}

static PyObject *get_name(PyObject *self, void *unused) {
    (void)unused;
    return PyUnicode_FromString(((op_object *)self)->info.name);
}

static PyObject *represent(PyObject *self) {
    return PyUnicode_FromFormat("<wick op %s>", ((op_object *)self)->info.name);
}

static PyObject *reduce(PyObject *self, PyObject *unused) {
    (void)unused;
    const op_object *op = (op_object *)self;
    return call_package("wick", "_reduce", "(Os)", op->origin, op->info.name);
}

static PyGetSetDef attributes[] = {
    {.name = "__name__", .get = get_name},
    {.name = "__qualname__", .get = get_name},
    {.name = "__doc__", .get = describe, .closure = "docstring"},
    {.name = "__signature__", .get = describe, .closure = "signature"},
    {.name = "_facts", .get = describe},
    {0}};

static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, NULL}, {0}};

PyTypeObject op_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "wick.Op",
    .tp_doc = "An op, built in or from wick.compile. Call it; help() says with what.",
    .tp_basicsize = sizeof(op_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(op_object, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_dealloc = release,
    .tp_repr = represent,
    .tp_getset = attributes,
    .tp_methods = methods,
};
