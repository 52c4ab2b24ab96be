/* What Wick is timed against in a map's case: peers, the unfused form, and the ceiling. */
#include "maps/map.h"

enum {
    THREADED_ELEMENTS = BENCH_IN_CACHE /* from here up, peers are tried on threads as well */
};

static const char *run_peer(void *state) {
    const bench_peer_run *run = state;
    run->loop(&run->args);
    return NULL;
}

static char *row_start(const bench_operand *operand, size_t row) {
    ptrdiff_t size = (ptrdiff_t)wick_dtype_size(operand->dtype);
    return operand->data + (ptrdiff_t)row * operand->row_stride * size;
}

static void select_rows(const bench_map *map, size_t first, size_t count, bench_loop_args *args) {
    for (int i = 0; i < BENCH_LOOP_INPUTS; i++)
        args->inputs[i] = row_start(bench_input(map, i < map->info.input_count ? i : 0), first);
    args->output = row_start(&map->operands[map->info.input_count], first);
    args->temporary = map->consumer ? row_start(&map->temporary, first) : NULL;
    args->rows = count;
}

static void run_peer_part(void *state, size_t start, size_t length) {
    const bench_peer_run *run = state;
    bench_loop_args args = run->args;
    select_rows(run->map, start, length, &args);
    if (length > 0)
        run->loop(&args);
}

static const char *run_peer_threaded(void *state) {
    const bench_map *map = ((const bench_peer_run *)state)->map;
    bench_team_run(map->setup->team, map->rows, run_peer_part, state);
    return NULL;
}

static void add_offer(bench_map *map, const bench_offer *offer, bench_peer_run *run) {
    *run = (bench_peer_run){.map = map,
                            .loop = offer->loop,
                            .args = {.columns = map->columns,
                                     .row_stride = map->operands[0].row_stride,
                                     .column_stride = map->operands[0].column_stride,
                                     .functions = {offer->functions[0], offer->functions[1]}}};
    select_rows(map, 0, map->rows, &run->args);
    if (map->spec->params)
        memcpy(run->args.params, map->spec->params, sizeof run->args.params);

    size_t count = map->rows * map->columns;
    int threads = count >= THREADED_ELEMENTS ? map->setup->wick.threads : 1;
    if (threads > 1)
        bench_add_contender(map->test, offer->name, BENCH_PEER, threads, run_peer_threaded, run);
    if (threads == 1 || count < BENCH_IN_MEMORY)
        bench_add_contender(map->test, offer->name, BENCH_PEER, 1, run_peer, run);
}

static void add_peers(bench_map *map) {
    char key[BENCH_NAME_BYTES];
    bench_map_key(map->spec, key);
    bench_peer_run *run = map->peer_runs;
    for (int p = 0; p < map->setup->peer_count; p++) {
        const bench_peer *peer = &map->setup->peers[p];
        bench_offer offers[BENCH_MAX_OFFERS];
        int count = peer->offer ? peer->offer(peer, key, offers) : 0;
        for (int i = 0; i < count; i++)
            add_offer(map, &offers[i], run++);
    }
}

void bench_add_map_guests(bench_map *map) {
    const bench_map_spec *spec = map->spec;
    const wick_tensor *result = &map->tensors[map->info.input_count];
    const bench_guest_map told = {.op = spec->op,
                                  .then = spec->then,
                                  .inputs = map->tensors,
                                  .input_count = map->info.input_count,
                                  .output = map->consumer ? &map->final_output : result,
                                  .temporary = map->consumer ? result : NULL,
                                  .params = spec->params,
                                  .times_the_call = spec->calling != BENCH_GENERIC_CALL};
    bench_guest_offer *offer = map->guest_offers;
    for (int p = 0; p < map->setup->peer_count; p++) {
        const bench_guest *guest = map->setup->peers[p].guest;
        const int count = guest ? guest->offer(&told, offer) : 0;
        if (count < 0)
            bench_fail(map->test, "%s could not set the case up", guest->name);
        for (int i = 0; i < count; i++)
            bench_add_guest_offer(map->test, BENCH_PEER, offer++);
    }
}

static const char *run_unfused(void *state) {
    const bench_map *map = state;
    return map->setup->unfused->run(map->unfused) == WICK_OK ? NULL : wick_error_message();
}

static void add_unfused(bench_map *map) {
    const bench_setup *setup = map->setup;
    void *prepared = NULL;
    if (setup->unfused->prepare(setup->unfused->state, setup->context, map->op,
                                map->signature_index, &map->args, &prepared) != WICK_OK) {
        bench_fail(map->test, "unfused: %s", wick_error_message());
        return;
    }
    map->unfused = prepared;
    if (prepared)
        bench_add_contender(map->test, "unfused", BENCH_PEER, setup->wick.threads, run_unfused,
                            map);
}

/* Bytes of the operand's buffer for each element of the output: 0 if it is broadcast. */
static size_t traffic_of(const bench_map *map, const bench_operand *operand) {
    return operand->span / (map->rows * map->columns) * wick_dtype_size(operand->dtype);
}

/* The same buffers, read and written from start to end. */
static void add_ceiling(bench_map *map) {
    const int inputs = map->info.input_count, outputs = map->info.output_count;
    size_t narrowest = BENCH_BLOCK_BYTES, count = map->rows * map->columns;
    for (int i = 0; i < inputs + outputs; i++) {
        size_t bytes = traffic_of(map, &map->operands[i]);
        if (bytes > 0 && bytes < narrowest)
            narrowest = bytes;
    }
    bench_mover model = {.setup = map->setup,
                         .traffic = {.read_count = inputs, .write_count = outputs},
                         .steps = count * narrowest / BENCH_BLOCK_BYTES,
                         .threaded =
                             count >= BENCH_IN_MEMORY || map->test->contenders[0].threads > 1};
    /* In place, it works on the spare first input, and so leaves no garbage in the real one. */
    bool in_place = map->spec->layout == BENCH_IN_PLACE;
    for (int i = 0; i < inputs + outputs; i++) {
        const bench_operand *operand = &map->operands[in_place && i == inputs ? 0 : i];
        model.traffic.streams[i] =
            (struct bench_stream){operand->buffer, traffic_of(map, operand) / narrowest};
    }
    bench_add_movers(map->test, &model, map->movers);
}

void bench_add_rivals(bench_map *map) {
    if (!map->spec->is_users) {
        add_peers(map);
        bench_add_map_guests(map);
    } else if (map->setup->unfused) {
        add_unfused(map);
    }
    if (!map->consumer && (map->spec->is_users || map->rows * map->columns >= BENCH_IN_MEMORY))
        add_ceiling(map);
}
