/* Devices: finding them, and allocating and copying their memory. A call runs on the device that
 * its tensors name. CUDA work is queued on the context's stream, in the device's primary context,
 * and nothing waits for it unless asked to. The driver is loaded when first needed. */
#ifndef WICK_DEVICE_H
#define WICK_DEVICE_H

#include <wick/context.h>
#include <wick/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With no driver or no GPU, the count is 0 and the status says why. */
WICK_API wick_status wick_device_count(wick_device_type type, int *count);

typedef struct wick_device_info {
    size_t size;
    const char *name;
    int architecture; /* a GPU's compute capability, such as 90 for 9.0 */
} wick_device_info;

WICK_API wick_status wick_device_describe(wick_device device, wick_device_info *info);

/* CPU memory comes from the context's allocator. Zero bytes give null. */
WICK_API wick_status wick_allocate(wick_context *context, wick_device device, size_t bytes,
                                   void **memory);

/* Null is ignored. The CUDA driver may wait for the device before it frees memory. */
WICK_API wick_status wick_release(wick_context *context, wick_device device, void *memory,
                                  size_t bytes);

/* Copies bytes between any two devices. If either is a GPU the copy is queued, and both buffers
 * must be left alone until wick_synchronize. Between two GPUs it is queued on the destination, so
 * synchronize the source first. */
WICK_API wick_status wick_transfer(wick_context *context, wick_device to_device, void *to,
                                   wick_device from_device, const void *from, size_t bytes);

/* Waits for the context's stream on a device, and reports any failure of the work queued there. */
WICK_API wick_status wick_synchronize(wick_context *context, wick_device device);

/* The same for every stream of the device, as after launching a graph on some other stream. */
WICK_API wick_status wick_synchronize_device(wick_device device);

/* Waits as wick_synchronize does, but leaves any error in the data for that to report. */
WICK_API wick_status wick_wait(wick_context *context, wick_device device);

/* Whether the context's stream is being captured into a CUDA graph. Waiting for it is then refused.
 */
WICK_API bool wick_is_capturing(wick_context *context, wick_device device);

/* Compiles CUDA source with NVRTC, which needs no GPU, and passes the PTX to `receive`. */
WICK_API wick_status wick_cuda_to_ptx(const char *source,
                                      void (*receive)(void *state, const char *ptx), void *state);

#ifdef __cplusplus
}
#endif
#endif
