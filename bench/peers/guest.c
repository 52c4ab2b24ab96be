/* Making a guest one of the peers, and its offers contenders. */
#include <stdio.h>

#include "peers/peers.h"

void bench_load_guest(bench_peer *peer, const bench_guest *guest) {
    *peer = (bench_peer){.name = guest->name, .guest = guest->absence[0] ? NULL : guest};
    snprintf(peer->version, sizeof peer->version, "%s", guest->version);
    snprintf(peer->absence, sizeof peer->absence, "%s", guest->absence);
}

const char *bench_run_guest(const bench_guest_call *call) {
    return call->function(call->first, call->second) == 0 ? NULL : "its call reported an error";
}

static const char *run_work(void *offer) {
    return bench_run_guest(&((const bench_guest_offer *)offer)->work);
}

static const char *run_overhead(void *offer) {
    return bench_run_guest(&((const bench_guest_offer *)offer)->overhead);
}

void bench_add_guest_offer(bench_case *test, bench_role role, bench_guest_offer *offer) {
    bench_contender *added =
        bench_add_contender(test, offer->name, role, offer->threads, run_work, offer);
    if (added && offer->overhead.function)
        added->overhead = run_overhead;
}
