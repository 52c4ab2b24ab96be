/* The plain loops as a peer: finds their plug-in, and refuses one built for a wider CPU. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "machine.h"
#include "peers/peers.h"
#include "peers/plug_in.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#define CPU_HAS(macro, bit) (getauxval(AT_HWCAP) & (bit)) != 0,
#else
#define CPU_HAS(macro, name) __builtin_cpu_supports(name) != 0,
#endif

static bool suits_this_cpu(const bench_plug_in *plug_in) {
    const bool present[] = {BENCH_EXTENSIONS(CPU_HAS) true};
    for (size_t i = 0; i < BENCH_COUNT(present) && plug_in->extensions[i]; i++)
        if (strcmp(plug_in->extensions[i], "1") == 0 && !present[i])
            return false;
    return true;
}

static int offer(const bench_peer *peer, const char *key, bench_offer *offers) {
    offers[0] = (bench_offer){.name = peer->name, .loop = bench_find_loop(peer->detail, key)};
    return offers[0].loop != NULL;
}

void bench_load_plain_loops(bench_peer *peer, const char *folder) {
    *peer = (bench_peer){.name = "loop"};
    char path[PATH_MAX];
    if (folder) {
        snprintf(path, sizeof path, "%s/%s", folder, BENCH_PLUG_IN);
    } else if (!bench_plug_in_path(BENCH_PLUG_IN, path, sizeof path)) {
        snprintf(peer->absence, sizeof peer->absence, "the program's own path is unknown");
        return;
    }
    if (!bench_open_library(peer, path))
        return;

    const bench_plug_in *plug_in = dlsym(peer->library, "wick_bench_plug_in");
    if (!plug_in || strcmp(plug_in->version, WICK_VERSION) != 0) {
        snprintf(peer->absence, sizeof peer->absence, "%s is from another version", BENCH_PLUG_IN);
    } else if (!suits_this_cpu(plug_in)) {
        snprintf(peer->absence, sizeof peer->absence, "%s is for another CPU", BENCH_PLUG_IN);
    } else {
        snprintf(peer->version, sizeof peer->version, "%s, -O3 -march=native", plug_in->compiler);
        peer->detail = plug_in->loops;
        peer->offer = offer;
    }
}
