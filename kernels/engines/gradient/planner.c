/* Backward ops whose operands broadcast, so that their gradients must be summed.
 *
 * The op's own kernel writes gradients of the full shape into the workspace, a chunk at a time so
 * that they are still in the cache when `sum` reads them. Chunks depend only on the shapes, and
 * their sums are summed at the end, so bits don't depend on the number of threads.
 *
 * On CUDA a row op can sum its weights' gradients itself, in registers. Its groups of rows are then
 * the chunks, and it takes them all in one call. */
#include <string.h>

#include "fold/chunks.h"
#include "fold/cuda.h"

extern WICK_API const wick_op wick_sum_op, wick_cast_op;

/* What one output goes through. Offsets are into the workspace. */
typedef struct route {
    wick_dtype wide;
    bool is_direct; /* the kernel writes it */
    size_t terms, sums, total;
} route;

typedef struct summation {
    wick_space space;
    wick_chunks chunks;
    uint32_t summed; /* a bit for each output whose chunks' sums the kernel makes */
    route routes[WICK_MAX_OPERANDS];
    wick_value values[WICK_MAX_PARAMS];
    wick_integers axes; /* what a list among those points to */
    size_t inner;       /* where the workspace of the calls that it makes starts */
} summation;

/* A pass over the calls: at first to plan them, and then to run them. */
typedef struct pass {
    const wick_plan *plan;
    const wick_run *run;
    wick_plan *planning;
    size_t workspace;
    ptrdiff_t groups; /* of rows, as the latest call that was to sum them found */
} pass;

/* Whether the inputs differ in shape, so that some gradient may be a sum. */
static bool must_sum(const wick_request *request) {
    const wick_tensor *first = request->operands[0];
    for (int i = 1; i < request->op->input_count; i++) {
        const wick_tensor *x = request->operands[i];
        if (!first || !x || (unsigned)x->rank > WICK_MAX_RANK || !wick_have_one_shape(x, first))
            return true;
    }
    return false;
}

static wick_status infer(const wick_request *request, const wick_plan *plan, wick_tensor *outputs) {
    wick_space space;
    WICK_TRY(wick_find_space(request, plan, &space));
    for (int i = 0; i < request->op->output_count; i++)
        outputs[i] = *request->operands[wick_gradient_of(request->op)->operands[i]];
    return WICK_OK;
}

/* An operand with the space's rank. */
static wick_tensor aligned(const pass *p, int operand) {
    const wick_space *space = &((const summation *)p->plan->state)->space;
    const wick_tensor *x = &p->plan->operands[operand];
    wick_tensor view = *x;
    const bool is_per_channel =
        space->groups > 0 && x->rank == 1 && operand >= wick_gradient_of(p->plan->op)->results;
    const int first = is_per_channel ? 1 : space->rank - x->rank;
    view.data = p->run->data[operand];
    view.rank = space->rank;
    for (int axis = 0; axis < space->rank; axis++) {
        const bool is_own = axis >= first && axis < first + x->rank;
        view.shape[axis] = is_own ? x->shape[axis - first] : 1;
        view.strides[axis] = is_own ? x->strides[axis - first] : 0;
    }
    return view;
}

/* A dense tensor in the workspace, laid out as the op's first operand is. */
static wick_tensor buffer(const pass *p, size_t offset, wick_dtype dtype, const int64_t *shape) {
    const summation *s = (const summation *)p->plan->state;
    wick_tensor view =
        wick_view((void *)((uintptr_t)p->run->workspace + offset), dtype, s->space.rank, shape);
    view.device = p->plan->device;
    uint64_t stride = 1; /* which may wrap if there are no elements */
    for (int i = view.rank; i-- > 0; stride *= (uint64_t)shape[s->chunks.order[i]])
        view.strides[s->chunks.order[i]] = (int64_t)stride;
    return view;
}

static wick_status call(pass *p, const wick_op *op, const wick_tensor *operands,
                        const wick_value *values) {
    const summation *s = (const summation *)p->plan->state;
    wick_request request = {.op = op};
    wick_run run = {.workspace = (char *)((uintptr_t)p->run->workspace + s->inner),
                    .only_loads = p->run->only_loads};
    wick_plan plan;
    request.operands = request.storage;
    memcpy(request.values, values, (size_t)op->param_count * sizeof *values);
    for (int i = 0; i < wick_operand_count(op); i++) {
        request.storage[i] = &operands[i];
        run.data[i] = operands[i].data;
    }
    const wick_status status =
        wick_plan_by(wick_planner_of(&op->planner), p->plan->context, &request, &plan);
    if (status != WICK_OK)
        return op == p->plan->op ? status : wick_blame(p->plan->op->name, status);
    const bool sums = op == p->plan->op && s->summed;
    if (sums && (p->groups = wick_cuda_sum_rows(&plan, s->summed)) == 0)
        return WICK_OK;
    if (!p->planning) /* outputs that are summed fill less than they seem to */
        return (sums ? wick_cuda_execute : wick_plan_execute)(&plan, &run);
    wick_add_helper(p->planning, op, plan.signature);
    p->planning->threads = (int)wick_greater(p->planning->threads, plan.threads);
    p->workspace = plan.workspace > p->workspace ? plan.workspace : p->workspace;
    return WICK_OK;
}

/* Sums `from` over the axes on which `to` is smaller, by way of `spare` if their dtypes differ. */
static wick_status sum_into(pass *p, wick_tensor from, wick_tensor to, size_t spare) {
    int64_t axes[WICK_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < from.rank; axis++)
        if (from.shape[axis] != to.shape[axis])
            axes[count++] = axis;
    if (count > 0) {
        const wick_tensor total =
            from.dtype == to.dtype ? to : buffer(p, spare, from.dtype, to.shape);
        WICK_TRY(call(p, &wick_sum_op, (wick_tensor[]){from, total},
                      (wick_value[]){wick_list(count, axes), wick_int(1)}));
        from = total;
    }
    return count > 0 && from.dtype == to.dtype ? WICK_OK
                                               : call(p, &wick_cast_op, (wick_tensor[]){from, to},
                                                      &(wick_value){.kind = WICK_VALUE_DEFAULT});
}

/* The chunks' sums of an output that is summed along their axis, one after another on that. */
static wick_tensor sums_of(const pass *p, int output) {
    const summation *s = (const summation *)p->plan->state;
    wick_tensor sums = aligned(p, output);
    sums.shape[s->chunks.axis] = s->chunks.count;
    return buffer(p, s->routes[output].sums, s->routes[output].wide, sums.shape);
}

static bool spans_chunks(const pass *p, int output) {
    const summation *s = (const summation *)p->plan->state;
    return s->chunks.count > 1 && aligned(p, output).shape[s->chunks.axis] == 1;
}

static wick_status take_chunk(pass *p, int64_t chunk) {
    const summation *s = (const summation *)p->plan->state;
    const wick_op *op = p->plan->op;
    wick_tensor operands[WICK_MAX_OPERANDS];
    wick_value values[WICK_MAX_PARAMS];
    int64_t shape[WICK_MAX_RANK];
    memcpy(shape, s->space.shape, sizeof shape);
    const int64_t first = chunk * s->chunks.places,
                  left = s->chunks.axis < 0 ? 1 : shape[s->chunks.axis] - first;
    const int64_t count = wick_lesser(left, s->chunks.places);
    if (s->chunks.axis >= 0)
        shape[s->chunks.axis] = count;
    for (int i = 0; i < wick_operand_count(op); i++) {
        const bool is_terms = i >= op->input_count && !s->routes[i].is_direct;
        operands[i] = s->summed >> i & 1
                          ? buffer(p, s->routes[i].sums, p->plan->operands[i].dtype, shape)
                      : is_terms ? buffer(p, s->routes[i].terms, s->routes[i].wide, shape)
                                 : wick_cut(aligned(p, i), s->chunks.axis, first, count);
        if (i < wick_gradient_of(op)->results && !s->space.keeps_axes)
            operands[i] = p->plan->operands[i], operands[i].data = p->run->data[i];
    }
    for (int i = 0; i < op->param_count; i++)
        values[i] = s->values[i].kind == WICK_VALUE_LIST ? wick_list(s->axes.count, s->axes.at)
                                                         : s->values[i];
    WICK_TRY(call(p, op, operands, values));
    for (int i = op->input_count; i < wick_operand_count(op); i++)
        if (!s->routes[i].is_direct && !s->summed)
            WICK_TRY(sum_into(p, operands[i],
                              spans_chunks(p, i)
                                  ? wick_cut(sums_of(p, i), s->chunks.axis, chunk, 1)
                                  : wick_cut(aligned(p, i), s->chunks.axis, first, count),
                              s->routes[i].total));
    return WICK_OK;
}

/* Planning needs only the first chunk and the last, as the others are like the first. */
static wick_status take_all(pass *p) {
    const summation *s = (const summation *)p->plan->state;
    for (int64_t chunk = 0; chunk < (s->summed ? 1 : s->chunks.count); chunk++)
        if (!p->planning || chunk == 0 || chunk == s->chunks.count - 1)
            WICK_TRY(take_chunk(p, chunk));
    for (int i = p->plan->op->input_count; i < wick_operand_count(p->plan->op); i++)
        if (spans_chunks(p, i))
            WICK_TRY(sum_into(p, sums_of(p, i), aligned(p, i), s->routes[i].total));
    return WICK_OK;
}

static bool fills_space(const pass *p, int output) {
    const wick_space *space = &((const summation *)p->plan->state)->space;
    return !memcmp(aligned(p, output).shape, space->shape,
                   (size_t)space->rank * sizeof *space->shape);
}

/* Whether an output has an element for each column, and is the same for every row. */
static bool is_weight(const pass *p, int output) {
    const wick_space *space = &((const summation *)p->plan->state)->space;
    const wick_tensor x = aligned(p, output);
    bool is_weight = true;
    for (int axis = 0; axis < space->rank; axis++)
        is_weight &= x.shape[axis] == (space->folded >> axis & 1 ? space->shape[axis] : 1);
    return is_weight;
}

/* Leaves the sums to the kernel, if it can make them all. */
static wick_status offer_sums(pass *p, summation *s) {
    const wick_op *op = p->plan->op;
    const int64_t places = s->chunks.places;
    uint32_t summed = 0;
    if (p->plan->device.type != WICK_CUDA || op->is_elementwise || s->space.groups ||
        s->chunks.axis < 0 || wick_details_of(p->plan)->stages)
        return WICK_OK;
    for (int i = op->input_count; i < wick_operand_count(op); i++) {
        s->routes[i] = (route){.is_direct = fills_space(p, i)};
        if (!s->routes[i].is_direct && !is_weight(p, i))
            return WICK_OK;
        summed |= (uint32_t)!s->routes[i].is_direct << i;
    }
    s->summed = summed;
    s->chunks.places = s->space.shape[s->chunks.axis];
    if (summed)
        WICK_TRY(take_chunk(p, 0));
    s->summed = p->groups > 0 ? summed : 0;
    s->chunks.places = s->summed ? s->chunks.places : places;
    s->chunks.count = s->summed ? p->groups : s->chunks.count;
    return WICK_OK;
}

/* If an output in half precision is summed, the kernel that gives all of them in f32 is used. */
static void choose_routes(const pass *p, summation *s) {
    wick_plan *plan = p->planning;
    const wick_op *op = plan->op;
    wick_tensor chunk = wick_view(NULL, WICK_U8, s->space.rank, s->space.shape);
    bool widens = false;
    for (int i = op->input_count; i < wick_operand_count(op); i++) {
        const wick_dtype dtype = plan->operands[i].dtype;
        s->routes[i].wide = dtype == WICK_F64 ? WICK_F64 : WICK_F32;
        s->routes[i].is_direct = fills_space(p, i);
        widens |= !s->summed && !s->routes[i].is_direct && s->routes[i].wide != dtype;
    }
    chunk = wick_cut(chunk, s->chunks.axis, 0, s->chunks.places);
    for (int i = op->input_count; i < wick_operand_count(op); i++) {
        route *r = &s->routes[i];
        const size_t size = wick_dtype_bytes[r->wide];
        const size_t count = (size_t)wick_element_count(&plan->operands[i]);
        r->is_direct &= !widens || r->wide == plan->operands[i].dtype;
        r->terms = wick_reserve(
            plan, r->is_direct || s->summed ? 0 : (size_t)wick_element_count(&chunk), size);
        r->sums =
            wick_reserve(plan, spans_chunks(p, i) ? count * (size_t)s->chunks.count : 0, size);
        const size_t most =
            spans_chunks(p, i) || s->chunks.axis < 0
                ? count
                : count / (size_t)s->space.shape[s->chunks.axis] * (size_t)s->chunks.places;
        r->total = wick_reserve(plan,
                                !r->is_direct && r->wide != plan->operands[i].dtype
                                    ? (s->chunks.count > 1 ? most : count)
                                    : 0,
                                size);
    }
}

static wick_status plan_sums(const wick_request *request, wick_plan *plan) {
    summation *s = (summation *)plan->state;
    const wick_run nothing = {0};
    pass p = {.plan = plan, .run = &nothing, .planning = plan};
    WICK_TRY(wick_find_space(request, plan, &s->space));
    for (int i = 0; i < plan->op->param_count; i++) {
        s->values[i] = request->values[i];
        if (s->values[i].kind == WICK_VALUE_LIST)
            WICK_TRY(wick_read_list(request, i, &s->axes));
    }
    const wick_tensor first = aligned(&p, wick_gradient_of(plan->op)->results);
    wick_cut_chunks(plan, &s->space, &first, &s->chunks);
    s->summed = 0;
    s->inner = 0;
    WICK_TRY(offer_sums(&p, s));
    choose_routes(&p, s);
    s->inner = plan->workspace;
    WICK_TRY(take_all(&p));
    wick_reserve(plan, p.workspace, 1);
    plan->variant = "summed";
    plan->operations = plan->signature->operations + 1;
    for (int axis = 0; axis < s->space.rank; axis++)
        plan->operations *= (double)s->space.shape[axis];
    return WICK_OK;
}

static wick_status run_sums(const wick_plan *plan, const wick_run *run) {
    return take_all(&(pass){.plan = plan, .run = run});
}

static void explain(const wick_plan *plan, wick_text *text) {
    const summation *s = (const summation *)plan->state;
    const wick_op *op = plan->op;
    wick_append(text, "chunks:  %lld, of shape %s together\n", (long long)s->chunks.count,
                wick_format_shape(s->space.rank, s->space.shape).text);
    for (int i = op->input_count; i < wick_operand_count(op); i++)
        if (!s->routes[i].is_direct)
            wick_append(text, "  %s %s, as an operand is broadcast\n", op->operand_names[i],
                        s->summed ? "is summed in registers" : "goes by way of the workspace");
}

WICK_API const wick_planner wick_gradient_planner = {
    .infer = infer, .plan = plan_sums, .run = run_sums, .explain = explain, .takes = must_sum};
