/* What every engine and driver builds on: the runtime, and the ways of walking operands. */
#ifndef WICK_ENGINES_ENGINE_H
#define WICK_ENGINES_ENGINE_H

#include "planning.h"
#include "walk/axes.h"   /* merging axes, and finding a position's offset */
#include "walk/layout.h" /* the axes of operands that broadcast together */
#include "walk/share.h"  /* sharing work among threads */
#include "walk/stage.h"  /* copying what a kernel cannot reach where it lies */

#endif
