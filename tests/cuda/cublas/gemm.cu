/* The stand-in's one kernel: a thread for each element of the result. */
#include "gemm.h"

__device__ double load(const matrix &x, long long batch, long long row, long long column) {
    const long long at = batch * x.batch_step + row * x.row_step + column * x.column_step;
    if (x.type == TYPE_F64)
        return ((const double *)x.data)[at];
    if (x.type == TYPE_F32)
        return ((const float *)x.data)[at];
    const unsigned short bits = ((const unsigned short *)x.data)[at];
    float value = __uint_as_float((unsigned)bits << 16);
    if (x.type == TYPE_F16)
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

__device__ void store(const matrix &x, long long batch, long long row, long long column,
                      double value) {
    const long long at = batch * x.batch_step + row * x.row_step + column * x.column_step;
    unsigned short bits;
    if (x.type == TYPE_F64) {
        ((double *)x.data)[at] = value;
    } else if (x.type == TYPE_F32) {
        ((float *)x.data)[at] = (float)value;
    } else {
        if (x.type == TYPE_F16)
            asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"((float)value));
        else
            asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"((float)value));
        ((unsigned short *)x.data)[at] = bits;
    }
}

extern "C" __global__ void multiply(gemm g) {
    const long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    const long long row = index % g.m, column = index / g.m % g.n, batch = index / g.m / g.n;
    if (index == 0 && g.workspace_bytes > 0)
        g.workspace[0] = g.workspace[g.workspace_bytes - 1] = 1;
    if (batch >= g.count)
        return;
    double sum = 0;
    for (long long i = 0; i < g.k; i++)
        sum += load(g.a, batch, row, i) * load(g.b, batch, i, column);
    sum *= g.alpha;
    if (g.beta != 0)
        sum += g.beta * load(g.c, batch, row, column);
    if (g.bias.data)
        sum += load(g.bias, batch, row, column);
    store(g.d, batch, row, column, sum);
}
