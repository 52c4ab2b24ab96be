/* Reading a call from words. */
#include "phrase.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIELD_BYTES = 192
};

__attribute__((format(printf, 2, 3))) static bool refuse(phrase *call, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(call->problem, sizeof call->problem, format, values);
    va_end(values);
    return false;
}

static bool accept(phrase *call, wick_status status) {
    call->is_left_out = status == WICK_ERROR_UNSUPPORTED;
    return status == WICK_OK || refuse(call, "%s", wick_error_message());
}

/* Counts the integers, or returns -1 if the text holds anything else or too many. */
static int read_integers(const char *text, char separator, int64_t *integers, int most) {
    int count = 0;
    for (char *end; *text; text = end + (*end != '\0')) {
        errno = 0;
        const long long next = strtoll(text, &end, 10);
        if (count == most || end == text || errno || (*end && *end != separator))
            return -1;
        integers[count++] = next;
    }
    return count;
}

/* Copies the text up to a colon, and moves past that. */
static void take_field(const char **text, char field[FIELD_BYTES]) {
    const size_t length = strcspn(*text, ":");
    snprintf(field, FIELD_BYTES, "%.*s", (int)length, *text);
    *text += length + ((*text)[length] == ':');
}

/* Gives x the strides that it would have if `axis` came last. */
static void make_innermost(wick_tensor *x, int axis) {
    int64_t step = x->shape[axis];
    x->strides[axis] = 1;
    for (int other = x->rank; other-- > 0;) {
        if (other == axis)
            continue;
        x->strides[other] = step;
        step *= x->shape[other];
    }
}

static bool read_range(const char *field, phrase_traits *traits) {
    const char *dots = strstr(field, "..");
    char low[FIELD_BYTES], *low_end, *high_end;
    if (!dots)
        return false;
    snprintf(low, sizeof low, "%.*s", (int)(dots - field), field);
    traits->low = strtod(low, &low_end);
    traits->high = strtod(dots + 2, &high_end);
    return !*low_end && !*high_end && traits->low < traits->high;
}

static bool read_trait(const char *field, wick_tensor *x, phrase_traits *traits) {
    const bool has_axes = x->rank >= 2 && !x->format && wick_element_count(x) >= 0;
    if (strcmp(field, "packed") == 0)
        return traits->is_packed = true;
    if (strcmp(field, "cold") == 0)
        return traits->is_cold = true;
    if (strcmp(field, "rising") == 0)
        return traits->is_even = true;
    if (strcmp(field, "shuffled") == 0)
        return traits->is_even = traits->is_shuffled = true;
    if (has_axes && (strcmp(field, "last") == 0 || strcmp(field, "t") == 0)) {
        traits->is_channels_last = *field == 'l';
        make_innermost(x, traits->is_channels_last ? 1 : x->rank - 2);
        return true;
    }
    return read_range(field, traits) || read_integers(field, ',', x->strides, x->rank) == x->rank;
}

static bool view_format(phrase *call, const char *name, wick_tensor *x) {
    const wick_tensor plain = *x;
    const wick_format *format;
    size_t bytes;
    if ((!call->module || wick_module_find_format(call->module, name, &format) != WICK_OK) &&
        wick_find_format(name, &format) != WICK_OK) {
        call->is_left_out = true; /* a build keeps no list of the formats that it lacks */
        return refuse(call, "there is no dtype '%s', nor such a format in this build", name);
    }
    /* Any aligned address will do, as nothing reads it. */
    _Alignas(WICK_LINE_BYTES) static const char nowhere[1];
    const bool is_viewed =
        accept(call, wick_quantized_bytes(format, plain.rank, plain.shape, &bytes)) &&
        accept(call, wick_quantized_view(nowhere, bytes, format, plain.rank, plain.shape, x));
    x->data = NULL;
    return is_viewed;
}

static bool read_operand(phrase *call, const char *word, wick_tensor *x, phrase_traits *traits) {
    char type[FIELD_BYTES], field[FIELD_BYTES];
    int64_t shape[WICK_MAX_RANK];
    const char *rest = word;
    take_field(&rest, type);
    take_field(&rest, field);
    const int rank = read_integers(field, 'x', shape, WICK_MAX_RANK);
    if (rank < 0)
        return refuse(call, "cannot read the shape of '%s', of up to %d axes", word, WICK_MAX_RANK);
    wick_dtype dtype;
    const bool is_plain = wick_dtype_parse(type, &dtype) == WICK_OK;
    *x = wick_view(NULL, is_plain ? dtype : WICK_F32, rank, shape);
    if (!is_plain && !view_format(call, type, x))
        return false;
    while (*rest) {
        take_field(&rest, field);
        if (!read_trait(field, x, traits))
            return refuse(call,
                          "in '%s', '%s' is not one stride for each axis, nor last, t, packed, "
                          "cold, rising, shuffled or LOW..HIGH",
                          word, field);
    }
    return true;
}

static bool read_number(const char *text, wick_value *value) {
    char *end;
    errno = 0;
    *value =
        strchr(text, '-') ? wick_int(strtoll(text, &end, 10)) : wick_uint(strtoull(text, &end, 10));
    if (*end || errno) {
        errno = 0;
        *value = wick_float(strtod(text, &end));
    }
    return !*end && end != text && !(errno && isinf(value->as.f));
}

static bool read_value(const char *name, const char *text, int64_t *list, wick_value *value) {
    wick_dtype dtype;
    const bool is_flag = strcmp(text, "true") == 0 || strcmp(text, "false") == 0;
    if (wick_dtype_parse(text, &dtype) == WICK_OK)
        *value = wick_dtype_value(dtype);
    else if (is_flag && strcmp(name, "axis") != 0)
        *value = wick_int(*text == 't');
    else if (!read_number(text, value))
        *value = wick_list(read_integers(text, ',', list, PHRASE_LIST), list);
    return *text && value->count >= 0;
}

static bool find_op(phrase *call, const char *name, const wick_op **op) {
    return (call->module && wick_module_find(call->module, name, op) == WICK_OK) ||
           accept(call, wick_find(name, op));
}

/* A plan takes an epilogue's inputs after all of the op's own, even those that are left out. */
static bool begin_epilogue(phrase *call, const char *name, wick_value *value) {
    wick_op_info info = {.size = sizeof info};
    wick_op_describe(call->op, &info);
    call->input_count = info.input_count > call->input_count ? info.input_count : call->input_count;
    call->epilogue = (wick_epilogue){.size = sizeof call->epilogue,
                                     .inputs = call->inputs + call->input_count,
                                     .params = call->params + call->param_count};
    *value = wick_epilogue_value(&call->epilogue);
    return find_op(call, name, &call->epilogue.op);
}

static bool read_param(phrase *call, const char *word) {
    const int index = call->param_count++;
    const char *text = strchr(word, '=') + 1;
    char *name = call->names[index];
    ++*(call->epilogue.op ? &call->epilogue.param_count : &call->args.param_count);
    snprintf(name, sizeof *call->names, "%.*s", (int)(text - 1 - word), word);
    call->params[index].name = name;
    if (strcmp(name, "epilogue") == 0 && !call->epilogue.op)
        return begin_epilogue(call, text, &call->params[index].value);
    return read_value(name, text, call->lists[index], &call->params[index].value) ||
           refuse(call, "'%s' is no number, list, flag or dtype that %s can take", text, name);
}

void begin_phrase(phrase *call, const wick_module *module) {
    *call = (phrase){.module = module};
    call->args = (wick_args){.size = sizeof call->args,
                             .inputs = call->inputs,
                             .outputs = call->outputs,
                             .params = call->params};
}

bool read_phrase_word(phrase *call, const char *word) {
    wick_args *args = &call->args;
    static const char out[] = "--out=";
    if (call->input_count == WICK_MAX_OPERANDS || args->output_count == WICK_MAX_OPERANDS ||
        call->param_count == WICK_MAX_PARAMS)
        return refuse(call, "there are too many arguments");
    if (!call->op)
        return find_op(call, word, &call->op);
    if (strncmp(word, out, strlen(out)) == 0)
        return read_operand(call, word + strlen(out), &call->outputs[args->output_count++],
                            &(phrase_traits){0});
    if (strchr(word, '='))
        return read_param(call, word);
    const int index = call->input_count++;
    ++*(call->epilogue.op ? &call->epilogue.input_count : &args->input_count);
    return strcmp(word, "none") == 0 ||
           read_operand(call, word, &call->inputs[index], &call->traits[index]);
}

bool finish_phrase(phrase *call) {
    wick_op_info info = {.size = sizeof info};
    wick_tensor inferred[WICK_MAX_OPERANDS];
    if (!call->op)
        return refuse(call, "give an op");
    if (!accept(call, wick_op_describe(call->op, &info)) ||
        !accept(call, wick_infer(call->op, &call->args, inferred)))
        return false;
    if (call->args.output_count > 0)
        return true;
    call->args.output_count = (size_t)info.output_count;
    for (int i = 0; i < info.output_count; i++) {
        call->outputs[i] = inferred[i];
        if (call->traits[0].is_channels_last && inferred[i].rank == call->inputs[0].rank)
            make_innermost(&call->outputs[i], 1);
    }
    return true;
}

bool read_phrase(phrase *call, const wick_module *module, phrase_text words) {
    char *rest = NULL;
    begin_phrase(call, module);
    for (char *word = strtok_r(words.text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        if (!read_phrase_word(call, word))
            return false;
    return finish_phrase(call);
}

void extend_phrase(phrase_text *words, const char *format, ...) {
    const size_t length = strlen(words->text);
    va_list values;
    va_start(values, format);
    vsnprintf(words->text + length, sizeof words->text - length, format, values);
    va_end(values);
}

phrase_text spell_example(const wick_op *op, const wick_dtype *dtypes, const char *example) {
    wick_op_info info = {.size = sizeof info};
    phrase_text words = {""};
    wick_op_describe(op, &info);
    extend_phrase(&words, "%s", info.name);
    for (int position = 0; *(example += strspn(example, " ")); position++) {
        const int length = (int)strcspn(example, " "), is_typed = *example == '$';
        extend_phrase(&words, " %s%.*s", is_typed ? wick_dtype_name(dtypes[position]) : "",
                      length - is_typed, example + is_typed);
        example += length;
    }
    for (int i = 0; i < info.param_count; i++) {
        wick_param_info param = {.size = sizeof param};
        wick_op_param(op, i, &param);
        if (param.kind == WICK_PARAM_DTYPE)
            extend_phrase(&words, " %s=%s", param.name, wick_dtype_name(dtypes[info.input_count]));
    }
    return words;
}

int64_t size_below(const phrase *call, int64_t limit) {
    int64_t found = limit > 1;
    for (const wick_tensor *x = call->inputs; x < call->inputs + call->input_count; x++)
        for (const int64_t *size = x->shape; size < x->shape + x->rank; size++)
            found = *size > found && *size < limit ? *size : found;
    return found;
}

/* The epilogue, which is the last parameter, is no part of the geometry. */
wick_status pack_for_phrase(wick_context *context, const phrase *call, const wick_tensor *weight,
                            wick_tensor *packed) {
    const size_t geometry = call->args.param_count - (call->epilogue.op != NULL);
    return wick_pack(context, call->op, weight, call->params, geometry, packed);
}
