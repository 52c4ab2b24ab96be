// Correct kernels that use what maps, folds and tiles need. kernels.c checks their results.
typedef unsigned u32;

#define KERNEL extern "C" __global__ void

const u32 ALL_LANES = ~0U;

KERNEL coordinates(u32 *out) {
    u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    u32 lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    atomicAdd(&out[block * blockDim.x * blockDim.y * blockDim.z + thread], 100 + lane);
}

struct layout {
    const short *in;
    short *out;
    long long strides[64][4];
    int rank;
};

__constant__ short weights[4] = {3, -5, 7};
__device__ const signed char offsets[4] = {1, -2, 3, -4};

struct __align__(16) packet {
    short lanes[8];
};

__device__ __noinline__ packet scaled(packet x, signed char which) {
    x.lanes[which] = x.lanes[which] * weights[which & 3] + offsets[which & 3];
    return x;
}

KERNEL __launch_bounds__(64) tables_and_calls(layout shape) {
    long long offset = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        offset += shape.strides[axis][2] * threadIdx.x;
    packet x = *(const packet *)(shape.in + offset);
    *(packet *)(shape.out + offset) = scaled(x, threadIdx.x & 7);
}

KERNEL shuffles(u32 (*out)[8]) {
    u32 x = threadIdx.x, *row = out[x];
    row[0] = __shfl_up_sync(ALL_LANES, x, 3, 16);
    row[1] = __shfl_down_sync(ALL_LANES, x, 5);
    row[2] = __shfl_xor_sync(ALL_LANES, x, 9);
    row[3] = __shfl_sync(ALL_LANES, x, 11, 8);
    row[4] = __ballot_sync(ALL_LANES, x % 32 < 3 || x == 40);
    row[5] = __any_sync(ALL_LANES, x == 40) + 2 * __all_sync(ALL_LANES, x != 40);
    if (x % 2)
        row[6] = __shfl_sync(0xAAAAAAAA, x, 1);
    else
        row[6] = __shfl_xor_sync(0x55555555, x, 2);
    __shared__ u32 passed[64];
    passed[x] = x;
    __syncwarp();
    row[7] = passed[x ^ 31];
}

// Each block sums its share. The last to finish adds up the blocks' sums.
KERNEL block_sums(const int *in, int count, volatile int *sums, u32 *finished) {
    extern __shared__ int warp_sums[];
    int sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        sum += in[i];
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(ALL_LANES, sum, distance);
    if (threadIdx.x % 32 == 0)
        warp_sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    for (u32 warp = 1; warp < blockDim.x / 32; warp++)
        sum += warp_sums[warp];
    sums[1 + blockIdx.x] = sum;
    __threadfence();
    if (atomicInc(finished, gridDim.x - 1) == gridDim.x - 1)
        for (u32 block = 0; block < gridDim.x; block++)
            sums[0] += sums[1 + block];
}

KERNEL atomics(int *out) {
    __shared__ int most;
    if (threadIdx.x == 0)
        most = -100;
    __syncthreads();
    int x = threadIdx.x - 20;
    atomicMax(&most, x);
    atomicMin(&out[1], x);
    atomicOr(&out[2], 1 << threadIdx.x % 4);
    if (atomicCAS(&out[3], 0, 9) == 0)
        atomicAdd(&out[4], 1);
    __syncthreads();
    atomicExch(&out[0], most);
}

KERNEL comparisons(u32 (*out)[12]) {
    const u32 x = threadIdx.x;
    u32 *row = out[x];
    row[0] = __match_any_sync(ALL_LANES, x % 3);
    row[1] = __match_any_sync(ALL_LANES, (unsigned long long)(x / 16) << 32);
    row[2] = __reduce_add_sync(ALL_LANES, x);
    row[3] = __reduce_min_sync(ALL_LANES, (int)x - 5);
    row[4] = __reduce_max_sync(ALL_LANES, x - 5);
    row[5] = __reduce_xor_sync(x % 32 < 3 ? 0x7 : ~0x7, x);
    row[6] = __syncthreads_count(x % 5 == 0);
    row[7] = __syncthreads_or(x == 40) + 2 * __syncthreads_or(x == 64);
    row[8] = __syncthreads_and(x != 40) + 2 * __syncthreads_and(x != 64);
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(row[9]));
    if (x % 4 == 1)
        row[10] = __activemask();
    __syncwarp();
    row[11] = __activemask();
}
