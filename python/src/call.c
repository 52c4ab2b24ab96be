/* One call of an op: view its operands, allocate its outputs, run it, and give the results. NumPy
 * arrays and numbers stay in C. For any other array, wick._foreign is asked what to do. */
#include "binding.h"

enum {
    LONG_CALL_ELEMENTS = 4096 /* above this, an operand is worth the cost of releasing the GIL */
};

static const char foreign[] = "wick._foreign";

typedef struct call_state {
    const op_object *op;
    int input_count, count;
    arguments given;
    wick_tensor tensors[WICK_MAX_OPERANDS];
    wick_word numbers[WICK_MAX_OPERANDS];
    PyObject *holds[WICK_MAX_OPERANDS]; /* what keeps each view's memory alive, if not its object */
    PyObject *made[WICK_MAX_OPERANDS];  /* the outputs that were not given */
    uint32_t number_mask, foreign_mask; /* a bit for each operand */
    int lead;                           /* the array that results are modelled on, or -1 */
    void *stream;
    int waits; /* whether some array's own work is on another stream, or on one unknown */
    PyObject *context_owner;
    wick_context *context;
} call_state;

static bool has(uint32_t mask, int index) {
    return mask >> index & 1;
}

static bool blame_operand(const call_state *call, int index) {
    return blame(call->op->info.name, call->op->info.operand_names[index]);
}

/* The first array leads, but NumPy's yield to any other kind. */
static void note_array(call_state *call, int index, bool is_foreign) {
    if (call->lead < 0 || (is_foreign && !call->foreign_mask))
        call->lead = index;
    call->foreign_mask |= (uint32_t)is_foreign << index;
}

static bool view_operand(call_state *call, int index) {
    PyObject *object = call->given.operands[index];
    wick_tensor *view = &call->tensors[index];
    const bool is_output = index >= call->input_count;
    if (!object || (!is_plain_numpy(object) && !is_output && is_number(object))) {
        view->data = &call->numbers[index];
        view->dtype = WICK_NO_DTYPE;
        view->rank = 0;
        view->format = NULL;
        call->number_mask |= (uint32_t)!is_output << index;
        return true;
    }
    if (is_plain_numpy(object) || is_numpy(object)) {
        note_array(call, index, false);
        return view_numpy(object, is_output, view, &call->holds[index]);
    }
    /* The first foreign array chooses the stream, and the others are told of it. */
    PyObject *capsule,
        *answer = call_package(foreign, "export", "(ONK)", object, PyBool_FromLong(is_output),
                               (unsigned long long)(uintptr_t)call->stream);
    unsigned long long stream;
    int is_elsewhere;
    call->holds[index] = answer;
    if (!answer || !PyArg_ParseTuple(answer, "OKp", &capsule, &stream, &is_elsewhere))
        return false;
    note_array(call, index, true);
    call->stream = (void *)(uintptr_t)stream;
    call->waits |= is_elsewhere;
    return view_capsule(capsule, is_output, view);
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

static bool convert_numbers(call_state *call) {
    choose_number_dtypes(call->op, call->given.operands, call->tensors);
    for (int i = 0; i < call->input_count; i++) {
        if (!has(call->number_mask, i))
            continue;
        call->tensors[i].device = call->tensors[call->lead].device;
        if (!read_element(call->given.operands[i], call->tensors[i].dtype, &call->numbers[i]))
            return blame_operand(call, i);
    }
    return true;
}

static wick_args args_of(const call_state *call, int output_count) {
    return (wick_args){sizeof(wick_args),         call->tensors,
                       (size_t)call->input_count, call->tensors + call->input_count,
                       (size_t)output_count,      call->given.params,
                       call->given.param_count};
}

/* An input of the output's shape that repeats no element, or null. */
static const wick_tensor *find_model(const call_state *call, const wick_tensor *output) {
    for (const wick_tensor *x = call->tensors; x < call->tensors + call->input_count; x++) {
        bool is_model = x->rank == output->rank;
        for (int axis = 0; is_model && axis < x->rank; axis++)
            is_model =
                x->shape[axis] == output->shape[axis] && (x->strides[axis] || x->shape[axis] == 1);
        if (is_model)
            return x;
    }
    return NULL;
}

/* Lays an output's axes out in an input's order, so that channels-last stays channels-last. */
static void follow_layout(const wick_tensor *model, wick_tensor *output) {
    if (!model || wick_is_contiguous(model))
        return;
    for (int axis = 0; axis < output->rank; axis++) {
        output->strides[axis] = 1;
        for (int other = 0; other < output->rank; other++) {
            const long long step = llabs(model->strides[other]), own = llabs(model->strides[axis]);
            if (step < own || (step == own && other > axis))
                output->strides[axis] *= output->shape[other];
        }
    }
}

static bool make_output(call_state *call, int index) {
    wick_tensor *layout = &call->tensors[index];
    if (!call->foreign_mask)
        return (call->made[index] = new_numpy(layout)) != NULL;
    PyObject *answer =
        call_package(foreign, "allocate", "(OsNN)", call->given.operands[call->lead],
                     wick_dtype_name(layout->dtype), tuple_of(layout->shape, layout->rank),
                     tuple_of(layout->strides, layout->rank));
    call->holds[index] = answer;
    if (answer == Py_None)
        return (call->made[index] = new_array(layout, call->stream)) != NULL;
    PyObject *array, *capsule;
    if (!answer || !PyArg_ParseTuple(answer, "OO", &array, &capsule))
        return false;
    call->made[index] = Py_NewRef(array);
    return view_capsule(capsule, true, layout);
}

static bool make_outputs(call_state *call) {
    const wick_tensor *given = NULL;
    int missing = 0;
    for (int i = call->input_count; i < call->count; i++) {
        given = call->given.operands[i] ? &call->tensors[i] : given;
        missing += !call->given.operands[i];
    }
    if (missing == 0)
        return true;
    wick_tensor inferred[WICK_MAX_OPERANDS];
    const wick_args args = args_of(call, 0);
    if (!succeeded(wick_infer(call->op->op, &args, inferred)))
        return false;
    for (int i = call->input_count; i < call->count; i++) {
        if (call->given.operands[i])
            continue;
        wick_tensor *layout = &call->tensors[i];
        *layout = inferred[i - call->input_count];
        if (given) { /* which the inputs may only broadcast to */
            *layout = wick_view(NULL, layout->dtype, given->rank, given->shape);
            layout->device = inferred->device;
        }
        if (layout->rank > 1)
            follow_layout(find_model(call, layout), layout);
        if (!make_output(call, i))
            return blame_operand(call, i);
    }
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

/* Sends each number as the parameter of a fill, which unlike a copy needs no wait. */
static wick_status send_numbers(call_state *call, wick_word *slots) {
    wick_status status = WICK_OK;
    for (int i = 0; i < call->input_count && status == WICK_OK; i++) {
        if (!has(call->number_mask, i))
            continue;
        wick_tensor slot = call->tensors[i];
        slot.data = call->tensors[i].data = &slots[i];
        slot.dtype = WICK_U64;
        const wick_param bits = {"value", wick_uint(call->numbers[i].u64)};
        status = wick_call_by_name(call->context, "fill",
                                   &(wick_args){sizeof(wick_args), NULL, 0, &slot, 1, &bits, 1});
    }
    return status;
}

/* The GIL is always released, since a kernel's first call compiles it. */
static bool run_on_gpu(call_state *call) {
    const wick_device device = call->tensors[call->lead].device;
    wick_word *slots = NULL;
    PyObject *slots_owner = call->number_mask ? hold_slots(device, call->stream, &slots) : NULL;
    if (call->number_mask && !slots_owner)
        return blame_operand(call, __builtin_ctz(call->number_mask));
    const wick_args args = args_of(call, call->count - call->input_count);
    PyThreadState *thread = PyEval_SaveThread();
    wick_status status = send_numbers(call, slots);
    if (status == WICK_OK)
        status = wick_call(call->context, call->op->op, &args);
    if (status == WICK_OK && call->waits)
        status = wick_synchronize(call->context, device);
    PyEval_RestoreThread(thread);
    const bool is_done = succeeded(status);
    Py_XDECREF(slots_owner);
    return is_done;
}

static PyObject *result_of(const void *state, int output) {
    const call_state *call = state;
    const int index = call->input_count + output;
    PyObject *given = call->given.operands[index], *made = call->made[index], *result;
    if (given && has(call->foreign_mask, index))
        result = call_package(foreign, "note_write", "(O)", given);
    else if (made && Py_IS_TYPE(made, &array_type))
        result = call_package(foreign, "adopt", "(OO)", call->given.operands[call->lead], made);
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
    call->input_count = op->info.input_count;
    call->count = op->info.input_count + op->info.output_count;
    call->number_mask = call->foreign_mask = 0;
    call->lead = -1;
    call->stream = NULL;
    call->waits = false;
    call->context_owner = NULL;
    for (int i = 0; i < call->count; i++)
        call->holds[i] = call->made[i] = NULL;
}

PyObject *call_op(PyObject *op, PyObject *const *values, size_t flags, PyObject *keywords) {
    call_state call;
    begin(&call, (op_object *)op);
    const size_t positional = (size_t)PyVectorcall_NARGS(flags);
    const bool is_done =
        read_arguments(call.op, values, positional, keywords, &call.given) &&
        view_operands(&call) && (!call.number_mask || convert_numbers(&call)) &&
        make_outputs(&call) &&
        (call.tensors[call.lead].device.type == WICK_CPU ? run_on_cpu(&call) : run_on_gpu(&call));
    PyObject *result = is_done ? results_of(&call) : NULL;

    /* A producer's destructor may run Python code, which must not find an exception raised. */
    PyObject *type = NULL, *exception = NULL, *traceback = NULL;
    if (!result)
        PyErr_Fetch(&type, &exception, &traceback);
    for (int i = 0; i < call.count; i++) {
        Py_XDECREF(call.holds[i]);
        Py_XDECREF(call.made[i]);
    }
    Py_XDECREF(call.context_owner);
    if (!result)
        PyErr_Restore(type, exception, traceback);
    return result;
}
