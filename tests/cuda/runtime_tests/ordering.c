/* Sorts and indexed ops at sizes that reach each CUDA method, and its specialised kernels. Every
 * result must be the CPU's, bit for bit, in whichever order blocks and warps run. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calls.h"
#include "common/phrase.h"
#include "common/view.h"
#include "elements.h"
#include "own.wick.h"

typedef struct example {
    const char *words;  /* as for `wick explain` */
    const char *method; /* what that must print */
    bool is_in_place;
    bool is_whole; /* its f32 inputs are whole numbers, so that no product or sum is rounded */
} example;

static void read_words(phrase *call, const char *words) {
    char *text = strdup(words), *rest = text;
    begin_phrase(call, &own_module);
    for (const char *word; (word = strsep(&rest, " "));)
        if (!read_phrase_word(call, word))
            abandon(__FILE__, __LINE__, call->problem);
    if (!finish_phrase(call))
        abandon(__FILE__, __LINE__, call->problem);
    free(text);
}

static wick_tensor *operand(phrase *call, int i) {
    return i < call->input_count ? &call->inputs[i] : &call->outputs[i - call->input_count];
}

static char *make_data(const wick_tensor *x, phrase_traits traits, bool is_whole, int seed) {
    const size_t count = extent_of(x).bytes / wick_dtype_size(x->dtype);
    char *data = malloc(extent_of(x).bytes);
    REQUIRE(data);
    bench_fill(data, x->dtype, count,
               traits.low < traits.high ? (bench_range){traits.low, traits.high}
                                        : (bench_range){-100, 100},
               (uint64_t)(seed + 1) << 32);
    for (size_t i = 0; is_whole && x->dtype == WICK_F32 && i < count; i++)
        ((float *)data)[i] = floorf(((float *)data)[i]);
    return data;
}

static void require_method(const phrase *call, const char *method) {
    char text[2048];
    wick_plan *plan;
    OK(wick_plan_create(NULL, call->op, &call->args, &plan));
    wick_plan_explain(plan, text, sizeof text);
    if (is_emulated() && !strstr(text, method))
        abandon(__FILE__, __LINE__, text);
    wick_plan_destroy(plan);
}

/* Leaves each operand's bytes in `data`, for the caller to free, and returns the call's status. */
static wick_status run_on(wick_device device, const example *subject, phrase *call, char **data) {
    read_words(call, subject->words);
    const int inputs = call->input_count, count = inputs + (int)call->args.output_count;
    void *memory[WICK_MAX_OPERANDS] = {0};
    for (int i = 0; i < count; i++) {
        wick_tensor *x = operand(call, i);
        data[i] =
            make_data(x, i < inputs ? call->traits[i] : (phrase_traits){0}, subject->is_whole, i);
        OK(wick_allocate(NULL, device, extent_of(x).bytes, &memory[i]));
        OK(wick_transfer(NULL, device, memory[i], CPU, data[i], extent_of(x).bytes));
        x->device = device;
        x->data = (char *)memory[i] + extent_of(x).first;
    }
    if (subject->is_in_place)
        call->outputs[0] = call->inputs[0];
    if (device.type == WICK_CUDA && subject->method)
        require_method(call, subject->method);
    wick_status status = wick_call(NULL, call->op, &call->args);
    for (int i = 0; i < count; i++)
        OK(wick_transfer(NULL, CPU, data[i], device, memory[i], extent_of(operand(call, i)).bytes));
    status = status == WICK_OK ? wick_synchronize(NULL, device) : status;
    for (int i = 0; i < count; i++)
        wick_release(NULL, device, memory[i], extent_of(operand(call, i)).bytes);
    return status;
}

/* The inputs are compared too, and so are the gaps in a strided output. */
static void compare(const example *subject) {
    static phrase call;
    char *expected[WICK_MAX_OPERANDS] = {0}, *found[WICK_MAX_OPERANDS] = {0};
    puts(subject->words);
    OK(run_on(CPU, subject, &call, expected));
    OK(run_on(GPU, subject, &call, found));
    for (int i = 0; i < WICK_MAX_OPERANDS && found[i]; i++) {
        REQUIRE(memcmp(expected[i], found[i], extent_of(operand(&call, i)).bytes) == 0);
        free(expected[i]);
        free(found[i]);
    }
}

#define COMPARE_ALL(list)                                                                          \
    for (size_t each = 0; each < sizeof(list) / sizeof *(list); each++)                            \
    compare(&(list)[each])

/* Each scenario runs in three orders, and these are the kernels whose threads share anything. */
static void results_repeat(void) {
    static const example examples[] = {
        {"argsort f32:2x9000:-50..50", .method = "4 passes of 10 blocks", .is_whole = true},
        {"argsort f32:3x2500 descending=1", .method = "4 passes of 3 blocks"},
        {"topk f32:20000:-500..500 k=40", .method = "selects the best 40", .is_whole = true},
        {"topk f32:3x5000 k=1100", .method = "selects the best 1100"},
        {"argsort f32:100x37 axis=0", .method = "network"},
        {"scatter_add f32:1000 i64:9000:0..1000 f32:9000 axis=0", .method = "10 bits, in 2 passes"},
        {"scatter_add f32:3 i64:5000:0..3 f32:5000 axis=0", .method = "2 bits, in 1 pass"},
        {"scatter_add f32:50x300 i64:50x90:0..300 f32:50x90 axis=1",
         .method = "2 passes of 3 blocks"},
        {"scatter_add f32:20x3 i64:1500x3:0..20 f32:1500x3 axis=0", .method = "1 pass of 3 blocks"},
        {"scatter f32:256 i64:5000:0..256 f32:5000 axis=0", .method = "8 bits, in 1 pass"},
        {"index_add f32:40x70 i64:300:0..7 f32:300x70 axis=0", .method = "places:  300,"},
        {"index_add f32:5x400 i64:1500:0..400 f32:5x1500 axis=1", .method = "places:  1500,"},
    };
    COMPARE_ALL(examples);
}

static void every_kind_of_item_is_sorted(void) {
    static const example examples[] = {
        {"sort f16:7000 descending=1", .method = "2 passes"},
        {"sort u8:5000x2:0..256 axis=0", .method = "1 pass"},
        {"topk i64:5000:-1e18..1e18 k=600", .method = "8 passes"},
        {"topk i64:9000:-9..9 k=512 largest=0", .method = "selects"},
    };
    COMPARE_ALL(examples);
}

static void every_kind_of_update_is_applied(void) {
    static const example examples[] = {
        {"scatter_add f32:9x2100 i64:20x2100:0..9 f32:20x2100 axis=0", .method = "walked"},
        {"scatter_add i32:50 i64:3000:0..50 i32:3000 axis=0", .method = "atomic"},
        {"scatter_add f32:1 i64:20000:0..1 f32:20000 axis=0", .method = "in f64"},
        {"index_add bf16:300x130 i64:260:0..40 bf16:260x130 axis=0", .method = "sorted",
         .is_in_place = true},
        {"scatter_add f32:300x20 i64:200x20:1,0:0..300 f32:200x20 axis=0",
         .method = "places:  200,"},
        {"scatter f32:90x133 i64:250x133:1,0:0..90 f32:250x133 axis=0", .method = "places:  250,"},
        {"splat f32:13x21x3 i32:3000:0..13 i32:3000:0..21 f32:3000x3", .method = "9 bits"},
        {"overlap_sums f32:3x700 f32:3x60x50x2 hop=11", .method = "sorted"},
        {"advance i32:20:0..9 i32:2000:0..20 i32:2000:0..5 i32:9x5:0..9", .method = "sorted"},
    };
    COMPARE_ALL(examples);
}

static void large_calls_have_kernels_of_their_own(void) {
    static const example examples[] = {
        {.words = "index_select f32:50x400 i64:400:0..50 axis=0"},
        {.words = "index_select f32:50x101 i64:403:0..50 axis=0 --out=f32:403x101:t"},
        {.words = "gather f32:7x90x60 i64:7x80x60:0..90 axis=1"},
        {"rope f32:9x60x64 f32:60x32 f32:60x32", .is_in_place = true, .is_whole = true},
        {.words = "max_pool2d f32:2x9x31x33:last kernel=3 stride=2 padding=1 --out=f32:2x9x16x17"},
        {"upsample_bilinear2d f32:3x4x30x25 size=60,50", .is_whole = true},
        {.words = "divided i64:33000:-1e12..1e12 by=3"},
    };
    COMPARE_ALL(examples);
}

static void indices_are_divided_by_anything(void) {
    static const char *const divisors[] = {"0",
                                           "1",
                                           "-1",
                                           "7",
                                           "-7",
                                           "64",
                                           "1000000007",
                                           "9223372036854775807",
                                           "-9223372036854775808"};
    for (size_t i = 0; i < sizeof divisors / sizeof *divisors; i++) {
        char *words = format_text("divided i64:300:-1e16..1e16 by=%s", divisors[i]);
        compare(&(example){.words = words});
        free(words);
    }
}

/* How many blocks the launches of a call have, on average. */
static long spread_of(const example *subject) {
    const emulator_counters before = counted();
    compare(subject);
    return (counted().blocks - before.blocks) / (counted().launches - before.launches);
}

/* With this many multiprocessors the radix sort also scans its counts. */
static void a_large_scatter_fills_the_gpu(void) {
    REQUIRE(spread_of(&(example){"scatter_add f32:200 i64:80000:0..200 f32:80000 axis=0",
                                 .method = "1 pass of 40 blocks", .is_in_place = true}) >= 40);
}

static void a_small_scatter_takes_few_launches(void) {
    compare(&(example){"scatter_add f32:900 i64:16:0..900 f32:16 axis=0", .is_in_place = true});
    REQUIRE(counted().launches == 1);
    compare(&(example){"scatter_add f32:900 i64:4000:0..900 f32:4000 axis=0", .is_in_place = true});
    REQUIRE(counted().launches == 1 + 3);
}

static void a_new_length_compiles_nothing(void) {
    compare(&(example){.words = "index_add f32:300x130 i64:260:0..300 f32:260x130 axis=0"});
    compare(&(example){.words = "gather f32:7x90x60 i64:7x80x60:0..90 axis=1"});
    const long modules = counted().modules;
    compare(&(example){.words = "index_add f32:300x130 i64:333:0..300 f32:333x130 axis=0"});
    compare(&(example){.words = "gather f32:3x201x60 i64:3x190x60:0..201 axis=1"});
    REQUIRE(counted().modules == modules);
}

static void require_refusal(const char *words, const char *message) {
    static phrase call;
    char *data[WICK_MAX_OPERANDS] = {0};
    REFUSED(run_on(GPU, &(example){.words = words}, &call, data), WICK_ERROR_DATA, message);
    for (int i = 0; i < WICK_MAX_OPERANDS; i++)
        free(data[i]);
}

/* The emulator faults if anything outside an operand is touched. */
static void bad_indices_are_reported(void) {
    const char *const past_256 = "index 256 is out of range for axis 0 of x, which has size 256";
    require_refusal("scatter_add f32:256 i64:5000:0..257 f32:5000 axis=0", past_256);
    require_refusal("scatter f32:256 i64:5000:0..257 f32:5000 axis=0", past_256);
    require_refusal("scatter_add i32:256 i64:5000:0..257 i32:5000 axis=0", past_256);
    require_refusal("index_add f32:40x70 i64:300:-1..7 f32:300x70 axis=0", "index -1 ");
    require_refusal("index_select f32:50x400 i64:400:0..51 axis=0", "index 50 ");
    require_refusal("advance i32:20:0..9 i32:2000:0..20 i32:2000:0..6 i32:9x5:0..9",
                    "index 5 is out of range for axis 1 of moves");
}

/* Few of its bytes are ever touched. */
static void keys_may_need_64_bits(void) {
    enum {
        COUNT = 40,
        PLACES = 4
    };
    const int64_t size = (INT64_C(1) << 32) + 9, places[PLACES] = {size - 1, 8, size / 2, 0};
    int64_t index[COUNT];
    uint8_t terms[COUNT], sums[PLACES] = {0}, found[PLACES];
    for (int i = 0; i < COUNT; i++) {
        index[i] = places[i * i / 3 % PLACES];
        sums[i * i / 3 % PLACES] += terms[i] = (uint8_t)(3 * i + 1);
    }
    wick_tensor inputs[] = {wick_vector(NULL, WICK_U8, size),
                            send_vector(NULL, GPU, index, WICK_I64, COUNT),
                            send_vector(NULL, GPU, terms, WICK_U8, COUNT)};
    inputs->device = GPU;
    OK(wick_allocate(NULL, GPU, (size_t)size, &inputs->data));
    for (int i = 0; i < PLACES; i++)
        OK(wick_transfer(NULL, GPU, (char *)inputs->data + places[i], CPU, "", 1));
    OK(wick_scatter_add(NULL, &inputs[0], &inputs[1], &inputs[2], wick_int(0), inputs));
    for (int i = 0; i < PLACES; i++)
        OK(wick_transfer(NULL, CPU, &found[i], GPU, (char *)inputs->data + places[i], 1));
    OK(wick_synchronize(NULL, GPU));
    REQUIRE(memcmp(found, sums, sizeof sums) == 0);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(results_repeat), .environment = "WICK_EMULATOR_ORDER=forward",
         .on_gpu_too = true},
        {SCENARIO(results_repeat), .environment = "WICK_EMULATOR_ORDER=backward"},
        {SCENARIO(results_repeat), .environment = "WICK_EMULATOR_ORDER=shuffled"},
        {SCENARIO(every_kind_of_item_is_sorted), .on_gpu_too = true},
        {SCENARIO(every_kind_of_update_is_applied), .on_gpu_too = true},
        {SCENARIO(large_calls_have_kernels_of_their_own), .on_gpu_too = true},
        {SCENARIO(indices_are_divided_by_anything), .on_gpu_too = true},
        {SCENARIO(a_large_scatter_fills_the_gpu), .environment = "WICK_EMULATOR_MULTIPROCESSORS=5"},
        {SCENARIO(a_small_scatter_takes_few_launches)},
        {SCENARIO(a_new_length_compiles_nothing)},
        {SCENARIO(bad_indices_are_reported), .on_gpu_too = true},
        {SCENARIO(keys_may_need_64_bits), .on_gpu_too = true},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
