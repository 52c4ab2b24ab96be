/* Devices that are missing, old, full or mixed: each gets a status and a plain message. */
#include <dlfcn.h>
#include <string.h>

#include <wick/arguments.h>

#include "calls.h"

static void the_driver_is_loaded_only_when_needed(void) {
    run_sum(NULL, CPU);
    REQUIRE(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    run_sum(NULL, GPU);
    REQUIRE(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    REQUIRE(counted().allocations == 0);
}

static void devices_are_described(void) {
    int count;
    wick_device_info info = {.size = sizeof info};
    OK(wick_device_count(WICK_CUDA, &count));
    OK(wick_device_describe(SECOND_GPU, &info));
    REQUIRE(count == 2 && info.architecture == 81 && strcmp(info.name, "Emulated GPU 1") == 0);
    REFUSED(wick_device_describe((wick_device){WICK_CUDA, 2}, &info), WICK_ERROR_DEVICE, "cuda:2");
    REFUSED(wick_synchronize(NULL, (wick_device){WICK_CUDA, -1}), WICK_ERROR_DEVICE, "cuda:-1");
}

static void everything_is_refused(const char *words) {
    int count = -1, data[3] = {0};
    void *memory = data;
    wick_plan *plan;
    sum job;
    for (int i = 0; i < 3; i++) {
        job.operands[i] = wick_vector(&data[i], WICK_I32, 1);
        job.operands[i].device = GPU;
    }
    REQUIRE(!wick_target_available(WICK_TARGET_CUDA));
    REFUSED(wick_device_count(WICK_CUDA, &count), WICK_ERROR_DEVICE, words);
    REFUSED(wick_allocate(NULL, GPU, 4, &memory), WICK_ERROR_DEVICE, words);
    REQUIRE(count == 0 && memory == NULL);
    REFUSED(wick_transfer(NULL, GPU, data, CPU, data, 4), WICK_ERROR_DEVICE, words);
    REFUSED(wick_synchronize(NULL, GPU), WICK_ERROR_DEVICE, words);
    REFUSED(add(NULL, &job), WICK_ERROR_DEVICE, words);
    REFUSED(plan_sum(NULL, &job, &plan), WICK_ERROR_DEVICE, words);
    run_sum(NULL, CPU);
}

static void no_driver(void) {
    everything_is_refused("no CUDA driver");
}

static void no_device(void) {
    everything_is_refused("no CUDA device");
}

static void an_old_driver(void) {
    everything_is_refused("too old: it supports CUDA 11.8");
}

static void no_kernel_can_be_had(const char *words) {
    sum job = prepare_sum(NULL, GPU);
    REFUSED(add(NULL, &job), WICK_ERROR_DEVICE, words);
    REQUIRE(counted().launches == 0);
    OK(wick_synchronize(NULL, GPU));
}

static void a_driver_older_than_nvrtc(void) {
    no_kernel_can_be_had("driver is too old");
}

static void an_old_gpu(void) {
    no_kernel_can_be_had("add: the GPU, sm_61, is too old: Wick needs sm_70");
}

static void count_source(void *count, const char *source) {
    REQUIRE(strncmp(source, "// kernel wick_add_i32_", 23) == 0);
    ++*(int *)count;
}

static void a_nominal_gpu_plans_but_runs_nothing(void) {
    wick_context *context;
    wick_plan *plan;
    int count = 0;
    REFUSED(wick_context_create(WICK_OPTIONS(wick_context_options, .nominal_gpu = "80"), &context),
            WICK_ERROR_ARGUMENT, "there are sm_75 sm_80");
    OK(wick_context_create(WICK_OPTIONS(wick_context_options, .nominal_gpu = "sm_80"), &context));
    int32_t data[3];
    sum job;
    for (int i = 0; i < 3; i++) {
        job.operands[i] = wick_vector(&data[i], WICK_I32, 1);
        job.operands[i].device = GPU;
    }
    OK(plan_sum(context, &job, &plan));
    OK(wick_plan_sources(plan, count_source, &count));
    REFUSED(add(context, &job), WICK_ERROR_DEVICE, "add: a nominal GPU runs nothing");
    REQUIRE(count == 1 && !dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    wick_plan_destroy(plan);
    wick_context_destroy(context);
}

static void every_op_is_supported(void) {
    const wick_dtype any[WICK_MAX_OPERANDS] = {WICK_NO_DTYPE};
    for (int i = 0; wick_module_op(wick_builtins(), i); i++)
        REQUIRE(wick_supports(wick_module_op(wick_builtins(), i), WICK_CUDA, any));
}

static void out_of_memory(void) {
    void *memory = &memory;
    REFUSED(wick_allocate(NULL, GPU, (size_t)1 << 50, &memory), WICK_ERROR_MEMORY,
            "out of memory on cuda:0, allocating 1125899906842624 bytes");
    REQUIRE(memory == NULL);
    run_sum(NULL, GPU);
}

static void no_bytes_are_no_allocation(void) {
    void *memory = &memory;
    OK(wick_allocate(NULL, GPU, 0, &memory));
    REQUIRE(memory == NULL);
    OK(wick_transfer(NULL, GPU, NULL, CPU, NULL, 0));
    OK(wick_release(NULL, GPU, NULL, 0));
}

static void mixed_devices(void) {
    sum job = prepare_sum(NULL, GPU);
    job.operands[1].device = CPU;
    REFUSED(add(NULL, &job), WICK_ERROR_DEVICE, "add: a is on cuda:0 but b is on the CPU");
    job.operands[1].device = GPU;
    job.operands[2].device = SECOND_GPU;
    REFUSED(add(NULL, &job), WICK_ERROR_DEVICE, "add: a is on cuda:0 but out is on cuda:1");
    REQUIRE(counted().launches == 0);
}

/* The sum goes from the first device to the second, and then moves within that one. */
static void results_travel_between_devices(void) {
    run_sum(NULL, SECOND_GPU);
    sum first = prepare_sum(NULL, GPU), second = prepare_sum(NULL, SECOND_GPU);
    OK(add(NULL, &first));
    OK(wick_synchronize(NULL, GPU));
    size_t bytes = SUM_LENGTH * sizeof(int32_t);
    void *stop = second.operands[0].data;
    OK(wick_transfer(NULL, SECOND_GPU, stop, GPU, first.operands[2].data, bytes));
    OK(wick_transfer(NULL, SECOND_GPU, second.operands[2].data, SECOND_GPU, stop, bytes));
    check_sum(NULL, &second);
}

static void a_fault_is_reported_by_the_next_wait(void) {
    static int32_t on_host[SUM_LENGTH];
    sum job = prepare_sum(NULL, GPU);
    job.operands[2].data = on_host;
    OK(add(NULL, &job));
    REFUSED(wick_synchronize(NULL, GPU), WICK_ERROR_DEVICE, "CUDA_ERROR_ILLEGAL_ADDRESS");
    REFUSED(add(NULL, &job), WICK_ERROR_DEVICE, "CUDA_ERROR_ILLEGAL_ADDRESS");
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(the_driver_is_loaded_only_when_needed), .on_gpu_too = true},
        {SCENARIO(devices_are_described), .environment = TWO_DEVICES},
        {SCENARIO(no_driver), .environment = "LD_LIBRARY_PATH='" NO_DRIVER_DIRECTORY "'"},
        {SCENARIO(no_device), .environment = "WICK_EMULATOR_DEVICES=0"},
        {SCENARIO(an_old_driver), .environment = "WICK_EMULATOR_DRIVER=11080"},
        {SCENARIO(a_driver_older_than_nvrtc), .environment = "WICK_EMULATOR_DRIVER=12000"},
        {SCENARIO(an_old_gpu), .environment = "WICK_EMULATOR_CAPABILITY=61"},
        {SCENARIO(a_nominal_gpu_plans_but_runs_nothing)},
        {SCENARIO(every_op_is_supported)},
        {SCENARIO(out_of_memory), .on_gpu_too = true},
        {SCENARIO(no_bytes_are_no_allocation), .on_gpu_too = true},
        {SCENARIO(mixed_devices), .on_gpu_too = true},
        {SCENARIO(results_travel_between_devices), .environment = TWO_DEVICES},
        {SCENARIO(a_fault_is_reported_by_the_next_wait)},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
