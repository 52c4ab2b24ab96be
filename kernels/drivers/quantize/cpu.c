/* Encoding on the CPU: giving the encoder as many blocks at a time as a vector has lanes. */
#include <stdio.h>
#include <string.h>

#include "driver.h"

enum {
    CYCLES = 4 /* for each element, of the quickest formats */
};

/* Each thread's buffers. */
enum {
    FIELDS,
    WEIGHTS,
    ROWS, /* blocks side by side, as f32 */
    RAW,  /* the same in x's dtype, and later the encoded words */
    BUFFERS
};

typedef struct job {
    const wick_plan *plan;
    const wick_run *run;
    _Atomic uint64_t *fault; /* the first bad block times 4, plus its fault */
} job;

/* Where a block starts, in units of the tensor's strides, given how far apart a row's are. */
static ptrdiff_t find_block(const wick_tensor *x, ptrdiff_t block, ptrdiff_t row_blocks,
                            ptrdiff_t apart) {
    return wick_offset_in(x->rank - 1, x->shape, x->strides, block / row_blocks) +
           block % row_blocks * apart;
}

/* Copies elements that are `step` bytes apart, as adjacent f32s. */
static void read_run(const wick_plan *plan, wick_dtype dtype, const char *from, ptrdiff_t step,
                     ptrdiff_t count, float *to, char *raw) {
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    const wick_movers *movers = plan->context->movers;
    const wick_grid run = {(char *)from, 0, step};
    if (dtype == WICK_F32)
        wick_move_grid(movers, size, (wick_grid){(char *)to, 0, size}, run, 1, count);
    else
        wick_map_row(schedule_of(plan)->leaves->widen, NULL, count,
                     wick_make_adjacent(movers, (wick_grid){raw, 0, size}, run, 1, count).data, to,
                     NULL);
}

/* A batch's blocks side by side as f32: where they lie, or else in the buffer ROWS. */
static const float *read_rows(const wick_plan *plan, const wick_tensor *x, const char *data,
                              ptrdiff_t first, char *buffers) {
    const schedule *s = schedule_of(plan);
    const ptrdiff_t block = plan->operands[OUT].format->block, size = wick_dtype_bytes[x->dtype];
    const ptrdiff_t stride = x->strides[x->rank - 1],
                    count = wick_lesser(s->lanes, s->blocks - first);
    float *rows = (float *)(buffers + ROWS * s->buffer_bytes);
    for (ptrdiff_t done = 0, run; done < count; done += run) {
        run = wick_lesser(count - done, s->row_blocks - (first + done) % s->row_blocks);
        const char *from = data + find_block(x, first + done, s->row_blocks, block * stride) * size;
        if (run == s->lanes && stride == 1 && x->dtype == WICK_F32)
            return (const float *)from;
        read_run(plan, x->dtype, from, stride * size, run * block, rows + done * block,
                 buffers + RAW * s->buffer_bytes);
    }
    memset(rows + count * block, 0, (size_t)((s->lanes - count) * block) * sizeof *rows);
    return rows;
}

/* Gives each block a lane. */
static void turn(const wick_plan *plan, const float *rows, void *to) {
    const ptrdiff_t lanes = schedule_of(plan)->lanes, block = plan->operands[OUT].format->block;
    const ptrdiff_t size = sizeof *rows;
    if (lanes == 1)
        memcpy(to, rows, (size_t)(block * size));
    else
        plan->context->movers->transpose[2](to, lanes * size, (const char *)rows, block * size,
                                            lanes, block, lanes * block * size);
}

static void write_blocks(const wick_plan *plan, char *data, ptrdiff_t first,
                         const uint32_t *words) {
    const schedule *s = schedule_of(plan);
    const wick_tensor *out = &plan->operands[OUT];
    const ptrdiff_t bytes = out->format->block_bytes, lanes = s->lanes;
    char *to = NULL;
    const ptrdiff_t count = wick_lesser(lanes, s->blocks - first);
    for (ptrdiff_t lane = 0, left = 0; lane < count; lane++, left--) {
        if (left == 0) {
            to = data + find_block(out, first + lane, s->row_blocks, bytes);
            left = s->row_blocks - (first + lane) % s->row_blocks;
        }
        const uint32_t *word = words + lane;
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < bytes / 4; i++, word += lanes)
            memcpy(to + 4 * i, word, 4);
        if (bytes & 2)
            memcpy(to + (bytes & -4), word, 2);
        if (bytes & 1)
            to[bytes - 1] = ((const char *)word)[bytes & 2];
        to += bytes;
    }
}

static void note_fault(_Atomic uint64_t *first, uint64_t fault) {
    uint64_t seen = atomic_load(first);
    while (fault < seen && !atomic_compare_exchange_weak(first, &seen, fault)) {
    }
}

static void encode_batches(const void *argument, size_t thread, size_t start, size_t end) {
    const job *work = argument;
    const wick_plan *plan = work->plan;
    const schedule *s = schedule_of(plan);
    void *const *data = work->run->data;
    char *buffers = work->run->workspace + thread * BUFFERS * s->buffer_bytes;
    const wick_encode_batch batch = {.encoding = plan->operands[OUT].format->encoding,
                                     .fields = buffers + FIELDS * s->buffer_bytes,
                                     .importance = buffers + WEIGHTS * s->buffer_bytes,
                                     .has_importance = data[IMPORTANCE] != NULL,
                                     .words = buffers + RAW * s->buffer_bytes};
    for (ptrdiff_t first = (ptrdiff_t)start * s->lanes; start++ < end; first += s->lanes) {
        turn(plan, read_rows(plan, &plan->operands[X], data[X], first, buffers), batch.fields);
        if (batch.has_importance)
            turn(plan, read_rows(plan, &s->importance, data[IMPORTANCE], first, buffers),
                 batch.importance);
        int lane;
        const wick_encode_fault fault = s->leaves->encode(&batch, &lane);
        if (fault) {
            note_fault(work->fault, (uint64_t)(first + lane) * 4 + fault);
            return;
        }
        write_blocks(plan, data[OUT], first, batch.words);
    }
}

static wick_status refuse_block(const wick_plan *plan, const wick_run *run, ptrdiff_t block,
                                wick_encode_fault fault) {
    const wick_format *format = plan->operands[OUT].format;
    const int operand = fault == WICK_BAD_IMPORTANCE ? IMPORTANCE : X;
    const wick_tensor *x = operand == X ? &plan->operands[X] : &schedule_of(plan)->importance;
    const float *values = read_rows(plan, x, run->data[operand], block, run->workspace);
    const int culprit = wick_find_culprit(values, format->block, fault);
    int64_t index[WICK_MAX_RANK];
    wick_unravel(block * format->block + culprit, x->rank, x->shape, index);
    char element[sizeof(wick_shape_text) + 1];
    snprintf(element, sizeof element, "x%s", wick_format_shape(x->rank, index).text);
    return wick_quantize_refuse(fault, element, values[culprit], format);
}

wick_status wick_quantize_run_cpu(const wick_plan *plan, const wick_run *run) {
    const schedule *s = schedule_of(plan);
    _Atomic uint64_t fault = UINT64_MAX;
    const job work = {plan, run, &fault};
    wick_share_work(plan->context, plan->threads, (size_t)wick_pieces(s->blocks, s->lanes),
                    encode_batches, &work);
    return fault == UINT64_MAX
               ? WICK_OK
               : refuse_block(plan, run, (ptrdiff_t)(fault / 4), (wick_encode_fault)(fault % 4));
}

void wick_quantize_plan_cpu(wick_plan *plan, schedule *s) {
    const wick_format *format = plan->operands[OUT].format;
    const ptrdiff_t vector = plan->context->movers->vector_bytes;
    plan->threads = wick_threads_worth(plan->context, (double)(s->blocks * format->block) * CYCLES);
    s->leaves = plan->leaves;
    s->lanes = vector ? vector / 4 : 1;
    const ptrdiff_t widest = 8 * format->block + 4 * WICK_OTHER_FIELDS + format->block_bytes;
    s->buffer_bytes = (size_t)(s->lanes * widest + WICK_LINE_BYTES) & -(size_t)WICK_LINE_BYTES;
    wick_reserve(plan, (size_t)plan->threads * BUFFERS, s->buffer_bytes);
}
