/* The peers: each is loaded at run time, and may be missing. */
#ifndef BENCH_PEERS_PEERS_H
#define BENCH_PEERS_PEERS_H

#include "harness.h"
#include "peers/guest.h"
#include "simd/simd.h"

enum {
    BENCH_MAX_GUESTS = 5,
    BENCH_MAX_PEERS = 3 + BENCH_MAX_GUESTS,
    BENCH_MAX_OFFERS = 4
};

/* One way in which a peer can do a case's work. */
typedef struct bench_offer {
    const char *name;
    bench_loop *loop;
    bench_function *functions[2];
} bench_offer;

typedef struct bench_peer bench_peer;
struct bench_peer {
    const char *name;
    char version[BENCH_NAME_BYTES];
    char absence[BENCH_NAME_BYTES]; /* why it is missing, or "" */
    void *library;
    const void *detail; /* the peer's own */

    /* Writes up to BENCH_MAX_OFFERS offers for a loop's key, and counts them. Null if missing. */
    int (*offer)(const bench_peer *peer, const char *key, bench_offer *offers);

    const bench_guest *guest; /* in place of `offer`, if the peer is one */
};

/* With no folder, the plug-in is looked for beside the program. */
void bench_load_plain_loops(bench_peer *peer, const char *folder);
void bench_load_sleef(bench_peer *peer, const bench_simd *simd);
void bench_load_openblas(bench_peer *peer);
void bench_load_guest(bench_peer *peer, const bench_guest *guest);

/* Returns null, or why it failed. */
const char *bench_run_guest(const bench_guest_call *call);

/* The offer must last as long as the case. */
void bench_add_guest_offer(bench_case *test, bench_role role, bench_guest_offer *offer);

#ifdef __APPLE__
#define BENCH_LIBRARY(name, version) "lib" name "." version ".dylib"
#else
#define BENCH_LIBRARY(name, version) "lib" name ".so." version
#endif

/* Opens the library for good, or records its absence. */
bool bench_open_library(bench_peer *peer, const char *file);

/* Null if the library has no such function. */
bench_function *bench_find_function(const bench_peer *peer, const char *symbol);

#endif
