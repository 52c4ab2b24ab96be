/* A format's kernels. */
#include "cuda/quantized/decode.h"
#include "cuda/quantized/decoded.h"
#include "cuda/quantized/rounded.h"
#include "cuda/quantized/rounding.h"
