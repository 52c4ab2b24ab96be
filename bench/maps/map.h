/* A map's case while it is being run: its data, and the state of each contender. */
#ifndef BENCH_MAPS_MAP_H
#define BENCH_MAPS_MAP_H

#include <wick/plan.h>

#include "ceilings.h"
#include "maps/spec.h"

typedef struct bench_operand {
    wick_dtype dtype;
    char *buffer; /* what was allocated */
    size_t span;  /* the elements in it */
    char *data;   /* element (0, 0) */
    ptrdiff_t row_stride, column_stride;
    char *from_wick; /* for an output, a copy of what Wick gave */
} bench_operand;

typedef struct bench_map bench_map;

typedef struct bench_peer_run {
    const bench_map *map;
    bench_loop *loop;
    bench_loop_args args;
} bench_peer_run;

struct bench_map {
    const bench_setup *setup;
    const bench_map_spec *spec;
    bench_case *test;

    const wick_op *op, *consumer;
    wick_op_info info;
    int signature_index;
    wick_signature_info signature;

    size_t rows, columns;
    bench_operand operands[WICK_MAX_OPERANDS]; /* inputs, then outputs */
    bench_operand temporary;                   /* between the two ops of a chain */

    wick_tensor tensors[WICK_MAX_OPERANDS], final_output;
    wick_param params[WICK_MAX_PARAMS];
    wick_args args, consumer_args;
    wick_plan *plan;
    void *pointers[WICK_MAX_OPERANDS], *workspace;

    bool has_trace;
    void *unfused;
    bench_peer_run peer_runs[BENCH_MAX_PEERS * BENCH_MAX_OFFERS];
    bench_guest_offer guest_offers[BENCH_MAX_GUESTS * BENCH_MAX_OFFERS];
    bench_mover movers[2];
};

bench_prepare bench_prepare_map;

/* Lays out, allocates and fills the operands. Returns false if there is no memory. */
bool bench_make_operands(bench_map *map);
void bench_release_operands(bench_map *map);

/* Adds the peers, the unfused form and the ceiling, whichever the case has. */
void bench_add_rivals(bench_map *map);
void bench_add_map_guests(bench_map *map);

/* Instead of those, with --target cuda. */
void bench_move_map_to_gpu(bench_map *map);

void bench_reset_map(void *state);
bench_accuracy bench_check_map(void *state, const bench_contender *contender);

/* The output, where that is also the first input. operands[0] then keeps its first values. */
static inline const bench_operand *bench_input(const bench_map *map, int index) {
    bool is_output = index == 0 && map->spec->layout == BENCH_IN_PLACE;
    return &map->operands[is_output ? map->info.input_count : index];
}

#endif
