/* Loading cuBLASLt, keeping its handles and its choices, and calling it. */
#include "cublas_lt.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    OLDEST = 12,
    NEWEST = 13,
    MOST_WORKSPACE = 32 << 20, /* what its manual advises for Hopper, and more than others use */
    WORKSPACE_ALIGNMENT = 256,
    REMEMBERED = 512,
    /* From library_types.h, cublas_api.h and cublasLt.h. */
    REAL_32F = 0,
    REAL_64F = 1,
    REAL_16F = 2,
    REAL_16BF = 14,
    STATUS_ALLOC_FAILED = 3,
    STATUS_NOT_SUPPORTED = 15,
    COMPUTE_32F = 68,
    COMPUTE_32F_PEDANTIC = 69,
    COMPUTE_64F = 70,
    COMPUTE_64F_PEDANTIC = 71,
    LAYOUT_BATCH_COUNT = 5,
    LAYOUT_BATCH_OFFSET = 6,
    DESC_TRANSA = 3, /* and then B's */
    DESC_EPILOGUE = 7,
    DESC_BIAS_POINTER = 8,
    EPILOGUE_BIAS = 4,
    PREF_MAX_WORKSPACE = 1,
    PREF_REDUCTION_MASK = 3,
    PREF_ALIGNMENT_A = 5, /* and then B's, C's and D's */
    PREF_IMPL_MASK = 12,
    REDUCTION_IN_COMPUTE_TYPE = 2,
    IMPL_ACCUMULATOR_16F = 1 << 8,
    IMPL_INPUT_TF32 = 4 << 16
};

typedef struct heuristic_result {
    uint64_t algorithm[8];
    size_t workspace;
    int state;
    float waves;
    int reserved[4];
} heuristic_result;

/* Each of these returns a cublasStatus_t, where 0 is success. */
typedef int setter(void *object, int attribute, const void *value, size_t bytes);
typedef int destroyer(void *object);

static struct {
    size_t (*version)(void);
    const char *(*status_text)(int status);
    int (*create)(void **handle);
    int (*create_operation)(void **operation, int compute_type, int scale_type);
    int (*create_layout)(void **layout, int type, uint64_t rows, uint64_t columns, int64_t pitch);
    int (*create_preference)(void **preference);
    setter *set_operation, *set_layout, *set_preference;
    destroyer *destroy_operation, *destroy_layout, *destroy_preference;
    int (*choose)(void *handle, void *operation, void *a, void *b, void *c, void *d,
                  void *preference, int wanted, heuristic_result *results, int *count);
    int (*multiply)(void *handle, void *operation, const void *alpha, const void *a, void *a_layout,
                    const void *b, void *b_layout, const void *beta, const void *c, void *c_layout,
                    void *d, void *d_layout, const void *algorithm, void *workspace, size_t bytes,
                    void *stream);
} lt;

static const wick_import imports[] = {{"cublasLtGetVersion", &lt.version},
                                      {"cublasLtGetStatusString", &lt.status_text},
                                      {"cublasLtCreate", &lt.create},
                                      {"cublasLtMatmulDescCreate", &lt.create_operation},
                                      {"cublasLtMatrixLayoutCreate", &lt.create_layout},
                                      {"cublasLtMatmulPreferenceCreate", &lt.create_preference},
                                      {"cublasLtMatmulDescSetAttribute", &lt.set_operation},
                                      {"cublasLtMatrixLayoutSetAttribute", &lt.set_layout},
                                      {"cublasLtMatmulPreferenceSetAttribute", &lt.set_preference},
                                      {"cublasLtMatmulDescDestroy", &lt.destroy_operation},
                                      {"cublasLtMatrixLayoutDestroy", &lt.destroy_layout},
                                      {"cublasLtMatmulPreferenceDestroy", &lt.destroy_preference},
                                      {"cublasLtMatmulAlgoGetHeuristic", &lt.choose},
                                      {"cublasLtMatmul", &lt.multiply},
                                      {NULL, NULL}};

/* Loading */

static char absence[256];

int wick_lt_major(void) {
    return (int)(lt.version() / 10000);
}

/* One that the process has already comes first, as a second would cost hundreds of megabytes. */
static void *open_library(int newest) {
    static const char *const names[] = {"libcublasLt.so.12", "libcublasLt.so.13"};
    const char *chosen = getenv("WICK_CUBLAS");
    void *library = NULL;
    for (int major = newest; !(chosen && *chosen) && !library && major >= OLDEST; major--)
        library = dlopen(names[major - OLDEST], RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    for (int major = newest; !library && major >= OLDEST; major--)
        library = wick_toolkit_library("WICK_CUBLAS", names[major - OLDEST]);
    return library;
}

static void load_once(void) {
    const int newest = (int)wick_lesser(wick_driver.version / 1000, NEWEST);
    void *library = open_library(newest);
    const char *missing = library ? wick_import_all(library, imports) : NULL;
    if (!library)
        snprintf(absence, sizeof absence, "%s", dlerror());
    else if (missing)
        snprintf(absence, sizeof absence, "it has no %s", missing);
    else if (wick_lt_major() < OLDEST || wick_lt_major() > newest)
        snprintf(absence, sizeof absence, "it is version %d, but with this driver must be %s",
                 wick_lt_major(), newest > OLDEST ? "12 or 13" : "12");
}

const char *wick_lt_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return *absence ? absence : NULL;
}

/* Descriptors */

typedef struct descriptors {
    void *operation, *layouts[WICK_LT_MATRICES];
} descriptors;

#define SET(setter, object, attribute, type, value)                                                \
    lt.setter(object, attribute, &(type){value}, sizeof(type))

/* The environment can turn the plain types into TF32 or an emulation, but not the pedantic ones.
 * Those may forgo tensor cores, which only f32 has no use for. */
static int compute_type(int64_t dtype) {
    if (dtype == WICK_F64)
        return getenv("CUBLAS_EMULATE_DOUBLE_PRECISION") ? COMPUTE_64F_PEDANTIC : COMPUTE_64F;
    return dtype == WICK_F32 ? COMPUTE_32F_PEDANTIC : COMPUTE_32F;
}

static int describe_matrix(const wick_lt_gemm *gemm, int which, void **layout) {
    static const int types[WICK_DTYPE_COUNT] = {[WICK_F16] = REAL_16F,
                                                [WICK_BF16] = REAL_16BF,
                                                [WICK_F32] = REAL_32F,
                                                [WICK_F64] = REAL_64F};
    const wick_lt_matrix *matrix = &gemm->matrices[which];
    const uint64_t sizes[] = {(uint64_t)(which == WICK_LT_B ? gemm->k : gemm->m),
                              (uint64_t)(which == WICK_LT_A ? gemm->k : gemm->n)};
    int result = lt.create_layout(layout, types[matrix->dtype], sizes[matrix->is_transposed],
                                  sizes[!matrix->is_transposed], matrix->pitch);
    if (result || gemm->count == 1)
        return result;
    result = SET(set_layout, *layout, LAYOUT_BATCH_COUNT, int32_t, (int32_t)gemm->count);
    return result ? result : SET(set_layout, *layout, LAYOUT_BATCH_OFFSET, int64_t, matrix->stride);
}

/* Destroy them even if this fails. */
static int create_descriptors(const wick_lt_gemm *gemm, const void *bias, descriptors *made) {
    const int64_t dtype = gemm->matrices->dtype;
    *made = (descriptors){0};
    int result = lt.create_operation(&made->operation, compute_type(dtype),
                                     dtype == WICK_F64 ? REAL_64F : REAL_32F);
    for (int i = 0; !result && i < WICK_LT_D; i++)
        result = SET(set_operation, made->operation, DESC_TRANSA + i, int32_t,
                     (int32_t)gemm->matrices[i].is_transposed);
    for (int i = 0; !result && i < WICK_LT_MATRICES; i++)
        result = describe_matrix(gemm, i, &made->layouts[i]);
    if (result || !gemm->has_bias)
        return result;
    result = SET(set_operation, made->operation, DESC_EPILOGUE, uint32_t, EPILOGUE_BIAS);
    return result ? result
                  : SET(set_operation, made->operation, DESC_BIAS_POINTER, const void *, bias);
}

static void destroy_descriptors(const descriptors *made) {
    if (made->operation)
        lt.destroy_operation(made->operation);
    for (int i = 0; i < WICK_LT_MATRICES; i++)
        if (made->layouts[i])
            lt.destroy_layout(made->layouts[i]);
}

/* Choosing */

/* Parts of a split depth must be added in the sums' own type, which takes no atomics. */
static int set_preferences(const wick_lt_gemm *gemm, void *preference) {
    int result = SET(set_preference, preference, PREF_MAX_WORKSPACE, uint64_t,
                     gemm->lacks_workspace ? 0 : MOST_WORKSPACE);
    result = result ? result
                    : SET(set_preference, preference, PREF_REDUCTION_MASK, uint32_t,
                          REDUCTION_IN_COMPUTE_TYPE);
    result = result ? result
                    : SET(set_preference, preference, PREF_IMPL_MASK, uint64_t,
                          ~(uint64_t)(IMPL_ACCUMULATOR_16F | IMPL_INPUT_TF32));
    for (int i = 0; !result && i <= WICK_LT_MATRICES; i++) /* C is D */
        result = SET(set_preference, preference, PREF_ALIGNMENT_A + i, uint32_t,
                     (uint32_t)gemm->matrices[wick_lesser(i, WICK_LT_D)].alignment);
    return result;
}

static int ask(void *handle, const wick_lt_gemm *gemm, wick_lt_algorithm *algorithm) {
    descriptors made;
    void *preference = NULL, **layouts = made.layouts;
    heuristic_result best = {0};
    int count = 0;
    /* It reads only the alignment of the bias's address. */
    int result = create_descriptors(gemm, (const void *)WICK_LT_ALIGNMENT, &made);
    result = result ? result : lt.create_preference(&preference);
    result = result ? result : set_preferences(gemm, preference);
    result = result
                 ? result
                 : lt.choose(handle, made.operation, layouts[WICK_LT_A], layouts[WICK_LT_B],
                             layouts[WICK_LT_D], layouts[WICK_LT_D], preference, 1, &best, &count);
    if (preference)
        lt.destroy_preference(preference);
    destroy_descriptors(&made);
    memcpy(algorithm->opaque, best.algorithm, sizeof algorithm->opaque);
    algorithm->workspace = best.workspace ? best.workspace + WORKSPACE_ALIGNMENT : 0;
    return result ? result : count == 0 ? STATUS_NOT_SUPPORTED : best.state;
}

typedef struct choice {
    wick_lt_gemm gemm;
    wick_lt_algorithm algorithm;
    bool exists;
} choice;

/* What is known of one GPU. A reset ends its context, and the handle with it. */
typedef struct session {
    const wick_gpu *gpu;
    void *handle;
    choice choices[REMEMBERED];
} session;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static session *sessions[WICK_MAX_GPUS];

static void learn(session *known, const wick_lt_gemm *gemm, choice *place) {
    choice made = {.gemm = *gemm};
    int result = known->handle ? 0 : lt.create(&known->handle);
    if (result)
        known->handle = NULL;
    else
        result = ask(known->handle, gemm, &made.algorithm);
    made.exists = result == 0;
    if (result != STATUS_ALLOC_FAILED)
        *place = made;
}

/* Some releases' heuristics use the default stream, which would spoil the capture of any stream
 * that takes turns with that one. */
static bool choose(const wick_gpu *gpu, const wick_lt_gemm *gemm, wick_lt_algorithm *algorithm) {
    session **known = &sessions[gpu->index];
    if (!*known && !(*known = calloc(1, sizeof **known)))
        return false;
    if ((*known)->gpu != gpu)
        memset(*known, 0, sizeof **known);
    (*known)->gpu = gpu;
    choice *place = &(*known)->choices[(wick_hash(0, gemm, sizeof *gemm) >> 32) % REMEMBERED];
    if (memcmp(&place->gemm, gemm, sizeof *gemm) != 0 && !wick_is_captured(NULL))
        learn(*known, gemm, place);
    *algorithm = place->algorithm;
    algorithm->handle = (*known)->handle;
    return place->exists && memcmp(&place->gemm, gemm, sizeof *gemm) == 0;
}

bool wick_lt_choose(const wick_plan *plan, const wick_lt_gemm *gemm, wick_lt_algorithm *algorithm) {
    wick_visit visit;
    if (wick_gpu_enter(plan->op->name, plan->device.index, &visit) != WICK_OK)
        return false;
    pthread_mutex_lock(&mutex);
    const bool exists = choose(visit.gpu, gemm, algorithm);
    pthread_mutex_unlock(&mutex);
    return wick_gpu_leave(&visit, "asking cuBLAS", 0) == WICK_OK && exists;
}

/* Multiplying */

wick_status wick_lt_multiply(const wick_plan *plan, const wick_lt_gemm *gemm,
                             const wick_lt_algorithm *algorithm, const wick_lt_data *data) {
    static const float f32_scales[] = {1, 0};
    static const double f64_scales[] = {1, 0};
    const bool is_f64 = gemm->matrices->dtype == WICK_F64;
    const void *alpha = is_f64 ? (const void *)&f64_scales[0] : &f32_scales[0];
    const void *beta = is_f64 ? (const void *)&f64_scales[1] : &f32_scales[1]; /* so C is unread */
    const size_t bytes = algorithm->workspace ? algorithm->workspace - WORKSPACE_ALIGNMENT : 0;
    char *workspace =
        bytes ? data->workspace + (-(uintptr_t)data->workspace % WORKSPACE_ALIGNMENT) : NULL;
    void *const *at = data->matrices;
    descriptors made;
    wick_visit visit;
    WICK_TRY(wick_gpu_enter(plan->op->name, plan->device.index, &visit));
    int result = create_descriptors(gemm, data->bias, &made);
    if (!result)
        result = lt.multiply(algorithm->handle, made.operation, alpha, at[WICK_LT_A],
                             made.layouts[WICK_LT_A], at[WICK_LT_B], made.layouts[WICK_LT_B], beta,
                             at[WICK_LT_D], made.layouts[WICK_LT_D], at[WICK_LT_D],
                             made.layouts[WICK_LT_D], algorithm->opaque, workspace, bytes,
                             plan->context->stream);
    destroy_descriptors(&made);
    WICK_TRY(wick_gpu_leave(&visit, "calling cuBLAS", 0));
    if (result == 0)
        return WICK_OK;
    return wick_fail(result == STATUS_ALLOC_FAILED ? WICK_ERROR_MEMORY : WICK_ERROR_DEVICE,
                     "%s: cuBLAS failed: %s; WICK_MATMUL=wick does without it", plan->op->name,
                     lt.status_text(result));
}
