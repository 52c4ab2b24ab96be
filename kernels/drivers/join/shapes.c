/* A weight's shape, bits and groups, from its parts' shapes and its settings. */
#include "join.h"

#define disagree(...) refuse(WICK_ERROR_SHAPE, __VA_ARGS__)
#define SHAPE_OF(x) wick_format_shape((x)->rank, (x)->shape).text

enum {
    MOST_INPUTS = 1 << 24
};

static bool is_set(const joining *join, wick_setting_role role) {
    return join->settings[role].value.kind != WICK_VALUE_DEFAULT;
}

/* 0 if it is not given. */
static int64_t size_set(const joining *join, wick_setting_role role) {
    return is_set(join, role) ? join->settings[role].value.as.i : 0;
}

static wick_status ask_for(const joining *join, wick_setting_role role) {
    const char *name = join->settings[role].name;
    return name ? refuse(WICK_ERROR_ARGUMENT, "%s; give %s", wick_error_message(), name)
                : WICK_ERROR_ARGUMENT;
}

static wick_status refuse_part(const joining *join, const part *p) {
    return disagree("%s is %s, which does not suit a weight of %s in %d bits", p->name,
                    SHAPE_OF(p->tensor), SHAPE_OF(&join->weight), join->bits);
}

static void set_matrix(part *p, int64_t first, int64_t last) {
    const bool is_transposed = p->layout->is_transposed;
    p->rows = is_transposed ? last : first;
    p->columns = is_transposed ? first : last;
    p->pitch = is_transposed ? p->size : last * p->size;
    p->step = is_transposed ? last * p->size : p->size;
    p->matrix_bytes = first * last * p->size;
}

static int64_t words_for(const joining *join, const part *p, int64_t items) {
    return wick_pieces(items * join->bits, 8 * p->size);
}

/* The weight's shape, if a setting or a part states it; otherwise the rank stays 0. */
static wick_status read_stated_shape(joining *join) {
    const wick_value set = join->settings[WICK_SETTING_SHAPE].value;
    const part *p = &join->parts[WICK_PART_SHAPE];
    const wick_tensor sizes =
        p->tensor ? *p->tensor : wick_vector(set.as.pointer, WICK_I64, set.kind ? set.count : 0);
    bool is_valid = sizes.rank == 1 && sizes.shape[0] != 1 && sizes.shape[0] <= WICK_MAX_RANK;
    for (int axis = 0; is_valid && axis < sizes.shape[0]; axis++) {
        join->weight.shape[join->weight.rank++] = integer_at(&sizes, axis);
        is_valid = integer_at(&sizes, axis) >= 1 && integer_at(&sizes, axis) <= INT32_MAX;
    }
    return is_valid ? WICK_OK : disagree("%s must hold two or more positive sizes", p->name);
}

static wick_status note_shape(joining *join) {
    const wick_tensor *weight = &join->weight;
    const int64_t count = wick_element_count(weight);
    join->outputs = weight->shape[weight->rank - 2];
    join->inputs = weight->shape[weight->rank - 1];
    if (count < 1 || count > INT64_MAX >> 16 || join->inputs > MOST_INPUTS)
        return disagree("a weight of %s is too large or empty", SHAPE_OF(weight));
    join->matrices = count / join->outputs / join->inputs;
    return WICK_OK;
}

static wick_status measure_flat_codes(joining *join, part *codes) {
    if (join->weight.rank == 0) {
        wick_set_message("%s does not show the weight's shape", codes->name);
        return ask_for(join, WICK_SETTING_SHAPE);
    }
    WICK_TRY(note_shape(join));
    const int64_t count = join->matrices * join->outputs * join->inputs;
    if (wick_element_count(codes->tensor) != words_for(join, codes, count))
        return refuse_part(join, codes);
    if (join->inputs * join->bits % 8 != 0 || join->inputs % codes->layout->period != 0)
        return refuse(WICK_ERROR_UNSUPPORTED, "rows of %" PRId64 " codes are not whole bytes",
                      join->inputs);
    codes->size = 1;
    set_matrix(codes, join->outputs, join->inputs * join->bits / 8);
    return WICK_OK;
}

/* The shape that the codes have room for, unless something else gives a size. */
static void infer_shape(joining *join, const part *codes, int rank) {
    const wick_tensor *groups = join->parts[WICK_PART_GROUPS].tensor;
    int64_t *shape = join->weight.shape;
    memcpy(shape, codes->tensor->shape, sizeof join->weight.shape);
    shape[rank - 2] = codes->rows;
    shape[rank - 1] = codes->columns;
    int64_t *packed = &shape[rank - 1 - codes->layout->packs_outputs];
    *packed = *packed * 8 * codes->size / join->bits;
    if (groups)
        shape[rank - 1] = wick_element_count(groups);
    if (is_set(join, WICK_SETTING_OUTPUTS))
        shape[rank - 2] = size_set(join, WICK_SETTING_OUTPUTS);
    if (is_set(join, WICK_SETTING_INPUTS))
        shape[rank - 1] = size_set(join, WICK_SETTING_INPUTS);
    join->weight.rank = rank;
}

static bool has_leading_axes(const joining *join, const wick_tensor *x) {
    const int count = join->weight.rank - 2;
    return x->rank >= count && memcmp(x->shape, join->weight.shape, 8 * (size_t)count) == 0;
}

/* Whether a part's elements are just enough for so many items. */
static bool holds(const joining *join, const part *p, int64_t rows, int64_t columns) {
    if (is_float_dtype(p->tensor->dtype))
        return p->rows == rows && p->columns == columns;
    return p->layout->packs_outputs ? p->rows == words_for(join, p, rows) && p->columns == columns
                                    : p->rows == rows && p->columns == words_for(join, p, columns);
}

static wick_status measure_codes(joining *join, part *codes) {
    const wick_tensor *x = codes->tensor;
    const bool is_blocked = codes->layout->is_blocked;
    const int rank = x->rank - is_blocked;
    if (rank < 2)
        return disagree("%s is %s, but needs %d axes or more", codes->name, SHAPE_OF(x),
                        2 + is_blocked);
    const int64_t block = is_blocked ? x->shape[rank] : 1;
    set_matrix(codes, x->shape[rank - 2], x->shape[rank - 1] * block);
    if (join->weight.rank == 0)
        infer_shape(join, codes, rank);
    WICK_TRY(note_shape(join));
    int64_t columns = join->inputs;
    if (is_blocked) {
        if (block * 8 * codes->size % join->bits != 0)
            return refuse_part(join, codes);
        join->group_inputs = block * 8 * codes->size / join->bits;
        columns = wick_pieces(columns, join->group_inputs) * join->group_inputs;
    }
    return rank == join->weight.rank && has_leading_axes(join, x) &&
                   holds(join, codes, join->outputs, columns)
               ? WICK_OK
               : refuse_part(join, codes);
}

/* Scales and zeros may have their last two axes run together, or be one number for each matrix. */
static bool view_as_matrices(const joining *join, part *p) {
    const wick_tensor *x = p->tensor;
    const int own = x->rank - (join->weight.rank - 2);
    if (wick_element_count(x) == 1) {
        set_matrix(p, 1, 1);
        p->matrix_bytes = 0;
        return true;
    }
    if (own > 2 || !has_leading_axes(join, x))
        return false;
    const int64_t count = wick_element_count(x) / join->matrices;
    const int64_t first = own == 2 ? x->shape[x->rank - 2] : count == 1 ? 1 : join->outputs;
    set_matrix(p, first, count / first);
    return count % first == 0 && (own == 2 || count == 1 || !p->layout->is_transposed);
}

/* The size of each of `count` groups that cover a length. Unless it is given, it is a power of two,
 * or else it divides the length. */
static wick_status find_group(const joining *join, int64_t length, int64_t count, int64_t *size) {
    const part *scales = &join->parts[WICK_PART_SCALES];
    if (*size == 0 && count <= length) {
        const int64_t power = wick_covering(wick_pieces(length, count), INT64_C(1) << 62);
        *size = length % count == 0 ? length / count : power;
        if (count > 1 && count < length && power != *size && wick_pieces(length, power) == count) {
            wick_set_message("%s is %s, so its groups may be of %" PRId64 " or of %" PRId64,
                             scales->name, SHAPE_OF(scales->tensor), *size, power);
            return ask_for(join, WICK_SETTING_GROUP);
        }
    }
    if (*size > 0 && wick_pieces(length, *size) == count)
        return WICK_OK;
    refuse_part(join, scales);
    return is_set(join, WICK_SETTING_GROUP) ? disagree("%s, with that %s", wick_error_message(),
                                                       join->settings[WICK_SETTING_GROUP].name)
                                            : WICK_ERROR_SHAPE;
}

/* The inputs or the outputs of a group, as the setting has them; or 0. */
static int64_t group_set(const joining *join, bool of_outputs) {
    const wick_value value = join->settings[WICK_SETTING_GROUP].value;
    if (value.kind == WICK_VALUE_LIST)
        return ((const int64_t *)value.as.pointer)[!of_outputs];
    return of_outputs || !value.kind ? 0 : value.as.i < 0 ? join->inputs : value.as.i;
}

static int64_t common_factor(int64_t a, int64_t b) {
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* A group may span rows, so each row is cut wherever any has a boundary. */
static wick_status measure_flat_scales(joining *join, const part *scales) {
    join->flat_group = group_set(join, false);
    WICK_TRY(find_group(join, join->matrices * join->outputs * join->inputs,
                        wick_element_count(scales->tensor), &join->flat_group));
    join->group_inputs = common_factor(join->inputs, join->flat_group);
    join->group_outputs = 1;
    join->groups = join->inputs / join->group_inputs;
    return WICK_OK;
}

static wick_status measure_scales(joining *join, part *scales) {
    const part *groups = &join->parts[WICK_PART_GROUPS];
    const int64_t set = group_set(join, false);
    if (!view_as_matrices(join, scales) ||
        (scales->rows != join->outputs && !scales->layout->is_tiled))
        return refuse_part(join, scales);
    if (join->group_inputs && set && set != join->group_inputs)
        return disagree("%s has groups of %" PRId64 " codes of %d bits, but %s is %" PRId64,
                        join->parts[WICK_PART_CODES].name, join->group_inputs, join->bits,
                        join->settings[WICK_SETTING_GROUP].name, set);
    join->groups = scales->columns;
    join->group_inputs = set ? set : join->group_inputs;
    join->group_outputs = group_set(join, true);
    WICK_TRY(find_group(join, join->outputs, scales->rows, &join->group_outputs));
    if (!groups->tensor)
        return find_group(join, join->inputs, join->groups, &join->group_inputs);
    if (groups->tensor->rank != 1 || groups->tensor->shape[0] != join->inputs)
        return refuse_part(join, groups);
    return join->groups <= join->inputs ? WICK_OK : refuse_part(join, scales);
}

static wick_status check_scale_codes(const joining *join) {
    const part *scales = &join->parts[WICK_PART_SCALES];
    const part *table = &join->parts[WICK_PART_SCALE_TABLE];
    const part *outer = &join->parts[WICK_PART_SCALE_SCALES];
    const bool is_declared = join->settings[WICK_SETTING_SCALE_GROUP].name != NULL;
    const bool is_coded = is_declared && scales->tensor->dtype == WICK_U8;
    if (is_coded != (table->tensor != NULL) || is_coded != (outer->tensor != NULL))
        return refuse(WICK_ERROR_DTYPE, "%s is %s, so it %s a table and scales of its own",
                      scales->name, wick_dtype_name(scales->tensor->dtype),
                      is_coded ? "needs" : "cannot have");
    if (!is_coded)
        return WICK_OK;
    for (int role = WICK_SETTING_SCALE_GROUP; role <= WICK_SETTING_SCALE_OFFSET; role++) {
        if (join->settings[role].name && !is_set(join, (wick_setting_role)role)) {
            wick_set_message("%s is in codes", scales->name);
            return ask_for(join, (wick_setting_role)role);
        }
    }
    const int64_t count =
        wick_pieces(wick_element_count(scales->tensor), size_set(join, WICK_SETTING_SCALE_GROUP));
    const part *wrong = wick_element_count(table->tensor) != 256     ? table
                        : wick_element_count(outer->tensor) != count ? outer
                                                                     : NULL;
    return wrong ? disagree("%s is %s, but must have %" PRId64 " elements", wrong->name,
                            SHAPE_OF(wrong->tensor), wrong == table ? 256 : count)
                 : WICK_OK;
}

static wick_status measure_with_bits(joining *join) {
    part *codes = &join->parts[WICK_PART_CODES], *scales = &join->parts[WICK_PART_SCALES];
    part *zeros = &join->parts[WICK_PART_ZEROS];
    WICK_TRY(codes->layout->is_flat ? measure_flat_codes(join, codes) : measure_codes(join, codes));
    if (zeros->tensor && !view_as_matrices(join, zeros))
        return refuse_part(join, zeros);
    const wick_status status =
        codes->layout->is_flat ? measure_flat_scales(join, scales) : measure_scales(join, scales);
    if (status != WICK_ERROR_SHAPE && zeros->tensor &&
        !holds(join, zeros, scales->rows, scales->columns))
        return disagree("%s, with %s of %s", (refuse_part(join, zeros), wick_error_message()),
                        scales->name, SHAPE_OF(scales->tensor));
    return status;
}

static wick_status refuse_bits(const joining *join) {
    char known[32] = "";
    wick_text text = {known, sizeof known, 0};
    for (const uint8_t *bits = join->checkpoint->bits; *bits; bits++)
        wick_append(&text, "%s%d", text.length ? ", " : "", *bits);
    return refuse(WICK_ERROR_UNSUPPORTED, "%s is %" PRId64 ", but must be one of %s",
                  join->settings[WICK_SETTING_BITS].name, size_set(join, WICK_SETTING_BITS), known);
}

/* A width fits unless the shapes disagree. If none does, the usual one's message is given. */
wick_status wick_join_measure(joining *join) {
    const int64_t set = size_set(join, WICK_SETTING_BITS);
    int first = 0, fitting = 0;
    WICK_TRY(read_stated_shape(join));
    WICK_TRY(check_scale_codes(join));
    for (const uint8_t *bits = join->checkpoint->bits; *bits; bits++) {
        joining trial = *join;
        trial.bits = *bits;
        if (set && set != *bits)
            continue;
        first = first ? first : *bits;
        if (measure_with_bits(&trial) == WICK_ERROR_SHAPE)
            continue;
        if (fitting) {
            wick_set_message("the codes may have %d bits or %d", fitting, *bits);
            return ask_for(join, WICK_SETTING_BITS);
        }
        fitting = *bits;
    }
    join->bits = fitting ? fitting : first;
    return first ? measure_with_bits(join) : refuse_bits(join);
}
