/* The only names that a pickle may use, and the values that stand in for their results. */
#include <stdio.h>
#include <string.h>

#include "pickle.h"

/* The arguments are as the function's pattern has them. */
typedef wick_status maker(unpickler *reader, value_list arguments, value **result);

typedef struct torch_function {
    const char *module, *name;
    maker *make;
    const char *pattern;
} torch_function;

static const torch_type types[] = {{"bool", "BoolStorage", WICK_BOOL, 1},
                                   {"uint8", "ByteStorage", WICK_U8, 1},
                                   {"uint8", "UntypedStorage", WICK_U8, 1},
                                   {"int8", "CharStorage", WICK_I8, 1},
                                   {"uint16", NULL, WICK_U16, 2},
                                   {"int16", "ShortStorage", WICK_I16, 2},
                                   {"uint32", NULL, WICK_U32, 4},
                                   {"int32", "IntStorage", WICK_I32, 4},
                                   {"uint64", NULL, WICK_U64, 8},
                                   {"int64", "LongStorage", WICK_I64, 8},
                                   {"float16", "HalfStorage", WICK_F16, 2},
                                   {"bfloat16", "BFloat16Storage", WICK_BF16, 2},
                                   {"float32", "FloatStorage", WICK_F32, 4},
                                   {"float64", "DoubleStorage", WICK_F64, 8},
                                   {"float8_e4m3fn", NULL, WICK_F8E4M3, 1},
                                   {"float8_e5m2", NULL, WICK_F8E5M2, 1},
                                   {"float8_e8m0fnu", NULL, WICK_NO_DTYPE, 1},
                                   {"float4_e2m1fn_x2", NULL, WICK_NO_DTYPE, 1},
                                   {"float8_e4m3fnuz", NULL, WICK_NO_DTYPE, 1},
                                   {"float8_e5m2fnuz", NULL, WICK_NO_DTYPE, 1},
                                   {"complex32", NULL, WICK_NO_DTYPE, 4},
                                   {"complex64", "ComplexFloatStorage", WICK_NO_DTYPE, 8},
                                   {"complex128", "ComplexDoubleStorage", WICK_NO_DTYPE, 16}};

/* A pattern has a letter for each value's kind, or `*` for any. Those after `|` may be left out. */
static bool matches(value_list given, const char *pattern) {
    static const char letters[] = {
        [VALUE_NONE] = 'n',   [VALUE_BOOL] = 'b',    [VALUE_INTEGER] = 'i',
        [VALUE_REAL] = 'r',   [VALUE_STRING] = 's',  [VALUE_TUPLE] = 'l',
        [VALUE_LIST] = 'l',   [VALUE_DICT] = 'd',    [VALUE_FUNCTION] = 'F',
        [VALUE_DTYPE] = 'D',  [VALUE_STORAGE] = 'S', [VALUE_STORAGE_CLASS] = 'C',
        [VALUE_TENSOR] = 'T', [VALUE_MARK] = 'm'};
    bool may_end = false;
    for (size_t i = 0;; i++, pattern++) {
        may_end |= *pattern == '|';
        pattern += *pattern == '|';
        if (i == given.count)
            return may_end || !*pattern;
        if (*pattern != '*' && *pattern != letters[given.at[i]->kind])
            return false;
    }
}

/* From nothing, another dict, or pairs as Python 2 wrote them. */
static wick_status make_dict(unpickler *reader, value_list arguments, value **result) {
    WICK_TRY(new_value(reader, (value){.kind = VALUE_DICT, .items = {0}}, result));
    const value *source = arguments.count > 0 ? arguments.at[0] : *result;
    if (source->kind == VALUE_DICT)
        return append_values(reader, &(*result)->items, source->items.at, source->items.count);
    bool are_pairs = is_sequence(source);
    for (size_t i = 0; are_pairs && i < source->items.count; i++) {
        const value *pair = source->items.at[i];
        if ((are_pairs = is_sequence(pair) && pair->items.count == 2))
            WICK_TRY(append_values(reader, &(*result)->items, pair->items.at, 2));
    }
    return are_pairs ? WICK_OK : bad_file("its pickle is damaged: a dict is not made of pairs");
}

/* A parameter is read as its tensor, and a size or a set as its items. */
static wick_status give_first(unpickler *reader, value_list arguments, value **result) {
    (void)reader;
    *result = arguments.at[0];
    return WICK_OK;
}

/* Protocol 2 has bytes as the characters of those numbers, which take up to two bytes of UTF-8. */
static wick_status make_bytes(unpickler *reader, value_list arguments, value **result) {
    const span text = arguments.count > 0 ? arguments.at[0]->text : (span){0};
    void *memory;
    WICK_TRY(reserve(reader, text.bytes, &memory));
    uint8_t *bytes = memory;
    size_t count = 0;
    for (const uint8_t *at = text.data; count < text.bytes && at < text.data + text.bytes; at++) {
        const bool is_pair = *at >= 0x80 && at + 1 < text.data + text.bytes;
        bytes[count++] = is_pair ? (uint8_t)(at[0] << 6 | (at[1] & 0x3f)) : *at;
        at += is_pair;
    }
    return new_value(reader, (value){.kind = VALUE_STRING, .text = {bytes, count}}, result);
}

static wick_status make_device(unpickler *reader, value_list arguments, value **result) {
    enum {
        ROOM = 192
    };
    if (arguments.count == 1)
        return give_first(reader, arguments, result);
    void *text;
    WICK_TRY(reserve(reader, ROOM, &text));
    snprintf(text, ROOM, "%.*s:%" PRId64, SHOWN(arguments.at[0]->text), arguments.at[1]->integer);
    return new_value(reader, (value){.kind = VALUE_STRING, .text = {text, strlen(text)}}, result);
}

/* The storage, offset, shape and strides; then perhaps two for autograd, a dtype, and flags. */
static wick_status make_tensor(unpickler *reader, value_list arguments, value **result) {
    value *const *given = arguments.at;
    const value *last = given[arguments.count - 1];
    const bool has_dtype = arguments.count > 6 && given[6]->kind == VALUE_DTYPE;
    const torch_tensor tensor = {
        .storage = given[0],
        .offset = given[1]->integer,
        .shape = given[2],
        .strides = given[3],
        .type = (has_dtype ? given[6] : given[0]->items.at[STORAGE_CLASS])->type,
        .has_flags = arguments.count > 6 && last->kind == VALUE_DICT && last->items.count > 0};
    void *memory;
    WICK_TRY(reserve(reader, sizeof tensor, &memory));
    memcpy(memory, &tensor, sizeof tensor);
    return new_value(reader, (value){.kind = VALUE_TENSOR, .tensor = memory}, result);
}

/* A function, a class, the function's arguments, and attributes, which are dropped. */
static wick_status make_with_attributes(unpickler *reader, value_list arguments, value **result) {
    if (arguments.at[0]->function->make != make_tensor)
        return bad_file("its pickle is damaged: it has attributes for what is not a tensor");
    return apply(reader, arguments.at[0], arguments.at[2], result);
}

/* Those with no maker may be named but not called. */
static const torch_function functions[] = {
    {"torch._utils", "_rebuild_tensor", make_tensor, "Sill"},
    {"torch._utils", "_rebuild_tensor_v2", make_tensor, "Sill**|d"},
    {"torch._utils", "_rebuild_tensor_v3", make_tensor, "Sill**D|d"},
    {"torch._utils", "_rebuild_parameter", give_first, "T**"},
    {"torch._utils", "_rebuild_parameter_with_state", give_first, "T***"},
    {"torch._tensor", "_rebuild_from_type_v2", make_with_attributes, "FFl*"},
    {"torch", "Tensor", NULL, NULL},
    {"torch", "Size", give_first, "l"},
    {"torch", "device", make_device, "s|i"},
    {"collections", "OrderedDict", make_dict, "|*"},
    {"collections", "Counter", make_dict, "|d"},
    {"__builtin__", "set", give_first, "l"},
    {"__builtin__", "frozenset", give_first, "l"},
    {"builtins", "set", give_first, "l"},
    {"builtins", "frozenset", give_first, "l"},
    {"__builtin__", "bytes", make_bytes, ""},
    {"_codecs", "encode", make_bytes, "ss"}};

wick_status find_global(span module, span name, value *found) {
    for (const torch_function *known = functions; known < functions + COUNT_OF(functions);
         known++) {
        *found = (value){.kind = VALUE_FUNCTION, .function = known};
        if (is_text(module, known->module) && is_text(name, known->name))
            return WICK_OK;
    }
    const bool is_torch = is_text(module, "torch") || is_text(module, "torch.storage") ||
                          is_text(module, "torch.cuda");
    for (const torch_type *type = types; is_torch && type < types + COUNT_OF(types); type++) {
        const bool is_dtype = is_text(name, type->name);
        *found = (value){.kind = is_dtype ? VALUE_DTYPE : VALUE_STORAGE_CLASS, .type = type};
        if (is_dtype || is_text(name, type->storage_class))
            return WICK_OK;
    }
    return wick_fail(WICK_ERROR_UNSUPPORTED,
                     "its pickle names %.*s.%.*s, which Wick refuses: it runs no code, and reads "
                     "only dense tensors and plain containers, such as a model's state_dict()",
                     SHOWN(module), SHOWN(name));
}

wick_status apply(unpickler *reader, const value *function, const value *arguments,
                  value **result) {
    if (function->kind != VALUE_FUNCTION || !function->function->make)
        return bad_file("its pickle calls something that Wick has no function for");
    const torch_function *known = function->function;
    if (arguments->kind != VALUE_TUPLE || !matches(arguments->items, known->pattern))
        return bad_file("its pickle is damaged: %s.%s has the wrong arguments", known->module,
                        known->name);
    return known->make(reader, arguments->items, result);
}

wick_status note_storage(unpickler *reader, const value *id, value **storage) {
    if (id->kind != VALUE_TUPLE || !matches(id->items, "sCs*i|*") ||
        !is_text(id->items.at[0]->text, "storage") ||
        id->items.at[STORAGE_KEY]->text.bytes > MOST_STORAGE_KEY_BYTES)
        return bad_file("its pickle refers to something outside it that is not a storage");
    WICK_TRY(new_value(reader, (value){.kind = VALUE_STORAGE, .items = id->items}, storage));
    return append_values(reader, &reader->storages, storage, 1);
}
