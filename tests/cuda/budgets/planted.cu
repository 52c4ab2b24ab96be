// Kernels whose machine code is known well enough to show that each measure can fail. Each is
// compiled alone, from its heading to the next.

// kernel four_wide blocks=1 threads=256 shared=0
extern "C" __global__ void four_wide(const float4 *in, float4 *out, int count, bool is_ragged) {
#pragma unroll 1
    for (int i = threadIdx.x; i < count; i += 1024) {
        if (is_ragged && i + 1024 > count) { // an edge, which is not the fast path
#pragma unroll 1
            for (int j = i; j < count; j++)
                out[j].x = ((const char *)in)[j];
            continue;
        }
        const float4 a = in[i], b = in[i + 256], c = in[i + 512], d = in[i + 768];
        out[i] = {a.x + b.x + c.x + d.x, a.y + b.y + c.y + d.y, a.z + b.z + c.z + d.z,
                  a.w + b.w + c.w + d.w};
    }
}

// kernel one_at_a_time blocks=1 threads=256 shared=0
extern "C" __global__ void one_at_a_time(const unsigned short *next, unsigned short *out) {
    out[threadIdx.x] = next[next[next[next[threadIdx.x]]]];
}

// kernel three_stages blocks=1 threads=128 shared=65536
extern "C" __global__ void three_stages(const char *in, float4 *out, int count) {
    extern __shared__ uint4 stages[];
    float4 sums = {};
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        const unsigned to = __cvta_generic_to_shared(&stages[(i & 3) * 256 + threadIdx.x]);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                     "cp.async.cg.shared.global [%0+2048], [%1+2048], 16;"
                     "cp.async.commit_group; cp.async.wait_group 2;" ::"r"(to),
                     "l"(in + 4096 * i + 16 * threadIdx.x)
                     : "memory");
        const uint4 a = stages[(i + 2 & 3) * 256 + threadIdx.x];
        for (int twice = 0; twice < 2; twice++)
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3},"
                         "{%4, %5, %6, %7}, {%4, %5}, {%0, %1, %2, %3};"
                         : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
                         : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w));
    }
    out[threadIdx.x] = sums;
}

// kernel fed_from_outside blocks=1 threads=128 shared=0
extern "C" __global__ void fed_from_outside(const float2 *in, float *out, int count) {
    __shared__ float2 tile[128];
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        tile[threadIdx.x] = in[i * 128 + threadIdx.x];
        __syncthreads();
#pragma unroll 1
        for (int j = 0; j < 128; j++)
            sum = fmaf(tile[j].x, tile[j].y, sum);
        __syncthreads();
    }
    out[threadIdx.x] = sum;
}

// kernel crowded blocks=1 threads=1024 shared=0
extern "C" __global__ void __launch_bounds__(1024) crowded(volatile float *x) {
    float held[100];
#pragma unroll
    for (int i = 0; i < 100; i++)
        held[i] = x[i];
#pragma unroll
    for (int i = 0; i < 100; i++)
        x[i] = held[i];
}

// kernel dividing blocks=1 threads=32 shared=0
extern "C" __global__ void dividing(int *whole, float *single, double *twice, int count) {
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        whole[i] = count / whole[i];
        single[i] = count / single[i];
        twice[i] = count / twice[i];
    }
}

// kernel dividing_first blocks=1 threads=32 shared=0
extern "C" __global__ void dividing_first(float *x, int count, int parts) {
#pragma unroll 1
    for (int i = count / parts; i < count; i++)
        x[i] = x[i] * x[i] + 1;
}

// kernel passing_parameters blocks=1 threads=32 shared=0
struct table {
    int entries[64];
};

__device__ __noinline__ int look_up(const table &from, int index) {
    return from.entries[index];
}

extern "C" __global__ void passing_parameters(const __grid_constant__ table from, int **x) {
    asm volatile("st.u32 [%0], %1;" ::"l"(x[1]), "r"(look_up(from, threadIdx.x)));
}
