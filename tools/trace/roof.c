/* Measuring the ceilings, or reading them from a benchmark. */
#include "roof.h"

#include "benchmark.h"
#include "ceilings.h"
#include "command.h"
#include "document.h"
#include "machine.h"

static roof roof_of(bench_ceilings c) {
    return (roof){fmax(c.read_bytes, fmax(c.copy_bytes, c.non_temporal_copy_bytes)),
                  c.operations[BENCH_F32]};
}

static const char *in_words(roof r, double threads) {
    return lasting_text("%s GB/s and %s Gop/s on %.0f thread%s", as_billions(r.bytes),
                        as_billions(r.operations), threads, threads == 1 ? "" : "s");
}

static bool read_limits(const char *path, limits *found) {
    source opened;
    const json *run = open_source(path, &opened) ? read_benchmark(&opened) : NULL;
    const json *given = member(run, "ceilings");
    found->alone = found->together = roof_of((bench_ceilings){
        amount_at(given, "read_bytes_per_second"), amount_at(given, "copy_bytes_per_second"),
        amount_at(given, "non_temporal_copy_bytes_per_second"),
        .operations = {amount_at(given, "f32_operations_per_second")}});
    found->origin = lasting_text("The ceilings are from %s: %s.", path,
                                 in_words(found->alone, number_at(run, "threads")));
    return run != NULL;
}

static bool is_this_cpu(const char *traced) {
    char name[BENCH_NAME_BYTES];
    bench_cpu_name(name, sizeof name);
    return *traced && strncmp(name, traced, strlen(traced)) == 0;
}

static roof measure(int threads) {
    bench_ceilings measured = {0};
    bench_measure_machine(threads, &measured);
    return roof_of(measured);
}

bool find_limits(const char *choice, const profile *of, limits *found) {
    *found = (limits){.origin = "There are no ceilings; --ceilings takes them from the JSON of "
                                "`wick bench` on the traced machine."};
    if (choice)
        return strcmp(choice, "none") == 0 || read_limits(choice, found);
    if (!is_this_cpu(of->facts.cpu))
        return true;
    found->alone = measure(1);
    const roof all = of->most_threads > 1 ? measure(of->most_threads) : found->alone;
    found->together =
        (roof){fmax(all.bytes, found->alone.bytes), fmax(all.operations, found->alone.operations)};
    found->origin =
        lasting_text("The ceilings were measured here just now: %s%s%s.", in_words(found->alone, 1),
                     of->most_threads > 1 ? "; " : "",
                     of->most_threads > 1 ? in_words(found->together, of->most_threads) : "");
    return true;
}

double least_seconds(const limits *within, const kernel *k) {
    const roof *r = k->family->threads > 1 ? &within->together : &within->alone;
    if (k->family->is_on_gpu || r->bytes == 0 || r->operations == 0)
        return NAN;
    return fmax(k->bytes / r->bytes, k->operations / r->operations);
}
