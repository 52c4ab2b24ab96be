// Kernels that are right when `fault` is 0, and each have one planted fault when it is 1.
#define KERNEL(name) extern "C" __global__ void name(int *data, int fault)

// `data` is 64 zeros, and there are 64 threads in each block.

KERNEL(overrun) {
    data[threadIdx.x + fault] = 1;
}

KERNEL(underrun) {
    data[threadIdx.x] = data[(int)threadIdx.x - fault] + 1;
}

KERNEL(misaligned_load) {
    int4 four = *(const int4 *)(data + fault);
    data[8] = four.x + four.y + four.z + four.w;
}

KERNEL(shared_overrun) {
    __shared__ volatile int first[64], second[64];
    first[threadIdx.x + 64 * fault] = 1;
    second[threadIdx.x] = 2;
}

KERNEL(local_overrun) {
    int scratch[8];
    for (int i = 0; i < 8; i++)
        scratch[i] = data[i];
    __syncthreads();
    data[8] = scratch[7 + fault];
}

__device__ const int table[4] = {1, 2, 3, 4};

KERNEL(table_overrun) {
    data[0] = table[3 + fault];
}

KERNEL(missing_barrier) {
    __shared__ int passed[64];
    passed[threadIdx.x] = threadIdx.x;
    if (!fault)
        __syncthreads();
    data[threadIdx.x] = passed[threadIdx.x ^ 32];
}

KERNEL(missing_second_barrier) {
    __shared__ volatile int passed;
    if (threadIdx.x == 63)
        passed = 1;
    __syncthreads();
    data[threadIdx.x] = passed;
    __syncwarp();
    if (!fault)
        __syncthreads();
    if (threadIdx.x == 63)
        passed = 2;
}

KERNEL(missing_warp_barrier) {
    __shared__ int passed[64];
    passed[threadIdx.x] = threadIdx.x;
    if (!fault)
        __syncwarp();
    data[threadIdx.x] = passed[threadIdx.x ^ 1];
}

// Through global memory, which keeps no history: only another order of warps shows this one.
KERNEL(missing_barrier_in_global) {
    volatile int *flag = &data[blockIdx.x];
    if (threadIdx.x == 0)
        *flag = 1;
    if (!fault)
        __syncthreads();
    if (threadIdx.x == 32 && *flag != 1)
        __trap();
}

KERNEL(absent_lane) {
    if (threadIdx.x != 5 || !fault)
        data[threadIdx.x] = __shfl_xor_sync(~0U, threadIdx.x, 1);
    __syncthreads();
}

KERNEL(lane_outside_mask) {
    data[threadIdx.x] = __shfl_xor_sync(~0U << fault, threadIdx.x, 1);
}
