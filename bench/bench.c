/* One run of the benchmark: select the cases, set up, measure, report. */
#include "bench.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "calls/cases.h"
#include "gpu.h"
#include "maps/cases.h"
#include "messages.h"
#include "options.h"
#include "report/report.h"

static const bench_effort full_effort = {
    .case_seconds = 0.35, .sample_seconds = 1e-3, .min_rounds = 9, .longest_seconds = 3};
static const bench_effort quick_effort = {
    .case_seconds = 0.04, .sample_seconds = 3e-4, .min_rounds = 3, .longest_seconds = 1};

static void add_built_in_cases(bench_suite *suite) {
    const bench_host *host = suite->options->host;
    bench_add_map_cases(suite);
    bench_add_family_cases(suite);
    if (host && suite->options->target != WICK_TARGET_CUDA)
        host->add_cases(host->state, suite);
}

static void add_users_cases(bench_suite *suite, const bench_module *users) {
    bench_add_module_cases(suite, users->module);
    bench_add_users_calls(suite, users);
}

static bool select_cases(bench_suite *suite, const bench_module *users) {
    if (suite->options->case_count > 0)
        bench_add_given_cases(suite, users ? users->module : NULL);
    else if (users)
        add_users_cases(suite, users);
    else
        add_built_in_cases(suite);
    if (suite->out_of_memory)
        return bench_complain("out of memory");
    for (int i = 0; i < suite->options->filter_count; i++)
        if (!suite->matched[i])
            return bench_complain("no case matches '%s'; --list names the cases",
                                  suite->options->filters[i]);
    return suite->count > 0 || bench_complain("there are no ops to time");
}

static bool set_up(bench_setup *setup, const bench_options *options) {
    setup->wick.size = sizeof setup->wick;
    const bool on_gpu = options->target == WICK_TARGET_CUDA;
    const wick_context_options *wanted = WICK_OPTIONS(
        wick_context_options, .target = on_gpu ? WICK_TARGET_BEST : options->target,
        .threads = options->threads, .matmul = on_gpu ? WICK_PROVIDER_WICK : WICK_PROVIDER_DEFAULT);
    if (wick_context_create(wanted, &setup->context) != WICK_OK ||
        wick_context_describe(setup->context, &setup->wick) != WICK_OK)
        return bench_complain("%s", wick_error_message());
    setup->wick.target = on_gpu ? WICK_TARGET_CUDA : setup->wick.target;
    setup->team = bench_team_create(setup->wick.threads);
    if (!setup->team)
        return bench_complain("cannot start %d threads", setup->wick.threads);
    setup->simd = bench_widest_simd(WICK_TARGET_BEST);
    setup->effort = options->quick ? quick_effort : full_effort;
    setup->times_schedules = options->schedules;
    return true;
}

bool bench_measure_machine(int threads, bench_ceilings *ceilings) {
    bench_setup setup = {0};
    const bool is_measured =
        set_up(&setup, &(bench_options){.threads = threads, .quick = true}) &&
        (bench_measure_ceilings(&setup, ceilings) || bench_complain("out of memory"));
    bench_team_destroy(setup.team);
    wick_context_destroy(setup.context);
    return is_measured;
}

/* SLEEF is held to Wick's width only when the user has held Wick back: where Wick merely lacks a
 * target, a wider SLEEF is a fair rival. */
static void load_cpu_peers(bench_setup *setup, const bench_options *options) {
    const char *cap = getenv("WICK_TARGET");
    bool capped = options->target != WICK_TARGET_BEST || (cap && *cap);
    const bench_host *host = options->host;
    bench_load_plain_loops(&setup->peers[setup->peer_count++], host ? host->plug_in_folder : NULL);
    bench_load_sleef(&setup->peers[setup->peer_count++],
                     capped ? bench_widest_simd(setup->wick.target) : setup->simd);
    bench_load_openblas(&setup->peers[setup->peer_count++]);
}

static void load_peers(bench_setup *setup, const bench_options *options) {
    const bench_host *host = options->host;
    if (options->target == WICK_TARGET_CUDA)
        bench_load_cublas(&setup->peers[setup->peer_count++], setup);
    else
        load_cpu_peers(setup, options);
    for (int i = 0; host && i < host->guest_count; i++)
        bench_load_guest(&setup->peers[setup->peer_count++], &host->guests[i]);
}

/* Half of a case's share, since setting it up and checking it take time too. */
static void keep_to_limit(bench_effort *effort, double seconds_left, size_t cases_left) {
    effort->longest_seconds =
        fmin(full_effort.longest_seconds, seconds_left / (double)cases_left / 2);
}

static bool measure(bench_setup *setup, bench_suite *suite, bench_ceilings *ceilings) {
    const double deadline = bench_now() + suite->options->limit;
    size_t steps = suite->count + 1;
    bench_progress(0, steps, "ceilings", "memory and arithmetic", true);
    bool has_memory = bench_measure_ceilings(setup, ceilings);
    for (size_t i = 0; has_memory && i < suite->count; i++) {
        bench_entry *entry = &suite->entries[i];
        bench_progress(i + 1, steps, entry->test.group, entry->test.name,
                       bench_starts_group(suite, i));
        if (suite->options->limit > 0)
            keep_to_limit(&setup->effort, deadline - bench_now(), suite->count - i);
        bench_run_entry(setup, entry);
    }
    bench_progress_clear();
    return has_memory || bench_complain("out of memory");
}

static bool all_passed(const bench_suite *suite) {
    bool passed = true;
    fflush(stdout); /* so that the complaints come last, where both go to one log */
    for (size_t i = 0; i < suite->count; i++) {
        const bench_case *test = &suite->entries[i].test;
        if (test->failure[0])
            passed = bench_complain("%s/%s: %s", test->group, test->name, test->failure);
    }
    return passed;
}

static bool run_suite(bench_suite *suite, const bench_module *users) {
    bench_setup setup = {.unfused = users ? users->unfused : NULL};
    bench_report report = {.setup = &setup, .suite = suite};
    bool ready = set_up(&setup, suite->options);
    if (ready && !users)
        load_peers(&setup, suite->options);
    bool measured = ready && measure(&setup, suite, &report.ceilings);
    if (measured)
        (suite->options->json ? bench_print_json : bench_print_table)(stdout, &report);
    bench_team_destroy(setup.team);
    wick_context_destroy(setup.context);
    wick_context_destroy(setup.cublas);
    return measured && all_passed(suite);
}

static void list_cases(const bench_suite *suite) {
    if (suite->options->json) {
        bench_print_json_names(stdout, suite);
        return;
    }
    for (size_t i = 0; i < suite->count; i++)
        printf("%s/%s\n", suite->entries[i].test.group, suite->entries[i].test.name);
}

int bench_run(const bench_options *options, const bench_module *users) {
    bench_suite suite = {.options = options};
    int status = EXIT_SUCCESS;
    if (options->help)
        bench_print_usage(stdout);
    else if (!select_cases(&suite, users))
        status = BENCH_EXIT_USAGE;
    else if (options->list)
        list_cases(&suite);
    else if (!run_suite(&suite, users))
        status = EXIT_FAILURE;
    bench_release_suite(&suite);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        bench_complain("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
