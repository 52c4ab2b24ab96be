/* Conversion to and from DLPack's DLTensor. No element is copied, and nothing is allocated. */
#ifndef WICK_DLPACK_H
#define WICK_DLPACK_H

#include <wick/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* DLTensor has one layout from DLPack 0.6 to 1.x, so Wick needs no dlpack.h. Include yours before
 * Wick's headers, and the compiler will catch a managed tensor passed in place of its dl_tensor. */
#ifdef DLPACK_DLPACK_H_
typedef DLTensor wick_dl_tensor;
#else
typedef void wick_dl_tensor;
#endif

/* Views a DLTensor's memory. Null strides mean row-major, byte_offset is added to the pointer, and
 * several lanes become a last axis. Pinned memory is the CPU's, and managed memory is CUDA's.
 * Ownership, read-only flags and streams stay the caller's business. */
WICK_API wick_status wick_from_dlpack(const wick_dl_tensor *from, wick_tensor *view);

/* Describes x as a DLTensor. Its shape and strides point into *x, which must outlive it. */
WICK_API wick_status wick_to_dlpack(const wick_tensor *x, wick_dl_tensor *to);

#ifdef __cplusplus
}
#endif
#endif
