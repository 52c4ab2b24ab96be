/* What the parts of CUDA's product planner share. */
#ifndef WICK_ENGINES_PRODUCT_CUDA_PIECE_H
#define WICK_ENGINES_PRODUCT_CUDA_PIECE_H

#include "inverse.h"
#include "product/cuda.h"
#include "product/phases.h"
#include "tiling.h"

enum {
    WICK_DOTS_ROWS = 8 /* the most that the kernel for a few rows takes */
};

/* Neighbouring phases of one window that differ only by even steps, and so make a loop. */
typedef struct wick_phase_run {
    wick_phase_axis first;
    ptrdiff_t count, tap_step, offset_step;
} wick_phase_run;

/* As much of a product as one launch computes: a run of each window's phases. Only a transposed
 * convolution has more than one piece. */
typedef struct wick_piece {
    const wick_plan *plan;
    bool is_special; /* its kernel is compiled for it, rather than a general one */
    wick_phase_run runs[WICK_MAX_WINDOWS];

    /* What wick_describe_piece fills in. */
    wick_product_launch launch;
    int operands;  /* those of the launch that it may have */
    int weight;    /* the factor that w is: the first if the two have changed places */
    bool is_large; /* 32 bits are too few for some offset */

    /* What wick_schedule_piece fills in, with the launch's grid. */
    const wick_arithmetic_record *record;
    wick_tiling tiling;
    const char *variant;
    uint64_t blocks;
} wick_piece;

/* piece.c. Those two go through the pieces. The second returns false after the last. */
void wick_first_piece(const wick_plan *plan, bool is_special, wick_piece *piece);
bool wick_next_piece(wick_piece *piece);

/* With no run, its pointers are taken to be aligned. */
void wick_describe_piece(wick_piece *piece, const wick_run *run);

/* The bytes that a loop steps in an operand. One that repeats it counts as the longest. */
static inline uint64_t wick_step_of(const wick_launch_loop *loop, int operand) {
    const uint64_t stride = (uint64_t)loop->strides[operand];
    return stride == 0 ? UINT64_MAX : loop->strides[operand] < 0 ? -stride : stride;
}

/* layout.c. How many of an operand's elements one aligned load can take everywhere along a range,
 * as a power of two up to `most`. */
int wick_load_width(const wick_piece *piece, int operand, int range, int most);

/* Whether a factor's elements are closer along its lines than along the depth. */
bool wick_lies_along_lines(const wick_piece *piece, int factor);

/* Fills in the directions and widths of a tiling that has its sizes. */
void wick_fit_operands(const wick_piece *piece, wick_tiling *tiling);

/* Fills in the launch's, once the piece has its tiling. */
void wick_mark_layouts(wick_piece *piece);

/* schedule.c. Candidate 0 is the heuristic's choice, and so is -1, which doesn't list the others.
 * Returns how many were listed. */
int wick_schedule_piece(wick_piece *piece, int architecture, int candidate);

/* constants.c. Launches one of a code's kernels, as the piece's tiling and epilogue make it. */
wick_status wick_launch_piece(const wick_piece *piece, const wick_run *run,
                              const wick_cuda_code *code, uint64_t blocks);

#endif
