/* SLEEF as a peer: its vector functions at one width, in both of its accuracies. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "peers/peers.h"

/* Ops other than SLEEF's own functions of one argument: the loop, and what it calls. */
static const struct recipe {
    const char *op, *loop, *functions[2];
} recipes[] = {
    {"pow", "binary", {"pow"}},
    {"atan2", "binary", {"atan2"}},
    {"fmod", "binary", {"fmod"}},
    {"sigmoid", "sigmoid", {"exp"}},
    {"silu", "silu", {"exp"}},
    {"gelu", "gelu", {"erf"}},
    {"gelu_tanh", "gelu_tanh", {"tanh"}},
    {"softplus", "softplus", {"exp", "log1p"}},
    {"swiglu", "swiglu", {"exp"}},
    {"silu_mul_add", "silu_mul_add", {"exp"}},
};

/* The suffixes of SLEEF's symbols, from the most accurate. No function has more than two. */
static const struct accuracy {
    const char *suffix, *name;
} accuracies[] = {{"", "sleef"}, {"u10", "sleef u10"}, {"u15", "sleef u15"}, {"u35", "sleef u35"}};

static struct recipe find_recipe(const char *op) {
    for (size_t i = 0; i < BENCH_COUNT(recipes); i++)
        if (strcmp(recipes[i].op, op) == 0)
            return recipes[i];
    return (struct recipe){op, "unary", {op}};
}

static bench_function *find_function(const bench_peer *peer, const char *name, bool is_f32,
                                     const char *suffix) {
    const bench_simd *simd = peer->detail;
    char symbol[BENCH_NAME_BYTES];
    snprintf(symbol, sizeof symbol, "Sleef_%s%c%d_%s%s", name, is_f32 ? 'f' : 'd',
             simd->vector_bytes / (is_f32 ? 4 : 8), suffix, simd->name);
    return bench_find_function(peer, symbol);
}

static int offer(const bench_peer *peer, const char *key, bench_offer *offers) {
    const char *dtype = key + strcspn(key, ".");
    char op[64], loop_key[BENCH_NAME_BYTES];
    snprintf(op, sizeof op, "%.*s", (int)(dtype - key), key);
    struct recipe recipe = find_recipe(op);
    snprintf(loop_key, sizeof loop_key, "%s%s", recipe.loop, dtype);
    const bench_simd *simd = peer->detail;
    bench_loop *loop = bench_find_loop(simd->sleef_loops, loop_key);

    bool is_f32 = strcmp(dtype, ".f32") == 0;
    int count = 0;
    for (size_t i = 0; loop && i < BENCH_COUNT(accuracies) && count < BENCH_MAX_OFFERS; i++) {
        bench_offer found = {.name = accuracies[i].name, .loop = loop};
        bool complete = true;
        for (size_t f = 0; f < BENCH_COUNT(recipe.functions) && recipe.functions[f]; f++) {
            found.functions[f] =
                find_function(peer, recipe.functions[f], is_f32, accuracies[i].suffix);
            complete = complete && found.functions[f];
        }
        if (complete)
            offers[count++] = found;
    }
    return count;
}

/* SLEEF has no function for its version, but the file's real name ends with it. */
static void describe(bench_peer *peer, const bench_simd *simd) {
    Dl_info place;
    char path[PATH_MAX];
    const char *ending = NULL;
    if (dladdr(dlsym(peer->library, "Sleef_exp_u10"), &place) && realpath(place.dli_fname, path))
        ending = strstr(strrchr(path, '/'), ".so.");
    snprintf(peer->version, sizeof peer->version, "%.32s, %s",
             ending ? ending + strlen(".so.") : "unknown version", simd->name);
}

void bench_load_sleef(bench_peer *peer, const bench_simd *simd) {
    *peer = (bench_peer){.name = "sleef", .detail = simd};
    if (!bench_open_library(peer, BENCH_LIBRARY("sleef", "3")))
        return;
    if (!find_function(peer, "exp", true, "u10")) {
        snprintf(peer->absence, sizeof peer->absence, "it has no %s functions", simd->name);
        return;
    }
    describe(peer, simd);
    peer->offer = offer;
}
