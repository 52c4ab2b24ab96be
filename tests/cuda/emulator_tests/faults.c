/* Planted faults, each of which the emulator must catch. */
#include <stdio.h>

#include "cuda/rig/compile.h"

static CUmodule load_faults(void) {
    enter_device(0);
    return load_file(KERNEL_DIRECTORY "/faults.cu");
}

static CUresult run_on(CUmodule module, const char *name, CUdeviceptr data, int fault) {
    return run_kernel(find_function(module, name), 3, 64, (void *[]){&data, &fault});
}

static CUdeviceptr zeros(void) {
    return upload((int[64]){0}, 64 * sizeof(int));
}

/* The kernel must first run cleanly without its fault. */
static CUresult plant(const char *name) {
    CUmodule module = load_faults();
    SUCCEED(run_on(module, name, zeros(), 0));
    return run_on(module, name, zeros(), 1);
}

#define PLANTED(name, result)                                                                      \
    static void name(void) {                                                                       \
        REQUIRE(plant(#name) == (result));                                                         \
    }

PLANTED(overrun, CUDA_ERROR_ILLEGAL_ADDRESS)
PLANTED(underrun, CUDA_ERROR_ILLEGAL_ADDRESS)
PLANTED(misaligned_load, CUDA_ERROR_MISALIGNED_ADDRESS)
PLANTED(shared_overrun, CUDA_ERROR_ILLEGAL_ADDRESS)
PLANTED(missing_barrier, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(missing_second_barrier, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(missing_warp_barrier, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(missing_barrier_in_global, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(absent_lane, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(lane_outside_mask, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(missing_barrier_in_a_chunk, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(missing_wait, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(missing_commit, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(wait_for_too_few, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(write_under_a_copy, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(barrier_before_the_wait, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(copy_over_a_reader, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(copy_from_outside, CUDA_ERROR_ILLEGAL_ADDRESS)
PLANTED(matrix_before_a_barrier, CUDA_ERROR_LAUNCH_FAILED)
PLANTED(misaligned_matrix, CUDA_ERROR_MISALIGNED_ADDRESS)
PLANTED(matrix_without_a_lane, CUDA_ERROR_LAUNCH_FAILED)

static void one_order_alone_misses_it(void) {
    SUCCEED(plant("missing_barrier_in_global"));
}

#ifdef EMULATOR_SANITIZED
static void local_overrun(void) {
    plant("local_overrun");
}

static void table_overrun(void) {
    plant("table_overrun");
}
#endif

static void host_pointer_on_the_device(void) {
    static int host[64];
    REQUIRE(run_on(load_faults(), "overrun", (CUdeviceptr)host, 0) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void device_pointer_on_the_host(void) {
    enter_device(0);
    printf("%d\n", *(const int *)zeros());
}

static void freed_memory(void) {
    CUmodule module = load_faults();
    CUdeviceptr stale = zeros();
    SUCCEED(cuda.cuMemFree(stale));
    REQUIRE(zeros() != stale);
    REQUIRE(run_on(module, "overrun", stale, 0) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

/* The fault ruins its own context for good, and no other. */
static void another_devices_memory(void) {
    CUmodule first = load_faults();
    CUdeviceptr data = zeros(), more;
    enter_device(1);
    CUmodule second = load_file(KERNEL_DIRECTORY "/faults.cu");
    REQUIRE(run_on(second, "overrun", data, 0) == CUDA_ERROR_ILLEGAL_ADDRESS);
    REQUIRE(cuda.cuMemAlloc(&more, 4) == CUDA_ERROR_ILLEGAL_ADDRESS);
    SUCCEED(cuda.cuCtxPopCurrent(NULL));
    SUCCEED(run_on(first, "missing_barrier", data, 0));
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(overrun), .says = "thread 63: a 4-byte write"},
        {SCENARIO(underrun), .says = "thread 0: a 4-byte read"},
        {SCENARIO(misaligned_load), .on_gpu_too = true},
        {SCENARIO(shared_overrun), .says = "outside a shared array of 256 bytes"},
        {SCENARIO(missing_barrier), .says = "no barrier since"},
        {SCENARIO(missing_second_barrier), .environment = "WICK_EMULATOR_ORDER=forward",
         .says = "read the same shared memory"},
        {SCENARIO(missing_warp_barrier), .says = "no barrier since"},
        {SCENARIO(missing_barrier_in_global), .says = "thread 32: trap"},
        {SCENARIO(one_order_alone_misses_it), .environment = "WICK_EMULATOR_ORDER=forward"},
        {SCENARIO(absent_lane), .says = "deadlock"},
        {SCENARIO(lane_outside_mask), .says = "omits the lane"},
        {SCENARIO(missing_barrier_in_a_chunk), .says = "no barrier since"},
        {SCENARIO(missing_wait), .says = "has not waited"},
        {SCENARIO(missing_commit), .says = "has not waited"},
        {SCENARIO(wait_for_too_few), .says = "has not waited"},
        {SCENARIO(write_under_a_copy), .says = "has not waited"},
        {SCENARIO(barrier_before_the_wait), .environment = "WICK_EMULATOR_ORDER=forward",
         .says = "no barrier since thread 0 copied to"},
        {SCENARIO(copy_over_a_reader), .environment = "WICK_EMULATOR_ORDER=forward",
         .says = "no barrier since thread 0 read"},
        {SCENARIO(copy_from_outside), .says = "a 1-byte read"},
        {SCENARIO(matrix_before_a_barrier), .says = "no barrier since"},
        {SCENARIO(misaligned_matrix), .says = "ldmatrix"},
        {SCENARIO(matrix_without_a_lane), .says = "ldmatrix without lane 20"},
#ifdef EMULATOR_SANITIZED
        {SCENARIO(local_overrun), .says = "stack-buffer-overflow", .dies = true},
        {SCENARIO(table_overrun), .says = "global-buffer-overflow", .dies = true},
#endif
        {SCENARIO(host_pointer_on_the_device), .says = "is not a device address"},
        {SCENARIO(device_pointer_on_the_host), .says = "SEGV", .dies = true},
        {SCENARIO(freed_memory)},
        {SCENARIO(another_devices_memory), .environment = "WICK_EMULATOR_DEVICES=2"},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
