/* Guests: peers that a program which hosts the benchmark brings with it. They take whole tensors,
 * and use threads of their own. bench/python/peers/host.py mirrors these structs. */
#ifndef BENCH_PEERS_GUEST_H
#define BENCH_PEERS_GUEST_H

#include <wick/tensor.h>

/* One run of something to be timed. `function` returns 0, unless it failed. */
typedef struct bench_guest_call {
    int (*function)(void *first, void *second);
    void *first, *second;
} bench_guest_call;

typedef struct bench_guest_offer {
    const char *name;
    int threads;
    bench_guest_call work;
    bench_guest_call overhead; /* the same call with next to no work; all null if there is none */
    bench_guest_call collect;  /* copies results of its own to the outputs; likewise */
} bench_guest_offer;

/* A map's case. The tensors last until the guest is asked about the next one. */
typedef struct bench_guest_map {
    const char *op, *then;
    const wick_tensor *inputs;
    int input_count;
    const wick_tensor *output;
    const wick_tensor *temporary; /* between the two ops of a chain; else null */
    const float *params;          /* BENCH_LOOP_PARAMS of them, or null for the defaults */
    bool times_the_call;          /* so it is no case for a peer that must go through Python */
} bench_guest_map;

/* Any op's case. A guest is asked once for each copy of the cold operands, from 0, and its offers
 * must last until it is next asked about a copy 0. */
typedef struct bench_guest_phrase {
    const char *words;
    const wick_tensor *operands; /* inputs, then outputs; all zeros for one that is left out */
    int input_count, count;
    int copy;
} bench_guest_phrase;

typedef struct bench_guest {
    const char *name, *version;
    const char *absence; /* why it is missing, or "" */

    /* Each writes up to BENCH_MAX_OFFERS offers and counts them, or returns -1 if it failed. */
    int (*offer)(const bench_guest_map *map, bench_guest_offer *offers);
    int (*offer_for_phrase)(const bench_guest_phrase *phrase, bench_guest_offer *offers);
} bench_guest;

#endif
