/* Matching a call's positional and keyword arguments to an op's operands and parameters. */
#include "binding.h"

static Py_ssize_t find_name(PyObject *names, PyObject *name) {
    /* Names are nearly always interned, and out, the commonest, is nearly always last. */
    for (Py_ssize_t i = PyTuple_GET_SIZE(names); i-- > 0;)
        if (PyTuple_GET_ITEM(names, i) == name)
            return i;
    for (Py_ssize_t i = PyTuple_GET_SIZE(names); i-- > 0;)
        if (PyUnicode_Compare(PyTuple_GET_ITEM(names, i), name) == 0)
            return i;
    return -1;
}

/* Fills one slot for each of the op's names, with null where nothing was given. */
static bool fill_slots(const op_object *op, PyObject *const *values, size_t positional,
                       PyObject *keywords, PyObject **slots) {
    const size_t count = (size_t)PyTuple_GET_SIZE(op->arguments);
    const size_t named = (size_t)op->info.keyword_count, inputs = (size_t)op->info.input_count;
    const size_t most = inputs > 0 ? count - named - 1 : count;
    memset(slots, 0, count * sizeof(PyObject *));
    if (positional > most)
        return refuse("%s: it takes at most %zu positional argument%s, but was given %zu",
                      op->info.name, most, most == 1 ? "" : "s", positional);
    for (size_t i = 0; i < positional; i++)
        slots[i < inputs - named ? i : i + named] = values[i];
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); i++) {
        PyObject *name = PyTuple_GET_ITEM(keywords, i);
        const Py_ssize_t slot = find_name(op->arguments, name);
        if (slot < 0)
            return refuse("%s: there is no argument %R; it has %R", op->info.name, name,
                          op->arguments);
        if (slots[slot])
            return refuse("%s: %U is given twice", op->info.name, name);
        slots[slot] = values[positional + (size_t)i];
    }
    return true;
}

static bool read_params(const op_object *op, PyObject *const *slots, arguments *read) {
    read->param_count = 0;
    read->dtype = WICK_NO_DTYPE;
    read->wants_every_axis = false;
    for (int i = 0; i < op->info.param_count; i++) {
        const wick_param_info *param = &op->params[i];
        read->wants_every_axis |= slots[i] == Py_None && is_axis(param) &&
                                  param->default_value.kind != WICK_VALUE_DEFAULT;
        if (!slots[i] || slots[i] == Py_None)
            continue;
        wick_param *next = &read->params[read->param_count++];
        next->name = param->name;
        if (!(param->kind == WICK_PARAM_EPILOGUE
                  ? read_epilogue(slots[i], read, &next->value)
                  : read_parameter(slots[i], param, read->entries[i], &next->value)))
            return blame(op->info.name, param->name);
        if (param->kind == WICK_PARAM_DTYPE && !read->dtype)
            read->dtype = (wick_dtype)next->value.as.i;
    }
    return true;
}

static bool read_outputs(const op_object *op, PyObject *out, PyObject **outputs) {
    const int count = op->info.output_count;
    const bool is_given = out && out != Py_None, is_tuple = is_given && PyTuple_Check(out);
    if (is_given && (is_tuple ? PyTuple_GET_SIZE(out) : 1) != count)
        return count == 1 ? refuse("%s: out must be one array", op->info.name)
                          : refuse("%s: out must be a tuple of %d arrays", op->info.name, count);
    for (int i = 0; i < count; i++) {
        PyObject *output = is_tuple ? PyTuple_GET_ITEM(out, i) : out;
        outputs[i] = output == Py_None ? NULL : output;
        if (!outputs[i] && op->info.input_count == 0)
            return refuse("%s: out is missing, and there is no input to take its shape from",
                          op->info.name);
    }
    return true;
}

static bool read_inputs(const op_object *op, PyObject *const *slots, PyObject **inputs) {
    for (int i = 0; i < op->info.input_count; i++) {
        const bool is_optional = op->info.optional_inputs >> i & 1;
        if (!slots[i] && !is_optional)
            return refuse("%s: %s is missing", op->info.name, op->info.operand_names[i]);
        inputs[i] = is_optional && slots[i] == Py_None ? NULL : slots[i];
    }
    return true;
}

/* The list's first array is the op's own input, and the others follow it. */
static bool spread_list(const op_object *op, arguments *read) {
    PyObject *given = read->operands[0] ? read->operands[0] : Py_None;
    if (!PyTuple_Check(given) && !PyList_Check(given))
        return refuse("%s: %s must be a list of arrays, not %s", op->info.name,
                      op->info.operand_names[0], Py_TYPE(given)->tp_name);
    if (!(read->list = PySequence_Tuple(given)))
        return false;
    if (PyTuple_GET_SIZE(read->list) == 0)
        return refuse("%s: %s is empty, but needs an array", op->info.name,
                      op->info.operand_names[0]);
    read->operands[0] = PyTuple_GET_ITEM(read->list, 0);
    return (read->more = PyTuple_GetSlice(read->list, 1, PY_SSIZE_T_MAX)) != NULL;
}

bool read_arguments(const op_object *op, PyObject *const *values, size_t positional,
                    PyObject *keywords, arguments *read) {
    PyObject *slots[MAX_ARGUMENTS];
    const int inputs = op->info.input_count, out = inputs > 0 ? inputs + op->info.param_count : 0;
    read->more = read->list = NULL;
    read->epilogue_map = NULL;
    return fill_slots(op, values, positional, keywords, slots) &&
           read_inputs(op, slots, read->operands) && (!op->takes_list || spread_list(op, read)) &&
           read_outputs(op, slots[out], read->operands + inputs) &&
           read_params(op, slots + (inputs > 0 ? inputs : 1), read);
}
