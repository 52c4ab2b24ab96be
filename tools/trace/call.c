/* Putting a call's fields into words. */
#include "call.h"

enum {
    MOST_THREADS = 4096,
    MOST_WORDS = 8 /* inputs that are spelt out; a long list would stretch its whole table */
};

static bool is_built_in(const json *args) {
    return strcmp(text_or(args, "module", "wick"), "wick") == 0;
}

static void add_op(phrase_text *name, const json *args, const char *op) {
    if (!is_built_in(args))
        extend_phrase(name, "%s.", text_at(args, "module"));
    extend_phrase(name, "%s", op);
}

static bool takes_epilogue(const char *name) {
    const wick_op *op;
    wick_op_info info = {.size = sizeof info};
    if (wick_find(name, &op) != WICK_OK || wick_op_describe(op, &info) != WICK_OK)
        return false;
    wick_param_info param = {.size = sizeof param};
    for (int i = 0; i < info.param_count; i++)
        if (wick_op_param(op, i, &param) == WICK_OK && param.kind == WICK_PARAM_EPILOGUE)
            return true;
    return false;
}

static void add_words(call *c, const json *input) {
    const char *gap = c->types.text[0] ? " " : "", *cross = "";
    extend_phrase(&c->types, "%s%s", gap, text_or(input, "format", text_or(input, "dtype", "?")));
    extend_phrase(&c->shapes, "%s%s", gap, first_of(member(input, "shape")) ? "" : "scalar");
    FOR_MEMBERS(size, member(input, "shape")) {
        extend_phrase(&c->shapes, "%s%.0f", cross, size->number);
        cross = "x";
    }
}

static void add_operand(call *c, const json *x) {
    if (c->operand_count == CALL_OPERANDS)
        return;
    call_operand *added = &c->operands[c->operand_count++];
    *added = (call_operand){amount_at(x, "extent"), 1};
    FOR_MEMBERS(size, member(x, "shape")) {
        added->elements *= size->number;
    }
}

void describe_call(const trace_event *event, call *c) {
    const json *args = event->args, *epilogue = member(args, "epilogue");
    const char *kind = text_or(args, "kind", ""), *target = text_or(args, "target", "");
    *c = (call){.slow = text_at(args, "slow"),
                .error = text_at(member(args, "error"), "message"),
                .is_map = strcmp(kind, "map") == 0,
                .is_pack = strcmp(kind, "pack") == 0,
                .is_on_gpu = strcmp(target, "cuda") == 0,
                .may_take_epilogue = !epilogue && is_built_in(args) && takes_epilogue(event->name),
                .threads = (int)fmin(fmax(1, number_at(args, "threads")), MOST_THREADS),
                .bytes = amount_at(args, "bytes"),
                .operations = amount_at(args, "operations")};
    add_op(&c->name, c->is_pack ? NULL : args, event->name);
    if (epilogue) {
        extend_phrase(&c->name, "+");
        add_op(&c->name, epilogue, text_or(epilogue, "op", "?"));
    }
    extend_phrase(&c->variant, "%s %s", target, text_or(args, "variant", ""));
    FOR_MEMBERS(input, member(args, "inputs")) {
        if (c->operand_count < MOST_WORDS) {
            add_words(c, input);
        } else if (c->operand_count == MOST_WORDS) {
            extend_phrase(&c->types, " ...");
            extend_phrase(&c->shapes, " ...");
        }
        add_operand(c, input);
    }
    c->input_count = c->operand_count;
    FOR_MEMBERS(output, member(args, "outputs")) {
        add_operand(c, output);
    }
    FOR_MEMBERS(size, member(first_of(member(args, "outputs")), "shape")) {
        c->width = size->number;
    }
}
