/* wick list: the three forms of its output, and what they share. */
#ifndef TOOLS_LIST_LIST_H
#define TOOLS_LIST_LIST_H

#include "subject.h"

void print_json_list(const subject *opened);

/* The page docs/ops.md. It holds nothing that depends on the machine. */
void print_markdown_list(const subject *opened);

void print_number(wick_value value);

/* Each target's name, between two of `quote`. */
void print_targets(uint32_t targets, const char *quote, const char *separator);

/* Such as "elu(x, alpha=1)". */
void print_call(const wick_op *op);

/* Such as "2 ULP or 2e-07". */
void print_bound(const wick_op *op, const wick_signature_info *signature);

/* The operand whose dtype tells an op's signatures apart best. */
int telling_operand(const wick_op *op);

/* Prints the names of the dtypes that have a bit, each after a space. */
void print_dtypes(unsigned dtypes);

/* The dtypes of an operand in the signatures whose bound is that of signature `model`; or 0, if an
 * earlier one has it. `minds_lanes` tells those apart that run in other ways. */
unsigned dtypes_with_bound(const wick_op *op, int model, bool minds_lanes);

double bits_of(const wick_format_info *format);
void print_names(const char *const *names, const char *quote, const char *separator);
void print_parts(const wick_checkpoint_info *checkpoint, const char *quote);

#endif
