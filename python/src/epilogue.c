/* Reading `epilogue=`: a map, or a tuple of one and its further arguments, the last of which may be
 * a dict of those that go by name. */
#include "binding.h"

/* The map's arguments as a call would give them. None stands for the result. */
static bool spread(PyObject *given, PyObject **values, PyObject **keywords) {
    const Py_ssize_t count = PyTuple_Check(given) ? PyTuple_GET_SIZE(given) : 1;
    PyObject *last = count > 1 ? PyTuple_GET_ITEM(given, count - 1) : NULL;
    const bool has_names = last && PyDict_Check(last);
    *values = count > 1 ? PySequence_List(given) : Py_BuildValue("[O]", given);
    if (!*values || PyList_SetItem(*values, 0, Py_NewRef(Py_None)) != 0)
        return false;
    if (!has_names)
        return true;
    PyObject *named = PyArg_ValidateKeywordArguments(last) ? PyDict_Values(last) : NULL;
    const bool is_spread = named && (*keywords = PySequence_Tuple(last)) &&
                           PyList_SetSlice(*values, count - 1, count, named) == 0;
    Py_XDECREF(named);
    return is_spread;
}

static PyObject *further_input(const void *inner, int index) {
    return Py_NewRef(((const arguments *)inner)->operands[index + 1]);
}

static bool take_arguments(const op_object *map, PyObject *values, PyObject *keywords,
                           arguments *read) {
    const Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    arguments inner;
    if (!read_arguments(map, PySequence_Fast_ITEMS(values),
                        (size_t)(PyList_GET_SIZE(values) - named), keywords, &inner))
        return false;
    if (inner.operands[map->info.input_count])
        return refuse("cannot have an out of its own");
    memcpy(read->epilogue_params, inner.params, inner.param_count * sizeof *inner.params);
    read->epilogue_map = map;
    read->epilogue = (wick_epilogue){.size = sizeof read->epilogue,
                                     .op = map->op,
                                     .input_count = (size_t)map->info.input_count - 1,
                                     .params = read->epilogue_params,
                                     .param_count = inner.param_count};
    return (read->more = tabulate(further_input, &inner, map->info.input_count - 1)) != NULL;
}

bool read_epilogue(PyObject *given, arguments *read, wick_value *value) {
    const bool is_tuple = PyTuple_Check(given) && PyTuple_GET_SIZE(given) > 0;
    PyObject *first = is_tuple ? PyTuple_GET_ITEM(given, 0) : given;
    const op_object *map = (op_object *)first;
    if (!Py_IS_TYPE(first, &op_type) || !map->is_map || map->info.input_count == 0 ||
        map->info.output_count != 1)
        return refuse("must be a map with inputs and one output, or a tuple of one and its further "
                      "arguments, not %R",
                      first);
    PyObject *values = NULL, *keywords = NULL;
    const bool is_read =
        spread(given, &values, &keywords) && take_arguments(map, values, keywords, read);
    Py_XDECREF(values);
    Py_XDECREF(keywords);
    *value = wick_epilogue_value(&read->epilogue);
    return is_read;
}
