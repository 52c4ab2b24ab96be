/* Any layout must give the bits of short contiguous calls, and touch nothing outside its views. */
#include "kernels/suites.h"

#include <string.h>

#include "kernels/trial.h"
#include "support/check.h"

enum {
    SMALL_TRIALS = 24,
    SMALL_LIMIT = 700,
    TILED_TRIALS = 2,
    TILED_LIMIT = 40000,
    PALETTE = 509, /* distinct values of each input */
    PIECE = 4096   /* elements in a contiguous call, too few for threads */
};

typedef struct session {
    const kernel *subject;
    random_state random;
    uint64_t arguments[MAX_ARGUMENTS];
    uint64_t palettes[MAX_ARGUMENTS + 1][PALETTE]; /* for each input, then the output */
} session;

static void begin(session *state, const kernel *subject, uint64_t seed) {
    state->subject = subject;
    state->random = seeded(subject->label, seed);
    random_params(&state->random, subject, state->arguments);
    for (int k = 0; k <= subject->input_count; k++) {
        wick_dtype dtype = k < subject->input_count ? subject->dtypes[k] : subject->output;
        for (size_t i = 0; i < PALETTE; i++)
            state->palettes[k][i] = random_element(&state->random, dtype);
    }
}

static void paint(session *state, operand *side, int palette) {
    side->image = allocate_zeros(side->length, size_of(side->view.dtype));
    for (size_t i = 0; i < side->length; i++)
        store_element(side->image, side->view.dtype, i,
                      state->palettes[palette][random_bits(&state->random) % PALETTE]);
}

/* Walks an operand's buffer in the row-major order of the output, broadcasting as it goes. */
typedef struct cursor {
    const wick_tensor *output;
    int64_t strides[WICK_MAX_RANK], index[WICK_MAX_RANK], position;
} cursor;

static cursor start_cursor(const operand *side, const wick_tensor *output) {
    cursor at = {output, .position = (int64_t)side->offset};
    int missing = output->rank - side->view.rank;
    for (int axis = 0; axis < side->view.rank; axis++)
        at.strides[missing + axis] = side->view.shape[axis] == 1 ? 0 : side->view.strides[axis];
    return at;
}

static size_t advance(cursor *at) {
    size_t position = (size_t)at->position;
    for (int axis = at->output->rank - 1; axis >= 0; axis--) {
        at->position += at->strides[axis];
        if (++at->index[axis] < at->output->shape[axis])
            break;
        at->position -= at->index[axis] * at->strides[axis];
        at->index[axis] = 0;
    }
    return position;
}

/* Writes into `expected`, a copy of the output's buffer, what the trial should leave there. */
static void predict(const trial *attempt, void *expected) {
    static uint64_t pieces[MAX_ARGUMENTS][PIECE], results[PIECE];
    const kernel *subject = attempt->subject;
    const wick_tensor *output = &attempt->output.view;
    cursor from[MAX_ARGUMENTS] = {{0}}, to = start_cursor(&attempt->output, output);
    void *inputs[MAX_ARGUMENTS] = {0};
    for (int k = 0; k < subject->input_count; k++) {
        from[k] = start_cursor(&attempt->inputs[k], output);
        inputs[k] = pieces[k];
    }
    size_t left = 1;
    for (int axis = 0; axis < output->rank; axis++)
        left *= (size_t)output->shape[axis];

    for (size_t count; (count = left < PIECE ? left : PIECE) > 0; left -= count) {
        for (int k = 0; k < subject->input_count; k++) {
            wick_dtype dtype = subject->dtypes[k];
            for (size_t i = 0; i < count; i++)
                store_element(pieces[k], dtype, i,
                              load_element(attempt->inputs[k].image, dtype, advance(&from[k])));
        }
        run_contiguous(subject, attempt->arguments, inputs, count, results);
        for (size_t i = 0; i < count; i++)
            store_element(expected, output->dtype, advance(&to),
                          load_element(results, output->dtype, i));
    }
}

/* Fills the buffers of a trial whose views are chosen, runs it and checks it. */
static void try_layout(session *state, trial *attempt) {
    int input_count = state->subject->input_count;
    paint(state, &attempt->output, input_count);
    for (int k = 0; k < input_count; k++) {
        if (attempt->in_place[k])
            attempt->inputs[k] = attempt->output;
        else
            paint(state, &attempt->inputs[k], k);
    }
    size_t size = size_of(state->subject->output);
    void *expected = allocate_zeros(attempt->output.length, size);
    memcpy(expected, attempt->output.image, attempt->output.length * size);
    predict(attempt, expected);
    run_trial(attempt);
    check_image(state->subject, &attempt->output, expected);

    free(expected);
    free(attempt->output.image);
    for (int k = 0; k < input_count; k++)
        if (!attempt->in_place[k])
            free(attempt->inputs[k].image);
}

static void try_random_layout(session *state, const shape *full) {
    const kernel *subject = state->subject;
    random_state *random = &state->random;
    bool aligned = one_in(random, 6);
    arrangement common = aligned ? aligned_rows() : random_arrangement(random, full->rank, false);
    trial attempt = {subject, state->arguments, .output = arrange(subject->output, full, &common),
                     .at_end = !aligned && one_in(random, 2), .check_inputs = true};
    for (int k = 0; k < subject->input_count; k++) {
        shape sizes = one_in(random, 3) ? random_part(random, full) : *full;
        bool alike = aligned || (sizes.rank == full->rank && one_in(random, 3));
        arrangement how = alike ? common : random_arrangement(random, sizes.rank, true);
        attempt.inputs[k] = arrange(subject->dtypes[k], &sizes, &how);
        attempt.in_place[k] = subject->dtypes[k] == subject->output && one_in(random, 6);
    }
    try_layout(state, &attempt);
}

/* The layouts of matrices for which a runtime is likely to have a path of its own. */
typedef enum pattern {
    DENSE,
    PADDED_ROWS,
    IN_PLACE,
    ROW_BROADCAST,
    COLUMN_BROADCAST,
    TRANSPOSED_INPUT,
    REVERSED_INPUT,
    TRANSPOSED_OUTPUT,
    SPACED_OUTPUT,
    PATTERN_COUNT
} pattern;

/* The pattern applies to the last input. The odd offsets put no operand on a cache line. */
static trial matrix_trial(const session *state, int64_t rows, int64_t columns, pattern kind) {
    const kernel *subject = state->subject;
    trial attempt = {subject, state->arguments, .at_end = kind % 2};
    for (int k = 0; k <= subject->input_count; k++) {
        bool is_output = k == subject->input_count, is_last = k == subject->input_count - 1;
        shape sizes = {2,
                       {is_last && kind == ROW_BROADCAST ? 1 : rows,
                        is_last && kind == COLUMN_BROADCAST ? 1 : columns}};
        arrangement how = row_major();
        how.before = how.after = is_output ? 3 : 1;
        how.gaps[1] = kind == PADDED_ROWS ? 5 : 0;
        if ((is_last && kind == TRANSPOSED_INPUT) || (is_output && kind == TRANSPOSED_OUTPUT)) {
            how.order[0] = 1;
            how.order[1] = 0;
        }
        if (is_output) {
            how.steps[1] = kind == SPACED_OUTPUT ? 2 : 1;
            attempt.output = arrange(subject->output, &sizes, &how);
        } else {
            how.steps[1] = is_last && kind == REVERSED_INPUT ? -1 : 1;
            attempt.inputs[k] = arrange(subject->dtypes[k], &sizes, &how);
            attempt.in_place[k] =
                is_last && kind == IN_PLACE && subject->dtypes[k] == subject->output;
        }
    }
    return attempt;
}

void check_layouts(const kernel *subject) {
    static session state;
    begin(&state, subject, 2);
    size_t tiled = TILED_TRIALS * (size_t)effort / 100;
    for (size_t i = 0; i < tiled + scaled_by_effort(SMALL_TRIALS); i++) {
        shape full = random_shape(&state.random, i < tiled ? TILED_LIMIT : SMALL_LIMIT);
        try_random_layout(&state, &full);
    }
    /* However few those were, the kernel itself must step from one row to the next. */
    trial padded = matrix_trial(&state, 3, 19, PADDED_ROWS);
    try_layout(&state, &padded);
}

static bool uses_threads(route taken) {
    return taken.threads == MACHINE_THREADS;
}

static bool streams(route taken) {
    return taken.streams;
}

/* Tries the smallest matrix that the planner treats so, and returns false if there is none. */
static bool try_past_threshold(session *state, int64_t columns, pattern kind,
                               bool (*reached)(route)) {
    const int64_t most_bytes = INT64_C(1) << 29;
    int64_t row_bytes = columns * (int64_t)size_of(state->subject->output);
    for (int64_t rows = 3; rows * row_bytes < most_bytes; rows += rows / 3) {
        trial attempt = matrix_trial(state, rows, columns, kind);
        if (reached(plan_trial(&attempt))) {
            try_layout(state, &attempt);
            return true;
        }
    }
    return false;
}

void check_large_layouts(const kernel *subject) {
    static const int64_t widths[] = {1031, 1024, 67, 3};
    static session state;
    begin(&state, subject, 3);
    for (pattern kind = DENSE; kind < PATTERN_COUNT; kind++) {
        if (kind != DENSE && random_below(&state.random, 100) >= effort)
            continue;
        int64_t columns = widths[random_below(&state.random, COUNT_OF(widths))];
        if (tested.device.type != WICK_CPU) {
            trial attempt = matrix_trial(&state, 200000 / columns, columns, kind);
            try_layout(&state, &attempt);
            continue;
        }
        check(try_past_threshold(&state, columns, kind, uses_threads), "%s never uses every thread",
              subject->label);
    }
    /* Streaming takes the most time by far, so each kernel gets one pattern. Only long rows stream.
     */
    pattern kind = (pattern)random_below(&state.random, SPACED_OUTPUT);
    int64_t columns = widths[random_below(&state.random, 2)];
    if (random_below(&state.random, 100) < effort)
        try_past_threshold(&state, columns, kind, streams);
}
