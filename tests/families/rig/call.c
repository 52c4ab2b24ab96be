/* Runs calls on the machine under test, and checks what they leave in its memory. */
#include <fnmatch.h>
#include <stdio.h>

#include "families/rig/rig.h"

/* A buffer that a call uses. Its copies here have the pieces side by side. */
typedef struct region {
    buffer memory;
    char *address; /* on the machine */
    char *before, *after;
    bool is_written;
} region;

/* A call with its views moved to the machine. */
typedef struct staged {
    const call *asked;
    wick_args args;
    region *regions;
    size_t region_count, buffers;
} staged;

static char latest[4096];
static manner latest_manner;

__attribute__((format(printf, 1, 2))) static void describe(const char *format, ...) {
    va_list values;
    va_start(values, format);
    const size_t length = strlen(latest);
    vsnprintf(latest + length, sizeof latest - length, format, values);
    va_end(values);
}

static void describe_tensor(const char *role, size_t index, const wick_tensor *x) {
    const char *dtype = wick_dtype_name(x->dtype);
    describe("  %s %zu: %s, size/stride", role, index, dtype ? dtype : "none");
    for (int axis = 0; axis < x->rank && axis < WICK_MAX_RANK; axis++)
        describe(" %" PRId64 "/%" PRId64, x->shape[axis], x->strides[axis]);
    describe("\n");
}

static void describe_param(const wick_param *param) {
    const wick_value *value = &param->value;
    describe("  %s =", param->name);
    if (value->kind == WICK_VALUE_FLOAT)
        describe(" %.17g", value->as.f);
    else if (value->kind != WICK_VALUE_LIST)
        describe(" %" PRId64, value->as.i);
    for (int i = 0; value->kind == WICK_VALUE_LIST && i < value->count; i++)
        describe(" %" PRId64, ((const int64_t *)value->as.pointer)[i]);
    describe("\n");
}

static void describe_call(const char *op, const wick_args *args) {
    latest[0] = '\0';
    describe("%s\n", op);
    for (size_t i = 0; i < args->output_count; i++)
        describe_tensor("output", i, &args->outputs[i]);
    for (size_t i = 0; i < args->param_count; i++)
        describe_param(&args->params[i]);
    for (size_t i = 0; i < args->input_count; i++)
        describe_tensor("input", i, &args->inputs[i]);
}

void finish_calls(bool failed) {
    if (failed && latest[0])
        fprintf(stderr, "The latest %s, with %d threads on %s, was %s",
                latest_manner.action == CALL ? "call" : "plan",
                latest_manner.threads ? latest_manner.threads : MACHINE_THREADS,
                wick_target_name(tested.target), latest);
    latest[0] = '\0';
}

static size_t bytes_of(const region *used) {
    return used->memory.pieces * used->memory.piece_bytes;
}

static region *region_of(staged *work, const void *address) {
    const buffer memory = buffer_at(address);
    for (size_t i = 0; i < work->region_count; i++)
        if (work->regions[i].memory.start == memory.start)
            return &work->regions[i];
    region *used = &work->regions[work->region_count++];
    used->memory = memory;
    used->address = place(work->region_count, span_of(&memory), memory.at_end);
    used->before = scratch(bytes_of(used), 1);
    used->after = scratch(bytes_of(used), 1);
    for (size_t i = 0; i < memory.pieces; i++)
        memcpy(used->before + i * memory.piece_bytes, memory.start + i * memory.pitch,
               memory.piece_bytes);
    return used;
}

static wick_tensor *stage_tensors(staged *work, const wick_tensor *tensors, size_t count,
                                  bool are_outputs) {
    wick_tensor *moved = scratch(count, sizeof *moved);
    for (size_t i = 0; i < count; i++) {
        moved[i] = tensors[i];
        if (moved[i].dtype != WICK_NO_DTYPE)
            moved[i].device = tested.device;
        if (!moved[i].data)
            continue;
        region *used = region_of(work, moved[i].data);
        used->is_written |= are_outputs;
        moved[i].data = used->address + ((char *)moved[i].data - used->memory.start);
    }
    return moved;
}

static size_t count_given(const wick_tensor *tensors, size_t count) {
    while (count > 0 && tensors[count - 1].dtype == WICK_NO_DTYPE)
        count--;
    return count;
}

/* It leaves the dice alone, so that a test has the same cases on every machine. */
static staged stage(const call *asked) {
    const random_state saved = *dice;
    staged work = {asked, {sizeof work.args, .params = asked->params}, .buffers = buffer_count()};
    wick_args *args = &work.args;
    args->input_count =
        asked->list ? asked->list_count : count_given(asked->inputs, COUNT_OF(asked->inputs));
    args->output_count = count_given(asked->outputs, COUNT_OF(asked->outputs));
    while (args->param_count < COUNT_OF(asked->params) && asked->params[args->param_count].name)
        args->param_count++;
    work.regions = scratch(args->input_count + args->output_count, sizeof *work.regions);
    args->outputs = stage_tensors(&work, asked->outputs, args->output_count, true);
    args->inputs =
        stage_tensors(&work, asked->list ? asked->list : asked->inputs, args->input_count, false);
    describe_call(asked->op, args);
    *dice = saved;
    return work;
}

static const outcome *submit(const staged *work, manner how) {
    how.packs = work->asked->packs;
    how.epilogue = work->asked->epilogue;
    latest_manner = how;
    const outcome *result = tested.submit(work->asked->op, &work->args, how);
    skip_if_left_out(result);
    return result;
}

/* Inputs travel only in a first run, as emulators are slow to copy. */
static outcome execute(const staged *work, manner how, bool is_first) {
    const region *end = work->regions + work->region_count;
    for (const region *used = work->regions; used < end; used++)
        for (size_t i = 0; i < used->memory.pieces && (is_first || used->is_written); i++)
            tested.upload(used->address + i * used->memory.pitch,
                          used->before + i * used->memory.piece_bytes, used->memory.piece_bytes);
    const outcome result = *submit(work, how);
    for (const region *used = work->regions; used < end; used++)
        for (size_t i = 0; i < used->memory.pieces && (is_first || used->is_written); i++)
            tested.download(used->after + i * used->memory.piece_bytes,
                            used->address + i * used->memory.pitch, used->memory.piece_bytes);
    return result;
}

/* Copies an output's elements from what came back into the test's own buffer. */
static void accept_output(staged *work, const wick_tensor *output) {
    const region *used = region_of(work, output->data);
    const buffer *memory = &used->memory;
    if (output->format) { /* its elements have no addresses, so it has its buffer to itself */
        memcpy(memory->start, used->after, bytes_of(used));
        return;
    }
    for (int64_t i = 0, count = count_of(*output); i < count; i++) {
        char *element = address_of(output, i);
        size_t offset = (size_t)(element - memory->start);
        if (memory->pieces > 1)
            offset = offset / memory->pitch * memory->piece_bytes + offset % memory->pitch;
        store_element(element, output->dtype, 0,
                      load_element(used->after + offset, output->dtype, 0));
    }
}

static void accept_outputs(staged *work) {
    for (size_t i = 0; i < work->args.output_count; i++)
        if (work->asked->outputs[i].data)
            accept_output(work, &work->asked->outputs[i]);
}

/* The machine's memory must be as the test's own now is. */
static void check_memory(const staged *work, const char *complaint) {
    for (const region *used = work->regions; used < work->regions + work->region_count; used++) {
        const buffer *memory = &used->memory;
        for (size_t i = 0; i < memory->pieces; i++) {
            const char *ours = memory->start + i * memory->pitch;
            const char *theirs = used->after + i * memory->piece_bytes;
            if (memcmp(ours, theirs, memory->piece_bytes) == 0)
                continue;
            size_t at = 0;
            while (ours[at] == theirs[at])
                at++;
            check(false, "%s, at byte %zu of an %s's buffer of %zu", complaint,
                  i * memory->pitch + at, used->is_written ? "output" : "input", span_of(memory));
        }
    }
}

static void require_success(const outcome *result) {
    check(result->status == WICK_OK, "%s", result->message);
}

static staged run_first(const call *asked) {
    staged work = stage(asked);
    const outcome result = execute(&work, (manner){.action = CALL}, true);
    require_success(&result);
    accept_outputs(&work);
    check_memory(&work, "the call wrote outside its outputs");
    note_success(asked->op);
    return work;
}

void run_call(const call *asked) {
    free_buffers(run_first(asked).buffers);
}

static void run_again(const staged *work, manner how) {
    const outcome result = execute(work, how, false);
    require_success(&result);
    check_memory(work, "the result differs from that of a call with 3 threads");
}

static route describe_plan(const staged *work, int threads) {
    const outcome *result = submit(work, (manner){DESCRIBE_PLAN, .threads = threads});
    require_success(result);
    note_target(result->taken.target);
    return result->taken;
}

/* Full of junk, and ending at a guard page. */
static void *make_workspace(size_t bytes) {
    if (bytes == 0)
        return NULL;
    const random_state saved = *dice;
    char *junk = scratch(bytes, 1), *address = place(0, bytes + 1, true);
    fill_junk(junk, bytes);
    tested.upload(address, junk, bytes);
    *dice = saved;
    return address;
}

void run_every_way(const call *asked) {
    const staged work = run_first(asked);
    /* Where the plan is the same, so is the run: it has one thread, or is for a GPU. */
    if (describe_plan(&work, MACHINE_MOST_THREADS).threads > 1) {
        run_again(&work, (manner){CALL, .threads = 1});
        run_again(&work, (manner){CALL, .threads = 2});
    }
    const size_t bytes = describe_plan(&work, MACHINE_MOST_THREADS).workspace;
    run_again(&work, (manner){RUN_PLAN, MACHINE_MOST_THREADS, .workspace = make_workspace(bytes)});
    free_buffers(work.buffers);
}

void check_refusal(wick_status status, const char *words, const call *asked) {
    staged work = stage(asked);
    const outcome result = execute(&work, (manner){.action = CALL}, true);
    check(result.status == status, "the status is %s, not %s: %s", wick_status_name(result.status),
          wick_status_name(status), result.message);
    char pattern[256];
    snprintf(pattern, sizeof pattern, "*%s*", words);
    for (char *bracket = pattern; (bracket = strchr(bracket, '['));)
        *bracket = '?'; /* shapes are printed in brackets, which fnmatch would take for a set */
    check(strstr(result.message, asked->op) && fnmatch(pattern, result.message, 0) == 0,
          "the message lacks '%s' or '%s': %s", asked->op, words, result.message);
    if (status == WICK_ERROR_DATA)
        accept_outputs(&work);
    check_memory(&work, "the failed call wrote");
    free_buffers(work.buffers);
}

route route_of(const call *asked) {
    const staged work = stage(asked);
    const route taken = describe_plan(&work, MACHINE_THREADS);
    free_buffers(work.buffers);
    return taken;
}

const outcome *try_to_plan(const call *asked) {
    const staged work = stage(asked);
    const outcome *result = submit(&work, (manner){.action = DESCRIBE_PLAN});
    free_buffers(work.buffers);
    return result;
}
