/* One call of an op: view its operands, allocate its outputs, run it, and give the results. NumPy
 * arrays and numbers stay in C. For any other array, wick._foreign is asked what to do. */
#include "binding.h"

enum {
    LONG_CALL_ELEMENTS = 4096 /* above this, an operand is worth the cost of releasing the GIL */
};

static const char foreign[] = "wick._foreign";

/* What a call knows of an operand, beside its view. */
typedef struct operand {
    PyObject *given; /* borrowed; null for an input left out, or an output to allocate */
    PyObject *hold;  /* what keeps the view's memory alive, if not the object */
    PyObject *made;  /* an output that was not given */
    wick_word number;
    bool is_number, is_foreign;
} operand;

/* Operands are in this order: the op's own inputs, any further ones, and the outputs. */
typedef struct call_state {
    const op_object *op;
    int input_count, count;
    arguments given;
    operand *operands;
    wick_tensor *tensors;
    bool has_numbers, has_foreign;
    int lead; /* the array that results are modelled on, or -1 */
    void *stream;
    int waits; /* whether some array's own work is on another stream, or on one unknown */
    PyObject *context_owner;
    wick_context *context;
    operand few_operands[WICK_MAX_OPERANDS]; /* unless there are too many */
    wick_tensor few_tensors[WICK_MAX_OPERANDS];
} call_state;

/* An operand's place among the op's own, or -1 for a further input. */
static int own_index(const call_state *call, int index) {
    const int own = call->op->info.input_count;
    return index < own ? index : index < call->input_count ? -1 : index - call->input_count + own;
}

static bool blame_operand(const call_state *call, int index) {
    const wick_op_info *info = &call->op->info;
    const op_object *map = call->given.epilogue_map;
    const int own = own_index(call, index);
    char name[96];
    if (own >= 0)
        return blame(info->name, info->operand_names[own]);
    if (map)
        snprintf(name, sizeof name, "the epilogue's %s",
                 map->info.operand_names[index - info->input_count + 1]);
    else
        snprintf(name, sizeof name, "input %d", index);
    return blame(info->name, name);
}

static bool list_operands(call_state *call) {
    const wick_op_info *info = &call->op->info;
    const Py_ssize_t more = call->given.more ? PyTuple_GET_SIZE(call->given.more) : 0;
    const size_t count = (size_t)(info->input_count + more + info->output_count);
    if (count > WICK_MAX_OPERANDS) {
        void *memory =
            count < INT_MAX ? PyMem_Malloc(count * (sizeof(wick_tensor) + sizeof(operand))) : NULL;
        if (!memory)
            return refuse("%s: there is no memory for %zu operands", info->name, count);
        call->tensors = memory;
        call->operands = (operand *)(call->tensors + count);
    }
    call->input_count = info->input_count + (int)more;
    call->count = (int)count;
    call->given.epilogue.inputs = call->tensors + info->input_count;
    for (int i = 0; i < call->count; i++) {
        const int own = own_index(call, i);
        call->operands[i] =
            (operand){.given = own < 0 ? PyTuple_GetItem(call->given.more, i - info->input_count)
                                       : call->given.operands[own]};
    }
    return true;
}

/* The first array leads, but NumPy's yield to any other kind, and the CPU's to a GPU's. */
static void note_array(call_state *call, int index, bool is_foreign) {
    if (call->lead < 0 ||
        (is_foreign && (!call->has_foreign ||
                        call->tensors[index].device.type > call->tensors[call->lead].device.type)))
        call->lead = index;
    call->operands[index].is_foreign = is_foreign;
    call->has_foreign |= is_foreign;
}

/* The first foreign array chooses the stream, and the others are told of it. */
static bool view_foreign(call_state *call, int index) {
    operand *x = &call->operands[index];
    const bool is_output = index >= call->input_count;
    PyObject *capsule;
    unsigned long long stream;
    int is_elsewhere;
    x->hold = call_package(foreign, "export", "(ONK)", x->given, PyBool_FromLong(is_output),
                           (unsigned long long)(uintptr_t)call->stream);
    if (!x->hold || !PyArg_ParseTuple(x->hold, "OKp", &capsule, &stream, &is_elsewhere) ||
        !view_capsule(capsule, is_output, &call->tensors[index]))
        return false;
    note_array(call, index, true);
    call->stream = (void *)(uintptr_t)stream;
    call->waits |= is_elsewhere;
    return true;
}

static bool view_operand(call_state *call, int index) {
    operand *x = &call->operands[index];
    wick_tensor *view = &call->tensors[index];
    const bool is_output = index >= call->input_count;
    const bool takes_number = !is_output && !call->op->takes_list;
    if (!x->given || (!is_plain_numpy(x->given) && takes_number && is_number(x->given))) {
        view->data = &x->number;
        view->dtype = WICK_NO_DTYPE;
        view->rank = 0;
        view->format = NULL;
        x->is_number = x->given != NULL;
        call->has_numbers |= x->is_number;
        return true;
    }
    if (is_plain_numpy(x->given) || is_numpy(x->given)) {
        note_array(call, index, false);
        return view_numpy(x->given, is_output, view, &x->hold);
    }
    PyObject *given = x->given;
    x->given = array_of(given);
    if (x->given != given)
        return view_operand(call, index) && view_as_blocks(given, view);
    return view_packed(given, view) || view_foreign(call, index);
}

static bool view_operands(call_state *call) {
    for (int i = 0; i < call->count; i++)
        if (!view_operand(call, i))
            return blame_operand(call, i);
    if (call->lead < 0)
        return refuse("%s: at least one operand must be an array", call->op->info.name);
    const wick_device device = call->tensors[call->lead].device;
    return (call->context_owner = hold_context(device, call->stream, &call->context)) != NULL;
}

static void type_own_numbers(call_state *call) {
    wick_dtype dtypes[WICK_MAX_OPERANDS] = {WICK_NO_DTYPE};
    for (int i = 0; i < call->count; i++)
        if (own_index(call, i) >= 0)
            dtypes[own_index(call, i)] = call->tensors[i].dtype;
    choose_number_dtypes(call->op, call->given.operands, dtypes);
    for (int i = 0; i < call->op->info.input_count; i++)
        call->tensors[i].dtype = dtypes[i];
}

static wick_args args_of(const call_state *call, int output_count) {
    const int inputs = call->given.epilogue_map ? call->op->info.input_count : call->input_count;
    return (wick_args){sizeof(wick_args),      call->tensors,
                       (size_t)inputs,         call->tensors + call->input_count,
                       (size_t)output_count,   call->given.params,
                       call->given.param_count};
}

/* That of `out`, or else what the call would give with no epilogue. */
static wick_dtype result_dtype(const call_state *call) {
    const wick_dtype out = call->tensors[call->input_count].dtype;
    if (out || call->given.dtype)
        return out ? out : call->given.dtype;
    wick_param params[WICK_MAX_PARAMS];
    wick_tensor results[WICK_MAX_OPERANDS];
    wick_args args = args_of(call, 0);
    args.params = params;
    args.param_count = 0;
    for (size_t i = 0; i < call->given.param_count; i++)
        if (call->given.params[i].value.kind != WICK_VALUE_EPILOGUE)
            params[args.param_count++] = call->given.params[i];
    return (wick_infer(call->op->op, &args, results) == WICK_OK ? results : call->tensors)->dtype;
}

static bool takes_first(const op_object *map, wick_dtype dtype) {
    for (int i = 0; i < map->info.signature_count; i++)
        if (map->signatures[i].dtypes[0] == dtype)
            return true;
    return false;
}

/* As in a call of the map from the result to the result, or from i32 sums if it takes only those.
 */
static void type_epilogue_numbers(call_state *call) {
    const op_object *map = call->given.epilogue_map;
    const int before = call->op->info.input_count - 1;
    PyObject *objects[WICK_MAX_OPERANDS] = {NULL};
    wick_dtype dtypes[WICK_MAX_OPERANDS] = {result_dtype(call)};
    dtypes[map->info.input_count] = dtypes[0];
    if (!takes_first(map, dtypes[0]) && takes_first(map, WICK_I32))
        dtypes[0] = WICK_I32;
    for (int i = 1; i < map->info.input_count; i++) {
        objects[i] = call->operands[before + i].given;
        dtypes[i] = call->tensors[before + i].dtype;
    }
    choose_number_dtypes(map, objects, dtypes);
    for (int i = 1; i < map->info.input_count; i++)
        call->tensors[before + i].dtype = dtypes[i];
}

static bool convert_numbers(call_state *call) {
    type_own_numbers(call);
    bool has_more_numbers = false;
    for (int i = call->op->info.input_count; i < call->input_count; i++)
        has_more_numbers |= call->operands[i].is_number;
    if (call->given.epilogue_map && has_more_numbers)
        type_epilogue_numbers(call);
    for (int i = 0; i < call->input_count; i++) {
        operand *x = &call->operands[i];
        if (!x->is_number)
            continue;
        call->tensors[i].device = (wick_device){WICK_CPU, 0};
        if (!read_element(x->given, call->tensors[i].dtype, &x->number))
            return blame_operand(call, i);
    }
    return true;
}

static bool make_output(call_state *call, int index) {
    operand *x = &call->operands[index];
    wick_tensor *layout = &call->tensors[index];
    if (!call->has_foreign)
        return (x->made = new_numpy(layout)) != NULL;
    x->hold = call_package(foreign, "allocate", "(OsNN)", call->operands[call->lead].given,
                           wick_dtype_name(layout->dtype), tuple_of(layout->shape, layout->rank),
                           tuple_of(layout->strides, layout->rank));
    if (x->hold == Py_None)
        return (x->made = new_array(layout, call->stream)) != NULL;
    PyObject *array, *capsule;
    if (!x->hold || !PyArg_ParseTuple(x->hold, "OO", &array, &capsule))
        return false;
    x->made = Py_NewRef(array);
    return view_capsule(capsule, true, layout);
}

static bool make_outputs(call_state *call) {
    const wick_tensor *given = NULL;
    int missing = 0;
    for (int i = call->input_count; i < call->count; i++) {
        given = call->operands[i].given ? &call->tensors[i] : given;
        missing += !call->operands[i].given;
    }
    if (missing == 0)
        return true;
    wick_tensor inferred[WICK_MAX_OPERANDS];
    const wick_args args = args_of(call, 0);
    if (!succeeded(wick_infer(call->op->op, &args, inferred)))
        return false;
    for (int i = call->input_count; i < call->count; i++) {
        if (call->operands[i].given)
            continue;
        wick_tensor *layout = &call->tensors[i];
        *layout = inferred[i - call->input_count];
        if (given && call->op->is_map) /* which the inputs may only broadcast to */
            *layout = wick_view(NULL, layout->dtype, given->rank, given->shape);
        layout->device = call->tensors[call->lead].device;
        choose_layout(call->op, call->tensors, layout);
        if (!make_output(call, i))
            return blame_operand(call, i);
    }
    return true;
}

/* To NumPy, axis=None is all of the elements. Only for vectors is the op's default the same. */
static bool are_vectors(const call_state *call) {
    for (int i = 0; i < call->input_count; i++)
        if (call->tensors[i].rank > 1)
            return refuse("%s: axis is None, but this op does not flatten; name the axis, or "
                          "reshape to a vector",
                          call->op->info.name);
    return true;
}

static bool is_long(const call_state *call) {
    for (const wick_tensor *x = call->tensors; x < call->tensors + call->count; x++) {
        uint64_t count = 1;
        for (int axis = 0; axis < x->rank; axis++)
            count *= (uint64_t)x->shape[axis];
        if (count > LONG_CALL_ELEMENTS)
            return true;
    }
    return false;
}

static bool run_on_cpu(const call_state *call) {
    const wick_args args = args_of(call, call->count - call->input_count);
    PyThreadState *thread = is_long(call) ? PyEval_SaveThread() : NULL;
    const wick_status status = wick_call(call->context, call->op->op, &args);
    if (thread)
        PyEval_RestoreThread(thread);
    return succeeded(status);
}

/* The GIL is always released, since a kernel's first call compiles it. */
static bool run_on_gpu(const call_state *call) {
    const wick_device device = call->tensors[call->lead].device;
    if (call->waits && wick_is_capturing(call->context, device))
        return refuse("%s: the stream is being captured, so all arrays must be on that stream",
                      call->op->info.name);
    const wick_args args = args_of(call, call->count - call->input_count);
    PyThreadState *thread = PyEval_SaveThread();
    wick_status status = wick_call(call->context, call->op->op, &args);
    if (status == WICK_OK && call->waits)
        status = wick_wait(call->context, device);
    PyEval_RestoreThread(thread);
    return succeeded(status);
}

static PyObject *result_of(const void *state, int output) {
    const call_state *call = state;
    const int index = call->input_count + output;
    PyObject *given = call->operands[index].given, *made = call->operands[index].made, *result;
    if (given && call->operands[index].is_foreign)
        result = call_package(foreign, "note_write", "(O)", given);
    else if (made && Py_IS_TYPE(made, &array_type))
        result = call_package(foreign, "adopt", "(OO)", call->operands[call->lead].given, made);
    else
        return Py_XNewRef(given ? given : made);
    if (!result)
        blame_operand(call, index);
    return result;
}

static PyObject *results_of(const call_state *call) {
    const int count = call->count - call->input_count;
    return count == 1 ? result_of(call, 0) : tabulate(result_of, call, count);
}

/* Field by field, because clearing the whole of the state would add half to a small call. */
static void begin(call_state *call, const op_object *op) {
    call->op = op;
    call->count = 0;
    call->operands = call->few_operands;
    call->tensors = call->few_tensors;
    call->has_numbers = call->has_foreign = false;
    call->lead = -1;
    call->stream = NULL;
    call->waits = false;
    call->context_owner = NULL;
}

static void let_go(call_state *call) {
    for (int i = 0; i < call->count; i++) {
        Py_XDECREF(call->operands[i].hold);
        Py_XDECREF(call->operands[i].made);
    }
    if (call->tensors != call->few_tensors)
        PyMem_Free(call->tensors);
    Py_XDECREF(call->given.more);
    Py_XDECREF(call->given.list);
    Py_XDECREF(call->context_owner);
}

PyObject *call_op(PyObject *op, PyObject *const *values, size_t flags, PyObject *keywords) {
    call_state call;
    begin(&call, (op_object *)op);
    const size_t positional = (size_t)PyVectorcall_NARGS(flags);
    const bool is_done =
        read_arguments(call.op, values, positional, keywords, &call.given) &&
        list_operands(&call) && view_operands(&call) &&
        (!call.has_numbers || convert_numbers(&call)) &&
        (!call.given.wants_every_axis || are_vectors(&call)) && make_outputs(&call) &&
        (call.tensors[call.lead].device.type == WICK_CPU ? run_on_cpu(&call) : run_on_gpu(&call));
    PyObject *result = is_done ? results_of(&call) : NULL;

    /* A producer's destructor may run Python code, which must not find an exception raised. */
    PyObject *type = NULL, *exception = NULL, *traceback = NULL;
    if (!result)
        PyErr_Fetch(&type, &exception, &traceback);
    let_go(&call);
    if (!result)
        PyErr_Restore(type, exception, traceback);
    return result;
}
