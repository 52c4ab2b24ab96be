/* The planner of indexed ops that update. On a CPU it is the indexed planner. On CUDA it launches
 * kernels/support/cuda/updates.h, and may sort, which only programs that update need to link. */
#include "cuda.h"
#include "inverse.h"

enum {
    SHORT_WALK = 16, /* points that a thread walks in less time than sorting's launches take */
    FULL_MULTIPROCESSOR = 1024, /* threads */
    WIDEST_BITS = 5             /* a warp's lanes */
};

#ifdef WICK_HAS_CUDA
extern const wick_cuda_code wick_radix_cuda;
#else
static const wick_cuda_code wick_radix_cuda = {0};
#endif

static bool is_ours(const wick_plan *plan) {
    return plan->device.type == WICK_CUDA && wick_indexed_state(plan)->nest->updated >= 0;
}

static bool is_sorted(const wick_indexed_schedule *s) {
    return s->radix.items > 0;
}

/* The output's slots whose subscripts are worked out, and have a choice, from the last. */
static int chosen_slots(const wick_indexed_schedule *s, int *slots) {
    const wick_element_access *out = &s->nest->accesses[0];
    int count = 0;
    for (int slot = s->rule->operands[out->operand].slots.count; slot-- > 0;)
        if (out->loops[slot] < 0 && wick_slot_size(s, 0, slot) > 1)
            slots[count++] = slot;
    return count;
}

static bool is_parallel(const wick_indexed_schedule *s, const wick_axis *axis) {
    (void)s;
    return !wick_is_serial(axis);
}

/* Whether all along it, the points' places are the same. */
static bool shares_places(const wick_indexed_schedule *s, const wick_axis *axis) {
    const int loop = wick_loop_of(axis);
    bool shares = !wick_is_serial(axis) && (loop < 0 || !(s->nest->placing_loops >> loop & 1));
    for (int i = 1; i < s->nest->placing_accesses; i++)
        shares &= axis->strides[i] == 0;
    return shares;
}

/* Moves the axes that pass a test to `first` on, the nearest in the output first. Returns their
 * end.
 */
static uint8_t gather_axes(wick_indexed_schedule *s, int first,
                           bool (*test)(const wick_indexed_schedule *, const wick_axis *)) {
    wick_axis *at = s->axes.at;
    int end = first;
    for (int axis = first; axis < s->outline.firsts[WICK_AXIS_RANGES]; axis++) {
        if (!test(s, &at[axis]))
            continue;
        int place = end++;
        while (place > first && wick_distance(&at[place - 1], 0) > wick_distance(&at[axis], 0))
            place--;
        wick_promote_axis(&s->axes, axis, place);
    }
    return (uint8_t)end;
}

static ptrdiff_t positions(const wick_indexed_schedule *s, int range) {
    ptrdiff_t count = 1;
    for (int axis = s->outline.firsts[range]; axis < s->outline.firsts[range + 1]; axis++)
        count *= s->axes.at[axis].size;
    return count;
}

/* Whether neighbouring lanes are nearer to each other in the output than neighbouring places. */
static bool lanes_lead(const wick_indexed_schedule *s) {
    int slots[WICK_MAX_SLOTS];
    bool leads = s->outline.firsts[WICK_BATCH_AXES] > 0;
    for (int i = chosen_slots(s, slots); i-- > 0;)
        leads &= wick_magnitude(s->axes.at[0].strides[0]) <
                 wick_magnitude((ptrdiff_t)s->strides[s->nest->accesses[0].operand][slots[i]]);
    return leads;
}

/* A walk stores after each point, so it cannot keep a sum in a wider type. */
static bool should_walk(const wick_plan *plan, const wick_indexed_schedule *s) {
    const ptrdiff_t length = positions(s, WICK_SERIAL_AXES);
    const ptrdiff_t threads = (ptrdiff_t)wick_gpu_of(plan)->multiprocessors * FULL_MULTIPROCESSOR;
    if (s->is_wide || wick_indexed_base(plan)->leave)
        return length == 1;
    return length <= SHORT_WALK || (lanes_lead(s) && positions(s, WICK_LANE_AXES) >= threads);
}

/* Keys are sorted by their places alone. That leaves each element's points together, as they start
 * in order of batch; so short lists can share one of the sort's rows. */
static void plan_sort(wick_plan *plan, wick_indexed_schedule *s) {
    wick_indexed_outline *outline = &s->outline;
    outline->firsts[WICK_BATCH_AXES] = gather_axes(s, 0, shares_places);
    outline->firsts[WICK_SERIAL_AXES] =
        gather_axes(s, outline->firsts[WICK_BATCH_AXES], is_parallel);
    int slots[WICK_MAX_SLOTS];
    ptrdiff_t places = 1;
    outline->place_rank = (uint8_t)chosen_slots(s, slots);
    for (int i = 0; i < outline->place_rank; i++)
        places *= wick_slot_size(s, 0, slots[i]);
    const ptrdiff_t batch = positions(s, WICK_BATCH_AXES), length = positions(s, WICK_SERIAL_AXES);
    const int width_bits = wick_bits_for(positions(s, WICK_LANE_AXES));
    outline->width_bits = lanes_lead(s) ? (uint8_t)wick_lesser(width_bits, WIDEST_BITS) : 0;
    outline->has_narrow_items =
        wick_bits_for(batch) + wick_bits_for(places) < 32 && length <= INT32_MAX;
    s->radix = (wick_radix){
        .items = batch * length,
        .length = length * wick_lesser(wick_greater(WICK_RADIX_TILE / length, 1), batch),
        .key_bits = wick_bits_for(places),
        .kind = outline->has_narrow_items ? WICK_NARROW_ITEMS : WICK_WIDE_ITEMS};
    wick_plan_radix(plan, &s->radix);
}

static wick_status plan_update(const wick_request *request, wick_plan *plan) {
    wick_indexed_schedule *s = (wick_indexed_schedule *)plan->state;
    WICK_TRY(wick_indexed_planner.plan(request, plan));
    if (!is_ours(plan))
        return WICK_OK;
    int rank = s->axes.rank;
    while (rank > 0 && s->axes.at[rank - 1].size == 1)
        rank--;
    s->radix = (wick_radix){0};
    s->outline = (wick_indexed_outline){.firsts[WICK_AXIS_RANGES] = (uint8_t)rank};
    s->outline.firsts[WICK_BATCH_AXES] = s->outline.firsts[WICK_SERIAL_AXES] =
        s->nest->is_atomic ? (uint8_t)rank : gather_axes(s, 0, is_parallel);
    if (!should_walk(plan, s))
        plan_sort(plan, s);
    plan->variant = s->nest->is_atomic ? "atomic" : is_sorted(s) ? "sorted" : "walked";
    if (is_sorted(s) && !wick_radix_cuda.name)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: Wick was built without CUDA kernels; add cuda to WICK_TARGETS",
                         plan->op->name);
    return WICK_OK;
}

static wick_status copy_input(const wick_plan *plan, const wick_run *run, int x, int out) {
    wick_layout layout;
    wick_lay_out(&layout, (const wick_tensor *[]){&plan->operands[out], &plan->operands[x]}, 0, 2);
    wick_indexed_problem call = {
        .origins = {(char *)((uintptr_t)run->data[out] + (uintptr_t)layout.origins[0]),
                    (char *)((uintptr_t)run->data[x] + (uintptr_t)layout.origins[1])}};
    wick_elements copy = {.variant = "entering",
                          .packs = "entering_packs",
                          .size = layout.sizes[0],
                          .taps = 1,
                          .source = 1};
    for (int axis = 0; axis < layout.axes.rank; axis++)
        copy.distances[axis] = (size_t)wick_magnitude(layout.axes.at[axis].strides[1]);
    return wick_launch_elements(plan, run, &call, &layout.axes, &copy);
}

/* Gives the output the steps and strides with which a point's offset is its key. */
static wick_status list_keys(const wick_plan *plan, const wick_run *run,
                             wick_indexed_problem call) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    int slots[WICK_MAX_SLOTS];
    uint64_t weight = 1;
    for (int i = 0, count = chosen_slots(s, slots); i < count; i++) {
        call.strides[s->nest->accesses[0].operand][slots[i]] = weight;
        weight *= call.sorted.sizes[i].extent;
    }
    weight = UINT64_C(1) << call.sorted.place_bits;
    for (int axis = s->outline.firsts[WICK_BATCH_AXES]; axis < s->outline.firsts[WICK_SERIAL_AXES];
         axis++) {
        call.axes[axis].steps[0] = weight;
        weight *= call.axes[axis].by.extent;
    }
    call.sorted.items = (char *)((uintptr_t)run->workspace + s->radix.buffers[0]);
    const bool is_many = wick_is_specialised(plan, (double)s->radix.items);
    const ptrdiff_t blocks =
        wick_pieces(s->radix.items, is_many ? WICK_UPDATE_SLOTS : WICK_INDEXED_THREADS);
    return wick_launch_indexed(
        plan, run, &call,
        (wick_indexed_launch){
            .variant = "keys", .is_specialised = is_many, .holds_many = is_many, .blocks = blocks});
}

static wick_status run_sorted(const wick_plan *plan, const wick_run *run,
                              wick_indexed_problem *call, wick_indexed_launch launch) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    const ptrdiff_t tiles = wick_pieces(s->radix.items, WICK_UPDATE_SLOTS >> s->outline.width_bits);
    const ptrdiff_t strips = wick_pieces((ptrdiff_t)call->lanes, 1 << s->outline.width_bits);
    call->sorted = (wick_sorted_update){
        .items = (char *)((uintptr_t)run->workspace + s->radix.buffers[s->radix.passes % 2]),
        .count = (uint64_t)s->radix.items,
        .place_bits = (uint64_t)s->radix.key_bits,
        .tasks = wick_divisor_of((uint64_t)(s->outline.width_bits ? strips : tiles))};
    int slots[WICK_MAX_SLOTS];
    for (int i = chosen_slots(s, slots); i-- > 0;) {
        call->sorted.sizes[i] = wick_divisor_of((uint64_t)wick_slot_size(s, 0, slots[i]));
        call->sorted.strides[i] = s->strides[s->nest->accesses[0].operand][slots[i]];
    }
    WICK_TRY(list_keys(plan, run, *call));
    WICK_TRY(wick_run_radix(plan, run, &s->radix, &wick_radix_cuda, &(char){0}));
    launch.variant = s->is_wide ? "wide_runs" : "runs";
    launch.blocks = tiles * strips;
    return wick_launch_indexed(plan, run, call, launch);
}

static wick_status run_update(const wick_plan *plan, const wick_run *run) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    if (!is_ours(plan))
        return wick_indexed_planner.run(plan, run);
    if (run->only_loads || !wick_is_in_place(plan, run))
        WICK_TRY(copy_input(plan, run, s->nest->updated, plan->op->input_count));
    if (s->axes.count == 0)
        return WICK_OK;
    wick_indexed_problem call;
    wick_describe_indexed(plan, run, &call);
    call.outline = s->outline;
    wick_axes axes = s->axes;
    wick_indexed_launch launch = {.is_specialised = wick_is_specialised(plan, (double)axes.count)};
    launch.holds_many = launch.is_specialised && s->outline.width_bits > 0 &&
                        axes.at[0].size >= WICK_MOST_HELD << WIDEST_BITS;
    if (launch.holds_many)
        wick_hold_along(&call, &axes, 0);
    wick_set_indexed_axes(&call, &axes);
    if (is_sorted(s))
        return run_sorted(plan, run, &call, launch);
    launch.variant = "updates";
    launch.blocks = wick_pieces((ptrdiff_t)call.lanes, WICK_INDEXED_THREADS);
    return wick_launch_indexed(plan, run, &call, launch);
}

static void explain_update(const wick_plan *plan, wick_text *text) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    wick_indexed_planner.explain(plan, text);
    if (is_ours(plan) && is_sorted(s)) {
        wick_append(text, "places:  %td, ordered by ", s->radix.items);
        wick_explain_radix(&s->radix, text);
    }
}

WICK_API const wick_planner wick_update_planner = {
    .infer = wick_indexed_infer, .plan = plan_update, .run = run_update, .explain = explain_update};
