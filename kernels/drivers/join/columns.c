/* Choosing the format of a joined weight, and where in its rows each input goes. */
#include <stdlib.h>

#include "join.h"

enum {
    MOST_GROWTH = 4, /* of a row, by padding */
    FREE_PADDING = 256
};

/* A static program has this only if it can look formats up by name anyway. */
extern const wick_module wick_builtin_module __attribute__((weak));

static int64_t group_of(const joining *join, int64_t input) {
    const wick_tensor *groups = join->parts[WICK_PART_GROUPS].tensor;
    return groups ? integer_at(groups, input) : input / join->group_inputs;
}

static wick_status count_inputs(const joining *join, int32_t *counts) {
    for (int64_t input = 0; input < join->inputs; input++) {
        const int64_t group = group_of(join, input);
        if (group < 0 || group >= join->groups)
            return refuse(WICK_ERROR_DATA,
                          "%s[%" PRId64 "] is %" PRId64 ", but %s has %" PRId64 " groups",
                          join->parts[WICK_PART_GROUPS].name, input, group,
                          join->parts[WICK_PART_SCALES].name, join->groups);
        counts[group]++;
    }
    if (join->groups > 1 && counts[0] == join->inputs) /* libraries differ on what that means */
        return refuse(WICK_ERROR_DATA, "%s is all 0, but %s has %" PRId64 " groups",
                      join->parts[WICK_PART_GROUPS].name, join->parts[WICK_PART_SCALES].name,
                      join->groups);
    return WICK_OK;
}

static bool is_exact(const joining *join, const wick_holder *holder) {
    const bool has_plain_scales = !join->parts[WICK_PART_SCALE_TABLE].tensor;
    const wick_dtype scale = join->parts[WICK_PART_SCALES].tensor->dtype;
    if (holder->scale != WICK_F32 && !(holder->scale == scale && has_plain_scales))
        return false;
    if (!holder->has_levels)
        return holder->code_bits == join->bits;
    return holder->code_bits >= join->bits &&
           (holder->has_zeros ||
            (!join->parts[WICK_PART_ZEROS].tensor && holder->zero == 1 << (join->bits - 1)));
}

static const wick_format *format_of(const wick_holder *holder) {
    const wick_format *format = holder->format;
    if (!format)
        wick_module_find_format(&wick_builtin_module, holder->name, &format);
    return format;
}

/* Each group is padded to whole groups of the format, and then the row to whole blocks. */
static int64_t count_stored(const joining *join, const int32_t *counts, int group, int block) {
    int64_t stored = 0;
    for (int64_t i = 0; i < join->groups; i++)
        stored += wick_pieces(counts[i], group) * group;
    return wick_pieces(stored, block) * block;
}

/* The first that is exact and needs no padding; failing that, the smallest. */
static wick_status choose_format(joining *join, const int32_t *counts) {
    for (const wick_holder *const *each = join->checkpoint->holders;
         *each && join->stored != join->inputs; each++) {
        const wick_format *format = is_exact(join, *each) ? format_of(*each) : NULL;
        if (!format)
            continue;
        const int64_t stored = count_stored(join, counts, (*each)->group, format->block);
        if (!join->holder || stored == join->inputs ||
            row_bytes_of(format, stored) < row_bytes_of(join->format, join->stored)) {
            join->holder = *each;
            join->format = format;
            join->stored = stored;
        }
    }
    const part *scales = &join->parts[WICK_PART_SCALES];
    if (!join->holder)
        return refuse(WICK_ERROR_UNSUPPORTED,
                      "none of its formats in this build holds %d-bit codes with %s of %s",
                      join->bits, scales->name, wick_dtype_name(scales->tensor->dtype));
    if (join->stored > MOST_GROWTH * join->inputs + FREE_PADDING)
        return refuse(WICK_ERROR_UNSUPPORTED,
                      "a row of %" PRId64 " falls into %" PRId64
                      " groups, which are too small for those of %s, of %d",
                      join->inputs, join->groups, join->holder->name, join->holder->group);
    return WICK_OK;
}

/* A stable sort by group. It turns each count into where the group's next input goes. */
static void sort_inputs(joining *join, int32_t *counts) {
    const int64_t stored = join->stored, size = join->holder->group;
    int64_t held = 0;
    for (int64_t group = 0; group < join->groups; group++) {
        const int64_t end = held + wick_pieces(counts[group], size);
        for (counts[group] = (int32_t)(held * size); held < end; held++)
            join->sources[held] = (int32_t)group;
    }
    for (; held < stored / size; held++)
        join->sources[held] = (int32_t)join->groups - 1;
    memset(join->columns, -1, (size_t)stored * sizeof *join->columns);
    for (int64_t input = 0; input < join->inputs; input++)
        join->columns[counts[group_of(join, input)]++] = (int32_t)input;
    for (int64_t column = 0; column < stored; column++)
        join->has_map |= join->columns[column] != column;
}

static wick_status arrange(joining *join, int32_t *counts) {
    WICK_TRY(count_inputs(join, counts));
    WICK_TRY(choose_format(join, counts));
    const int64_t stored = join->stored;
    join->columns = calloc((size_t)(stored + stored / join->holder->group), sizeof(int32_t));
    if (!join->columns)
        return refuse(WICK_ERROR_MEMORY, "out of memory");
    join->sources = join->columns + stored;
    sort_inputs(join, counts);
    return WICK_OK;
}

wick_status wick_join_arrange(joining *join) {
    int32_t *counts = calloc((size_t)join->groups, sizeof *counts);
    const wick_status status =
        counts ? arrange(join, counts) : refuse(WICK_ERROR_MEMORY, "out of memory");
    free(counts);
    return status;
}
