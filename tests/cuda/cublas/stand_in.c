/* A stand-in for libcublasLt on the emulated driver, written from cuBLAS's manual and compiled
 * against its headers. It ends the process if a call breaks the manual's rules, or would let the
 * real one round more than Wick allows.
 *
 * It wants more workspace if A is aligned to less than 16 bytes, and has no algorithm for a matrix
 * that is aligned to less than 4. STAND_IN_VERSION sets the version that it reports. */
#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include <stdlib.h>
#include <string.h>

#include "cuda/rig/compile.h"
#include "gemm.h"
#include "stand_in.h"

enum {
    MATRICES = 4, /* A, B, C and D */
    THREADS = 128,
    SPLIT_DEPTH = 32, /* from here up, it asks for a workspace if it may */
    WORKSPACE_BYTES = 1 << 20
};

stand_in_counters stand_in_counted;

struct cublasLtContext {
    CUfunction kernel;
    CUdeviceptr memory;
    struct cublasLtContext *earlier;
};

typedef struct layout {
    cudaDataType type;
    uint64_t rows, columns;
    int64_t pitch, batch_step;
    int32_t count;
} layout;

typedef struct operation {
    cublasComputeType_t compute_type;
    cudaDataType scale_type;
    int32_t transforms[2];
    uint32_t epilogue;
    void *bias;
} operation;

typedef struct preference {
    uint64_t workspace, implementations;
    uint32_t reductions, alignments[MATRICES];
} preference;

typedef struct algorithm {
    cublasLtHandle_t handle;
    uint64_t m, n, k, workspace;
    uint32_t alignments[MATRICES], bias_alignment;
} algorithm;

_Static_assert(sizeof(algorithm) <= sizeof(cublasLtMatmulAlgo_t), "it must fit the opaque type");

size_t cublasLtGetVersion(void) {
    const char *version = getenv("STAND_IN_VERSION");
    return version ? strtoul(version, NULL, 10) : CUBLAS_VERSION;
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_EXECUTION_FAILED ? "the function failed to launch on the GPU"
                                                    : "an unexpected status";
}

/* A handle belongs to the current context, and making one allocates there. */
cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
    static cublasLtHandle_t latest;
    cublasLtHandle_t made = malloc(sizeof *made);
    REQUIRE(made);
    load_driver();
    SUCCEED(cuda.cuMemAlloc(&made->memory, 1024));
    made->kernel = find_function(load_file(KERNEL_FILE), "multiply");
    made->earlier = latest;
    *lightHandle = latest = made;
    stand_in_counted.handles++;
    return CUBLAS_STATUS_SUCCESS;
}

/* Descriptors */

static cublasStatus_t create(void *place, const void *contents, size_t bytes) {
    void *made = malloc(bytes);
    REQUIRE(made);
    memcpy(made, contents, bytes);
    memcpy(place, &made, sizeof made);
    stand_in_counted.descriptors++;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(void *descriptor) {
    REQUIRE(descriptor);
    free(descriptor);
    stand_in_counted.descriptors--;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(void *field, size_t field_bytes, const void *value, size_t bytes) {
    REQUIRE(value && bytes == field_bytes);
    memcpy(field, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

#define SET(field) set(&(field), sizeof(field), buf, sizeInBytes)
#define UNKNOWN() abandon(__FILE__, __LINE__, "an attribute that the stand-in lacks")

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
    return create(matLayout, &(layout){type, rows, cols, ld, .count = 1}, sizeof(layout));
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes) {
    layout *own = (layout *)matLayout;
    switch (attr) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return SET(own->count);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return SET(own->batch_step);
    default: UNKNOWN();
    }
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
    return destroy(matLayout);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
    return create(matmulDesc,
                  &(operation){computeType, scaleType, .epilogue = CUBLASLT_EPILOGUE_DEFAULT},
                  sizeof(operation));
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
    operation *own = (operation *)matmulDesc;
    switch (attr) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return SET(own->transforms[0]);
    case CUBLASLT_MATMUL_DESC_TRANSB: return SET(own->transforms[1]);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return SET(own->epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return SET(own->bias);
    default: UNKNOWN();
    }
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
    return destroy(matmulDesc);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
    return create(
        pref, &(preference){0, UINT64_MAX, CUBLASLT_REDUCTION_SCHEME_MASK, {256, 256, 256, 256}},
        sizeof(preference));
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
    preference *own = (preference *)pref;
    switch (attr) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return SET(own->workspace);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return SET(own->reductions);
    case CUBLASLT_MATMUL_PREF_IMPL_MASK: return SET(own->implementations);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return SET(own->alignments[0]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return SET(own->alignments[1]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return SET(own->alignments[2]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return SET(own->alignments[3]);
    default: UNKNOWN();
    }
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
    return destroy(pref);
}

/* Products */

static element_type type_of(cudaDataType type) {
    REQUIRE(type == CUDA_R_16F || type == CUDA_R_16BF || type == CUDA_R_32F || type == CUDA_R_64F);
    return type == CUDA_R_16F    ? TYPE_F16
           : type == CUDA_R_16BF ? TYPE_BF16
           : type == CUDA_R_32F  ? TYPE_F32
                                 : TYPE_F64;
}

/* Only the pedantic types are safe from the environment, but they may forgo tensor cores. */
static void check_types(const operation *op, const layout *const *layouts) {
    const cudaDataType a = layouts[0]->type, d = layouts[3]->type;
    REQUIRE(layouts[1]->type == a && layouts[2]->type == d);
    REQUIRE(d == a || (d == CUDA_R_32F && type_of(a) < TYPE_F32));
    REQUIRE(op->scale_type == (a == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F));
    REQUIRE(op->compute_type == (a == CUDA_R_32F   ? CUBLAS_COMPUTE_32F_PEDANTIC
                                 : a != CUDA_R_64F ? CUBLAS_COMPUTE_32F
                                 : getenv("CUBLAS_EMULATE_DOUBLE_PRECISION")
                                     ? CUBLAS_COMPUTE_64F_PEDANTIC
                                     : CUBLAS_COMPUTE_64F));
}

/* Checks the descriptors, and gives the product that they describe, less its data. */
static gemm describe(const operation *op, const layout *const *layouts) {
    matrix matrices[MATRICES];
    long long rows[MATRICES], columns[MATRICES];
    check_types(op, layouts);
    for (int i = 0; i < MATRICES; i++) {
        const layout *x = layouts[i];
        const int32_t transform = i < 2 ? op->transforms[i] : CUBLAS_OP_N;
        const bool turns = transform == CUBLAS_OP_T;
        REQUIRE(turns || transform == CUBLAS_OP_N);
        REQUIRE(x->rows > 0 && x->columns > 0 && x->columns <= INT32_MAX);
        REQUIRE(x->pitch >= (int64_t)x->rows && x->pitch <= INT32_MAX);
        REQUIRE(x->count > 0 && x->count == layouts[0]->count && x->batch_step >= 0);
        matrices[i] = (matrix){NULL, type_of(x->type), turns ? x->pitch : 1, turns ? 1 : x->pitch,
                               x->batch_step};
        rows[i] = (long long)(turns ? x->columns : x->rows);
        columns[i] = (long long)(turns ? x->rows : x->columns);
    }
    REQUIRE(columns[0] == rows[1] && rows[2] == rows[0] && columns[2] == columns[1]);
    REQUIRE(rows[3] == rows[2] && columns[3] == columns[2]);
    REQUIRE(op->epilogue == (op->bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT));
    return (gemm){matrices[0],
                  matrices[1],
                  matrices[2],
                  matrices[3],
                  {op->bias, matrices[3].type, .row_step = 1},
                  .m = rows[3],
                  .n = columns[3],
                  .k = rows[1],
                  .count = layouts[0]->count};
}

#define LAYOUTS                                                                                    \
    (const layout *const[]) {                                                                      \
        (layout *)Adesc, (layout *)Bdesc, (layout *)Cdesc, (layout *)Ddesc                         \
    }

static void check_preference(const preference *wanted) {
    const uint64_t rough =
        CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32 | CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_16F;
    REQUIRE(wanted->implementations == ~rough);
    REQUIRE(wanted->reductions == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preferences, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    const preference *wanted = (preference *)preferences;
    const gemm g = describe((operation *)operationDesc, LAYOUTS);
    const uintptr_t bias = (uintptr_t)g.bias.data | 256;
    CUstreamCaptureStatus status;
    SUCCEED(cuda.cuStreamIsCapturing(NULL, &status)); /* some releases use the default stream */
    REQUIRE(lightHandle && requestedAlgoCount > 0);
    check_preference(wanted);
    stand_in_counted.searches++;
    const uint64_t needed = WORKSPACE_BYTES * (wanted->alignments[0] < 16 ? 8U : 1U);
    const bool splits = g.k >= SPLIT_DEPTH && wanted->workspace >= needed;
    algorithm found = {lightHandle,         (uint64_t)g.m,
                       (uint64_t)g.n,       (uint64_t)g.k,
                       splits ? needed : 0, .bias_alignment = (uint32_t)(bias & -bias)};
    *returnAlgoCount = 0;
    for (int i = 0; i < MATRICES; i++)
        if ((found.alignments[i] = wanted->alignments[i]) < 4)
            return CUBLAS_STATUS_NOT_SUPPORTED;
    *heuristicResultsArray = (cublasLtMatmulHeuristicResult_t){.workspaceSize = found.workspace};
    memcpy(&heuristicResultsArray->algo, &found, sizeof found);
    *returnAlgoCount = 1;
    return CUBLAS_STATUS_SUCCESS;
}

static void place(matrix *x, const void *data, long long count, uint32_t alignment) {
    const long long size = x->type < TYPE_F32 ? 2 : x->type == TYPE_F32 ? 4 : 8;
    REQUIRE(data && (uintptr_t)data % alignment == 0);
    REQUIRE(count == 1 || x->batch_step * size % alignment == 0);
    x->data = (void *)data;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    gemm g = describe((operation *)computeDesc, LAYOUTS);
    algorithm chosen;
    REQUIRE(algo); /* without one, it would choose with no regard to precision */
    memcpy(&chosen, algo, sizeof chosen);
    REQUIRE(chosen.handle == lightHandle);
    REQUIRE(chosen.m == (uint64_t)g.m && chosen.n == (uint64_t)g.n && chosen.k == (uint64_t)g.k);
    REQUIRE(workspaceSizeInBytes >= chosen.workspace && (uintptr_t)workspace % 256 == 0);
    REQUIRE((uintptr_t)g.bias.data % chosen.bias_alignment == 0);
    place(&g.a, A, g.count, chosen.alignments[0]);
    place(&g.b, B, g.count, chosen.alignments[1]);
    place(&g.c, C, g.count, chosen.alignments[2]);
    place(&g.d, D, g.count, chosen.alignments[3]);
    g.alpha = g.d.type == TYPE_F64 ? *(const double *)alpha : (double)*(const float *)alpha;
    g.beta = g.d.type == TYPE_F64 ? *(const double *)beta : (double)*(const float *)beta;
    g.workspace = workspace;
    g.workspace_bytes = (long long)workspaceSizeInBytes;
    stand_in_counted.products++;
    const unsigned blocks = (unsigned)((g.m * g.n * g.count + THREADS - 1) / THREADS);
    return cuda.cuLaunchKernel(lightHandle->kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream,
                               (void *[]){&g}, NULL) == CUDA_SUCCESS
               ? CUBLAS_STATUS_SUCCESS
               : CUBLAS_STATUS_EXECUTION_FAILED;
}
