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

// Histories are kept for 16 bytes at a time, until an access is narrower.
KERNEL(missing_barrier_in_a_chunk) {
    __shared__ int4 chunk;
    if (threadIdx.x == 0)
        asm volatile("st.v4.u32 [%0], {1, 2, 3, 4};" ::"l"(&chunk) : "memory");
    __syncthreads();
    volatile char *bytes = (volatile char *)&chunk;
    if (threadIdx.x < 16)
        bytes[threadIdx.x] = 1;
    if (!fault)
        __syncthreads();
    if (threadIdx.x == 0)
        data[0] = *(volatile int *)&chunk.w;
}

#define PTX(text) asm volatile(text ::: "memory")

__device__ void start_copy(volatile int *to, const int *from, int source_bytes = 4) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(
                     (unsigned)__cvta_generic_to_shared((const void *)to)),
                 "l"(from), "r"(source_bytes)
                 : "memory");
}

// Declares `staged`, and starts to fill each thread's `own` element of it.
#define START_COPIES                                                                               \
    __shared__ volatile int staged[64];                                                            \
    volatile int &own = staged[threadIdx.x];                                                       \
    start_copy(&own, data)

KERNEL(missing_wait) {
    START_COPIES;
    if (!fault)
        PTX("cp.async.wait_all;");
    __syncthreads();
    data[1] = own;
}

KERNEL(missing_commit) {
    START_COPIES;
    if (!fault)
        PTX("cp.async.commit_group;");
    PTX("cp.async.wait_group 0;");
    data[1] = own;
}

KERNEL(wait_for_too_few) {
    START_COPIES;
    PTX("cp.async.commit_group;");
    if (!fault)
        PTX("cp.async.commit_group;");
    PTX("cp.async.wait_group 1;");
    data[1] = own;
}

KERNEL(write_under_a_copy) {
    START_COPIES;
    if (!fault)
        PTX("cp.async.wait_all;");
    own = 1;
}

KERNEL(barrier_before_the_wait) {
    START_COPIES;
    __syncthreads();
    PTX("cp.async.wait_all;");
    if (!fault)
        __syncthreads();
    if (threadIdx.x == 32)
        data[1] = staged[0];
}

KERNEL(copy_over_a_reader) {
    START_COPIES;
    PTX("cp.async.wait_all;");
    __syncthreads();
    if (threadIdx.x == 0)
        data[1] = staged[32];
    if (!fault)
        __syncthreads();
    start_copy(&own, data);
}

KERNEL(copy_from_outside) {
    __shared__ int staged[64];
    start_copy(&staged[threadIdx.x], data + 64, fault);
}

__device__ int load_matrix(const void *line) {
    int pair;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                 : "=r"(pair)
                 : "r"((unsigned)__cvta_generic_to_shared(line))
                 : "memory");
    return pair;
}

KERNEL(matrix_before_a_barrier) {
    __shared__ int4 lines[64];
    lines[threadIdx.x] = int4{};
    if (!fault)
        __syncthreads();
    data[threadIdx.x] = load_matrix(&lines[threadIdx.x ^ 32]);
}

KERNEL(misaligned_matrix) {
    __shared__ int4 lines[9];
    data[threadIdx.x] = load_matrix(&lines[threadIdx.x % 8].x + 2 * fault);
}

KERNEL(matrix_without_a_lane) {
    __shared__ int4 lines[8];
    if (threadIdx.x != 20 || !fault)
        data[threadIdx.x] = load_matrix(&lines[threadIdx.x % 8]);
}
