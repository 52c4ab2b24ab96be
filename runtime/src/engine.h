/* All that engines and drivers see of the runtime. */
#ifndef WICK_SRC_ENGINE_H
#define WICK_SRC_ENGINE_H

#include "cuda/cuda.h"
#include "cuda/fault.h"
#include "epilogue.h"
#include "library.h"
#include "move.h"
#include "plan.h"
#include "stream.h"

#endif
