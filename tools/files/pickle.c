/* The opcodes of pickle's protocols 2 to 5 that build plain values. Any other is refused. */
#include "pickle.h"

#include <string.h>

enum {
    NEWEST_PROTOCOL = 5,
    STOP = '.',
    TO_MARK = -1 /* for a count of values: all since the last mark */
};

#define malformed(...) bad_file("its pickle is damaged: " __VA_ARGS__)

/* The argument is the opcode's, from its table. */
typedef wick_status action(unpickler *reader, int argument);

/* Bytes */

static wick_status take(unpickler *reader, uint64_t bytes, span *taken) {
    if (bytes > reader->rest.bytes)
        return bad_file("it is truncated or damaged: its pickle runs past the end");
    *taken = (span){reader->rest.data, bytes};
    reader->rest = (span){taken->data + bytes, reader->rest.bytes - bytes};
    reader->read += bytes;
    return WICK_OK;
}

static wick_status take_number(unpickler *reader, int bytes, uint64_t *number) {
    span taken;
    WICK_TRY(take(reader, (uint64_t)bytes, &taken));
    *number = 0;
    memcpy(number, taken.data, taken.bytes);
    return WICK_OK;
}

static wick_status take_counted(unpickler *reader, int length_bytes, span *taken) {
    uint64_t length;
    WICK_TRY(take_number(reader, length_bytes, &length));
    return take(reader, length, taken);
}

static wick_status take_line(unpickler *reader, span *line) {
    const uint8_t *end = memchr(reader->rest.data, '\n', reader->rest.bytes);
    WICK_TRY(take(reader, end ? (uint64_t)(end - reader->rest.data) : UINT64_MAX, line));
    return take(reader, 1, &(span){0});
}

/* The stack */

static wick_status push(unpickler *reader, value *x) {
    return append_values(reader, &reader->stack, &x, 1);
}

static wick_status push_new(unpickler *reader, value content) {
    value *made;
    WICK_TRY(new_value(reader, content, &made));
    return push(reader, made);
}

/* What is popped stays where it is until the next push. */
static wick_status pop(unpickler *reader, int count, value_list *popped) {
    value_list *stack = &reader->stack;
    size_t found = 0;
    while (found < stack->count && found < (size_t)count &&
           stack->at[stack->count - found - 1]->kind != VALUE_MARK)
        found++;
    if (count == TO_MARK ? found == stack->count : found < (size_t)count)
        return malformed("an opcode lacks its operands");
    stack->count -= found;
    *popped = (value_list){stack->at + stack->count, found, found};
    stack->count -= count == TO_MARK;
    return WICK_OK;
}

static wick_status peek(unpickler *reader, value **top) {
    value_list popped;
    WICK_TRY(pop(reader, 1, &popped));
    reader->stack.count++;
    *top = popped.at[0];
    return WICK_OK;
}

/* Numbers and strings */

static wick_status check_protocol(unpickler *reader, int bytes) {
    uint64_t protocol;
    WICK_TRY(take_number(reader, bytes, &protocol));
    if (protocol > NEWEST_PROTOCOL)
        return bad_file("its pickle is of protocol %d, and Wick reads 2 to %d", (int)protocol,
                        NEWEST_PROTOCOL);
    return WICK_OK;
}

static wick_status skip(unpickler *reader, int bytes) {
    return take(reader, (uint64_t)bytes, &(span){0});
}

static wick_status push_empty(unpickler *reader, int kind) {
    return push_new(reader, (value){.kind = (value_kind)kind, .items = {0}});
}

static wick_status push_bool(unpickler *reader, int truth) {
    return push_new(reader, (value){.kind = VALUE_BOOL, .integer = truth});
}

/* One of four bytes has a sign. */
static wick_status push_integer(unpickler *reader, int bytes) {
    uint64_t bits;
    WICK_TRY(take_number(reader, bytes, &bits));
    return push_new(reader, (value){.kind = VALUE_INTEGER, .integer = (int32_t)(uint32_t)bits});
}

static wick_status push_long(unpickler *reader, int length_bytes) {
    span digits;
    WICK_TRY(take_counted(reader, length_bytes, &digits));
    if (digits.bytes > sizeof(int64_t))
        return push_empty(reader, VALUE_NONE);
    int64_t integer = digits.bytes > 0 && digits.data[digits.bytes - 1] >= 0x80 ? -1 : 0;
    memcpy(&integer, digits.data, digits.bytes);
    return push_new(reader, (value){.kind = VALUE_INTEGER, .integer = integer});
}

static wick_status push_real(unpickler *reader, int bytes) {
    uint64_t bits;
    value real = {.kind = VALUE_REAL};
    WICK_TRY(take_number(reader, bytes, &bits));
    memcpy(&real.real, &(uint64_t){__builtin_bswap64(bits)}, sizeof bits);
    return push_new(reader, real);
}

static wick_status push_string(unpickler *reader, int length_bytes) {
    value string = {.kind = VALUE_STRING};
    WICK_TRY(take_counted(reader, length_bytes, &string.text));
    return push_new(reader, string);
}

/* Containers */

static wick_status push_tuple(unpickler *reader, int count) {
    value_list popped;
    value tuple = {.kind = VALUE_TUPLE, .items = {0}};
    WICK_TRY(pop(reader, count, &popped));
    WICK_TRY(append_values(reader, &tuple.items, popped.at, popped.count));
    return push_new(reader, tuple);
}

static wick_status add_items(unpickler *reader, int count, value_kind kind) {
    value_list popped;
    value *container;
    WICK_TRY(pop(reader, count, &popped));
    WICK_TRY(peek(reader, &container));
    if (container->kind != kind || (kind == VALUE_DICT && popped.count % 2 != 0))
        return malformed("items are added to something that cannot take them");
    return append_values(reader, &container->items, popped.at, popped.count);
}

static wick_status add_to_list(unpickler *reader, int count) {
    return add_items(reader, count, VALUE_LIST);
}

static wick_status add_to_dict(unpickler *reader, int count) {
    return add_items(reader, count, VALUE_DICT);
}

/* A state dict's attributes, which say only what version each module had. */
static wick_status drop_state(unpickler *reader, int count) {
    value *object;
    WICK_TRY(pop(reader, count, &(value_list){0}));
    WICK_TRY(peek(reader, &object));
    return object->kind == VALUE_DICT
               ? WICK_OK
               : bad_file("its pickle has the opcode BUILD for something that is not a dict");
}

/* Shared values */

/* With no bytes, the index is the next one. */
static wick_status remember(unpickler *reader, int index_bytes) {
    uint64_t index = reader->memo.count;
    if (index_bytes > 0)
        WICK_TRY(take_number(reader, index_bytes, &index));
    while (reader->memo.count <= index)
        WICK_TRY(append_values(reader, &reader->memo, &(value *){NULL}, 1));
    return peek(reader, &reader->memo.at[index]);
}

static wick_status recall(unpickler *reader, int index_bytes) {
    uint64_t index;
    WICK_TRY(take_number(reader, index_bytes, &index));
    return index < reader->memo.count && reader->memo.at[index]
               ? push(reader, reader->memo.at[index])
               : malformed("it refers to the value %" PRIu64 ", which it has not kept", index);
}

/* Names */

static wick_status push_named(unpickler *reader, span module, span name) {
    value found;
    WICK_TRY(find_global(module, name, &found));
    return push_new(reader, found);
}

static wick_status push_global(unpickler *reader, int unused) {
    (void)unused;
    span module, name;
    WICK_TRY(take_line(reader, &module));
    WICK_TRY(take_line(reader, &name));
    return push_named(reader, module, name);
}

static wick_status push_stacked_global(unpickler *reader, int count) {
    value_list popped;
    WICK_TRY(pop(reader, count, &popped));
    if (popped.at[0]->kind != VALUE_STRING || popped.at[1]->kind != VALUE_STRING)
        return malformed("a name is not a string");
    return push_named(reader, popped.at[0]->text, popped.at[1]->text);
}

static wick_status push_result(unpickler *reader, int count) {
    value_list popped;
    value *result;
    WICK_TRY(pop(reader, count, &popped));
    WICK_TRY(apply(reader, popped.at[0], popped.at[1], &result));
    return push(reader, result);
}

static wick_status push_storage(unpickler *reader, int count) {
    value_list popped;
    value *storage;
    WICK_TRY(pop(reader, count, &popped));
    WICK_TRY(note_storage(reader, popped.at[0], &storage));
    return push(reader, storage);
}

/* Those with no action are here for their names. */
static const struct opcode {
    const char *name;
    action *act;
    int argument;
} opcodes[256] = {
    [0x80] = {"PROTO", check_protocol, 1},
    [0x95] = {"FRAME", skip, 8},
    ['('] = {"MARK", push_empty, VALUE_MARK},
    ['N'] = {"NONE", push_empty, VALUE_NONE},
    [0x88] = {"NEWTRUE", push_bool, true},
    [0x89] = {"NEWFALSE", push_bool, false},
    ['K'] = {"BININT1", push_integer, 1},
    ['M'] = {"BININT2", push_integer, 2},
    ['J'] = {"BININT", push_integer, 4},
    [0x8a] = {"LONG1", push_long, 1},
    [0x8b] = {"LONG4", push_long, 4},
    ['G'] = {"BINFLOAT", push_real, 8},
    [0x8c] = {"SHORT_BINUNICODE", push_string, 1},
    ['X'] = {"BINUNICODE", push_string, 4},
    ['U'] = {"SHORT_BINSTRING", push_string, 1},
    ['T'] = {"BINSTRING", push_string, 4},
    ['C'] = {"SHORT_BINBYTES", push_string, 1},
    ['B'] = {"BINBYTES", push_string, 4},
    [')'] = {"EMPTY_TUPLE", push_tuple, 0},
    [0x85] = {"TUPLE1", push_tuple, 1},
    [0x86] = {"TUPLE2", push_tuple, 2},
    [0x87] = {"TUPLE3", push_tuple, 3},
    ['t'] = {"TUPLE", push_tuple, TO_MARK},
    [0x91] = {"FROZENSET", push_tuple, TO_MARK},
    [']'] = {"EMPTY_LIST", push_empty, VALUE_LIST},
    [0x8f] = {"EMPTY_SET", push_empty, VALUE_LIST},
    ['a'] = {"APPEND", add_to_list, 1},
    ['e'] = {"APPENDS", add_to_list, TO_MARK},
    [0x90] = {"ADDITEMS", add_to_list, TO_MARK},
    ['}'] = {"EMPTY_DICT", push_empty, VALUE_DICT},
    ['s'] = {"SETITEM", add_to_dict, 2},
    ['u'] = {"SETITEMS", add_to_dict, TO_MARK},
    ['b'] = {"BUILD", drop_state, 1},
    [0x94] = {"MEMOIZE", remember, 0},
    ['q'] = {"BINPUT", remember, 1},
    ['r'] = {"LONG_BINPUT", remember, 4},
    ['h'] = {"BINGET", recall, 1},
    ['j'] = {"LONG_BINGET", recall, 4},
    ['c'] = {"GLOBAL", push_global, 0},
    [0x93] = {"STACK_GLOBAL", push_stacked_global, 2},
    ['R'] = {"REDUCE", push_result, 2},
    ['Q'] = {"BINPERSID", push_storage, 1},
    /* clang-format off */
    ['0'] = {.name = "POP"}, ['1'] = {.name = "POP_MARK"}, ['2'] = {.name = "DUP"},
    ['F'] = {.name = "FLOAT"}, ['I'] = {.name = "INT"}, ['L'] = {.name = "LONG"},
    ['P'] = {.name = "PERSID"}, ['S'] = {.name = "STRING"}, ['V'] = {.name = "UNICODE"},
    ['d'] = {.name = "DICT"}, ['g'] = {.name = "GET"}, ['i'] = {.name = "INST"},
    ['l'] = {.name = "LIST"}, ['o'] = {.name = "OBJ"}, ['p'] = {.name = "PUT"},
    [0x81] = {.name = "NEWOBJ"}, [0x82] = {.name = "EXT1"}, [0x83] = {.name = "EXT2"},
    [0x84] = {.name = "EXT4"}, [0x8d] = {.name = "BINUNICODE8"}, [0x8e] = {.name = "BINBYTES8"},
    [0x92] = {.name = "NEWOBJ_EX"}, [0x96] = {.name = "BYTEARRAY8"},
    [0x97] = {.name = "NEXT_BUFFER"}, [0x98] = {.name = "READONLY_BUFFER"},
    /* clang-format on */
};

wick_status unpickle(unpickler *reader, value **result) {
    WICK_TRY(push_empty(reader, VALUE_NONE)); /* so that even an empty stack has memory */
    reader->stack.count = reader->memo.count = 0;
    for (;;) {
        uint64_t code;
        WICK_TRY(take_number(reader, 1, &code));
        const struct opcode *opcode = &opcodes[code];
        if (code == STOP)
            return peek(reader, result);
        if (!opcode->name)
            return malformed("0x%02x is no opcode", (unsigned)code);
        if (!opcode->act)
            return wick_fail(WICK_ERROR_UNSUPPORTED,
                             "its pickle has the opcode %s, which Wick refuses: it reads tensors "
                             "and plain containers, in protocols 2 to %d",
                             opcode->name, NEWEST_PROTOCOL);
        WICK_TRY(opcode->act(reader, opcode->argument));
    }
}
