/* Wick: the one header that programs include. */
#ifndef WICK_WICK_H
#define WICK_WICK_H

#include <wick/call.h>
#include <wick/checkpoints.h>
#include <wick/context.h>
#include <wick/device.h>
#include <wick/dlpack.h>
#include <wick/epilogue.h>
#include <wick/ops.h> /* generated: a typed function for each built-in op */
#include <wick/plan.h>
#include <wick/registry.h>
#include <wick/status.h>
#include <wick/tensor.h>
#include <wick/trace.h>
#include <wick/weights.h>

#endif
