/* Fails each of the C library's allocations in turn, under the file library and tracing, which
 * don't use a context's allocator. It takes the paths of some files that can be read. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <wick/files.h>
#include <wick/wick.h>

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void *memory);

static atomic_long live, calls, failing_call;

static bool may_allocate(void) {
    if (++calls != failing_call)
        return true;
    errno = ENOMEM;
    return false;
}

static void *counted(void *memory) {
    live += memory != NULL;
    return memory;
}

void *malloc(size_t size) {
    return may_allocate() ? counted(__libc_malloc(size)) : NULL;
}

void *calloc(size_t nmemb, size_t size) {
    return may_allocate() ? counted(__libc_calloc(nmemb, size)) : NULL;
}

void *realloc(void *ptr, size_t size) {
    return !ptr ? malloc(size) : may_allocate() ? __libc_realloc(ptr, size + !size) : NULL;
}

int posix_memalign(void **memptr, size_t alignment, size_t size) {
    return may_allocate() && (*memptr = counted(__libc_memalign(alignment, size))) ? 0 : ENOMEM;
}

void free(void *ptr) {
    live -= ptr != NULL;
    __libc_free(ptr);
}

static wick_status read_first(const char *path) {
    wick_file *file;
    wick_file_tensor_info info = {.size = sizeof info};
    wick_tensor tensor;
    wick_status status =
        wick_file_open(path, WICK_OPTIONS(wick_file_options, .joining = WICK_JOIN_ALL), &file);
    if (status == WICK_OK && (status = wick_file_describe_tensor(file, 0, &info)) == WICK_OK)
        status = wick_file_tensor(file, info.name, &tensor);
    wick_file_close(file);
    return status;
}

/* What is reported as written must be there, and anything else must not. */
static wick_status write_one(const char *path) {
    static const float values[6];
    wick_tensor tensor = wick_view(values, WICK_F32, 2, (const int64_t[]){2, 3});
    wick_transpose(&tensor, 0, 1, &tensor);
    unlink(path);
    const wick_status status =
        wick_file_write(path, WICK_OPTIONS(wick_file_contents, .names = (const char *[]){"x"},
                                           .tensors = &tensor, .tensor_count = 1));
    const long made = calls, failing = atomic_exchange(&failing_call, 0);
    if (status == WICK_OK ? read_first(path) != WICK_OK : access(path, F_OK) == 0) {
        fprintf(stderr, "%s is not as its status says, after allocation %ld failed\n", path,
                failing);
        exit(EXIT_FAILURE);
    }
    calls = made;
    return status;
}

static wick_status trace_threaded_call(const char *path) {
    static float values[1 << 20];
    const wick_tensor x = wick_vector(values, WICK_F32, sizeof values / sizeof *values);
    wick_context *context = NULL;
    wick_status status = wick_trace_start(path, NULL);
    if (status == WICK_OK)
        status = wick_context_create(WICK_OPTIONS(wick_context_options, .threads = 3), &context);
    if (status == WICK_OK)
        status = wick_softmax(context, &x, &x, NULL);
    wick_context_destroy(context);
    wick_trace_stop();
    return status;
}

/* Work may also succeed, if it could do without. The first run fills the C library's own caches. */
static bool survives(wick_status (*work)(const char *path), const char *path) {
    /* libzip 1.7 loses a small block of its own at several places in opening a member. */
    const long excused = strstr(path, ".npz") || strstr(path, ".pt");
    long failing = 1, refusals = 0;
    bool is_good = work(path) == WICK_OK;
    for (long before = live; is_good; failing++) {
        calls = 0;
        failing_call = failing;
        const wick_status status = work(path);
        failing_call = 0;
        is_good = live <= before + excused && (status == WICK_OK || status == WICK_ERROR_MEMORY);
        refusals += status != WICK_OK;
        if (!is_good)
            fprintf(stderr, "%s, allocation %ld: %ld blocks leaked; %s: %s\n", path, failing,
                    live - before, wick_status_name(status), wick_error_message());
        before = live > before ? live : before;
        if (calls < failing)
            break;
    }
    fprintf(stderr, "%s: %ld of %ld failed allocations gave a status\n", path, refusals,
            failing - 1);
    return is_good && refusals > 0;
}

int main(int argc, char **argv) {
    static const char *const outputs[] = {"starved.npy", "starved.npz", "starved.safetensors",
                                          "starved.gguf", "starved.safetensors.index.json"};
    bool is_good = survives(trace_threaded_call, "starved.json");
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++)
        is_good &= survives(write_one, outputs[i]) && survives(read_first, outputs[i]);
    for (int i = 1; i < argc; i++)
        is_good &= survives(read_first, argv[i]);
    return is_good ? EXIT_SUCCESS : EXIT_FAILURE;
}
