/* The skeleton of quantize: the CPU's encoder with one lane, so that each thread takes a block. */
#include "cuda/fault.h"

/* What skeletons/encode.lua defines for a CPU target. */
typedef float lanes;
typedef uint32_t words;
#define lanes_splat(a) ((float)(a))
#define lanes_abs fabsf
#define lanes_mad fmaf
#define lanes_min fminf
#define lanes_max fmaxf
#define lanes_if_less(a, b, yes, no) ((a) < (b) ? (yes) : (no))
#define lanes_any(a) ((a) != 0)
#define lanes_any_less(a, b) ((a) < (b))
#define lanes_from_words __uint_as_float
#define lanes_from_halves(a) wick_widen_f16((uint16_t)(a))
#define halves_from_lanes(a) ((words)wick_narrow_f16(a))
#define words_from_lanes __float_as_uint
#define words_splat(a) ((words)(a))
#define words_add(a, b) ((a) + (b))
#define words_subtract(a, b) ((a) - (b))
#define words_and(a, b) ((a) & (b))
#define words_or(a, b) ((a) | (b))
#define words_left(a, count) ((a) << (count))
#define words_right(a, count) ((a) >> (count))

#include "encode/block.h"

WICK_INLINE char *wick_find_block(const wick_encode_job &job, int operand, int64_t block) {
    char *at = job.data[operand];
#pragma unroll 1
    for (int axis = (int)job.rank - 1; axis > 0; block /= job.shape[axis--])
        at += block % job.shape[axis] * job.strides[operand][axis];
    return at + block * job.strides[operand][0];
}

/* Reads x, or the importance. */
WICK_OUTLINE void wick_read_block(const wick_encode_job &job, int operand, int64_t block,
                                  float *to) {
    const char *from = wick_find_block(job, operand, block);
    for (int i = 0; i < job.encoding.block; i++, from += job.steps[operand])
        to[i] = operand || job.x_bytes == 4 ? *(const float *)from
                : job.x_bytes == 8          ? (float)*(const double *)from
                : job.x_is_bf16 ? __uint_as_float((uint32_t) * (const uint16_t *)from << 16)
                                : wick_widen_f16(*(const uint16_t *)from);
}

WICK_INLINE void wick_encode_blocks(const wick_encode_job &job, const wick_fault_target &target) {
    float fields[WICK_MAX_BLOCK + WICK_OTHER_FIELDS];
    union {
        float importance[WICK_MAX_BLOCK];
        uint8_t bytes[4 * WICK_MAX_BLOCK];
    } room;
    const wick_encode_batch batch = {&job.encoding, fields, &room, job.data[1] != nullptr, &room};
#pragma unroll 1
    for (int64_t block = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; block < job.blocks;
         block += (int64_t)gridDim.x * blockDim.x) {
        wick_read_block(job, 0, block, fields);
        if (batch.has_importance)
            wick_read_block(job, 1, block, room.importance);
        int lane;
        const wick_encode_fault fault = wick_encode(&batch, &lane);
        if (fault) {
            wick_read_block(job, fault == WICK_BAD_IMPORTANCE, block, fields);
            const int i = wick_find_culprit(fields, job.encoding.block, fault);
            const int64_t row_blocks = job.shape[job.rank - 1];
            wick_record_fault(target, block / row_blocks,
                              block % row_blocks * job.encoding.block + i,
                              (int64_t)__float_as_uint(fields[i]) << 8 | fault, job.format);
            return;
        }
        uint8_t *to = (uint8_t *)wick_find_block(job, 2, block);
        for (int i = 0; i < job.block_bytes; i++)
            to[i] = room.bytes[i];
    }
}

#define WICK_blocks(Op)                                                                            \
    extern "C" __global__ void Op##_blocks(const __grid_constant__ wick_encode_job job,            \
                                           const __grid_constant__ wick_fault_target target) {     \
        wick_encode_blocks(job, target);                                                           \
    }
