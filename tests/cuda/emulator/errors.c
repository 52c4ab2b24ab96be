/* Error names and messages, and the old entry points that exist only to be refused. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

#define KNOWN(result, text)                                                                        \
    { result, #result, text }

static const struct error {
    CUresult result;
    const char *name, *text;
} errors[] = {
    KNOWN(CUDA_SUCCESS, "no error"),
    KNOWN(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    KNOWN(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    KNOWN(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    KNOWN(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    KNOWN(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    KNOWN(CUDA_ERROR_INVALID_IMAGE, "device kernel image is invalid"),
    KNOWN(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    KNOWN(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for the device"),
    KNOWN(CUDA_ERROR_INVALID_PTX, "a PTX JIT compilation failed"),
    KNOWN(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX was compiled with an unsupported toolchain"),
    KNOWN(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    KNOWN(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    KNOWN(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    KNOWN(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    KNOWN(CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    KNOWN(CUDA_ERROR_ILLEGAL_STATE, "the operation cannot be performed in the present state"),
    KNOWN(CUDA_ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"),
    KNOWN(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
          "operation not permitted when stream is capturing"),
    KNOWN(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
          "operation failed due to a previous error during capture"),
    KNOWN(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
          "the legacy stream would depend on a capturing stream"),
    KNOWN(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture was begun on another thread"),
    KNOWN(CUDA_ERROR_CAPTURED_EVENT, "operation not permitted on a captured event"),
    KNOWN(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
};

static struct error find_error(CUresult result) {
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].result == result)
            return errors[i];
    return (struct error){result, NULL, NULL};
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    *pStr = find_error(error).name;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    *pStr = find_error(error).text;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult refuse(CUresult result, const char *format, ...) {
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    fprintf(stderr, "emulator: %s: %s\n", find_error(result).name, reason);
    return result;
}

void *must_have(void *memory) {
    if (!memory) {
        fputs("emulator: the host is out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *duplicate(const void *data, size_t bytes) {
    return memcpy(must_have(malloc(bytes)), data, bytes);
}

/* cuda.h turns these names into NAME_v2. The real driver still exports the plain ones, some with
 * 32-bit pointers and sizes, so dlsym finds them and the mistake shows only later. */
#define OLD_ENTRY_POINT(name)                                                                      \
    __attribute__((visibility("default"))) CUresult old_##name(void) __asm__(#name);               \
    CUresult old_##name(void) {                                                                    \
        return refuse(CUDA_ERROR_INVALID_CONTEXT, #name " is the old ABI: use " #name "_v2");      \
    }

OLD_ENTRY_POINT(cuCtxPushCurrent)
OLD_ENTRY_POINT(cuCtxPopCurrent)
OLD_ENTRY_POINT(cuMemAlloc)
OLD_ENTRY_POINT(cuMemFree)
OLD_ENTRY_POINT(cuMemcpyHtoDAsync)
OLD_ENTRY_POINT(cuMemcpyDtoHAsync)
OLD_ENTRY_POINT(cuMemcpyDtoDAsync)
OLD_ENTRY_POINT(cuStreamDestroy)
