/* Opening a peer's shared library. */
#include <dlfcn.h>
#include <stdio.h>

#include "peers/peers.h"

bool bench_open_library(bench_peer *peer, const char *file) {
    peer->library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!peer->library) {
        const char *slash = strrchr(file, '/');
        snprintf(peer->absence, sizeof peer->absence, "%s could not be loaded",
                 slash ? slash + 1 : file);
    }
    return peer->library != NULL;
}

bench_function *bench_find_function(const bench_peer *peer, const char *symbol) {
    void *address = dlsym(peer->library, symbol);
    bench_function *function;
    memcpy(&function, &address, sizeof function);
    return function;
}
