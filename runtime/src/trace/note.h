/* Taking notes of calls. */
#ifndef WICK_SRC_TRACE_NOTE_H
#define WICK_SRC_TRACE_NOTE_H

#include "../plan.h"
#include "line.h"

enum {
    WICK_NOTED_EXTRAS = 128, /* further inputs are only counted, past these or past their bytes */
    WICK_EXTRAS_BYTES = 12 * 1024,
    WICK_NOTED_OPERANDS = WICK_MAX_OPERANDS + WICK_NOTED_EXTRAS,
    WICK_OPERAND_BYTES = 128 + 2 * WICK_NAME_BYTES + 2 * WICK_MAX_RANK * 21,
    WICK_PARAM_BYTES = 8 + WICK_NAME_BYTES + WICK_MAX_LIST * 21,
    /* The last term is for the names outside the lists, and for the kernels'. */
    WICK_NOTE_BYTES = WICK_FRAME_BYTES + (WICK_MAX_OPERANDS + 1) * WICK_OPERAND_BYTES +
                      WICK_EXTRAS_BYTES + WICK_MAX_PARAMS * (WICK_PARAM_BYTES + 128) +
                      (16 + 2 * WICK_MAX_HELPERS) * (WICK_NAME_BYTES + 4) +
                      sizeof((wick_facts){0}.slow)
};

/* Fills in a note whose two arrays are of the greatest sizes above. */
void wick_take_note(const wick_request *request, const wick_plan *plan, const wick_facts *facts,
                    wick_note *note);

/* The same for wick_pack, where the operands are the weight and its copy. */
void wick_note_packing(const wick_request *request, const wick_plan *plan,
                       const wick_tensor *packed, wick_note *note);

/* The start of a note: the event's name, and the op's kind and module. */
char *wick_put_op(char *at, const wick_op *op, bool packs);

/* The entries of WICK_OPS that a plan needs, as a field. */
char *wick_put_kernels(char *at, const wick_plan *plan);

#endif
