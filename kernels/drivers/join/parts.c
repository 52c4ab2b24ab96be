/* Matching a call's tensors and settings to those that its checkpoint declares. */
#include <math.h>

#include "join.h"

static const char *shortened(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name + (*name == '_');
}

static int find_name(const char *const *names, const char *name) {
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0 || strcmp(shortened(names[i]), name) == 0)
            return i;
    return -1;
}

static wick_status refuse_name(const wick_checkpoint_info *info, const char *name) {
    char known[400] = "";
    wick_text text = {known, sizeof known, 0};
    for (int i = 0; i < info->part_count; i++)
        for (const char *const *each = info->parts[i].names; *each; each++)
            wick_append(&text, " %s", shortened(*each));
    wick_append(&text, "%s", *info->settings ? ", and the settings" : "");
    for (const char *const *each = info->settings; *each; each++)
        if (each == info->settings || strcmp(shortened(*each), shortened(each[-1])) != 0)
            wick_append(&text, " %s", shortened(*each));
    return refuse(WICK_ERROR_ARGUMENT, "it has no '%.64s'; it takes the tensors%s", name, known);
}

static wick_status refuse_dtype(const char *name, wick_dtype dtype, uint32_t allowed) {
    char known[128] = "";
    wick_text text = {known, sizeof known, 0};
    for (wick_dtype each = WICK_BOOL; wick_dtype_name(each); each++)
        if (allowed >> each & 1)
            wick_append(&text, "%s%s", text.length ? " or " : "", wick_dtype_name(each));
    return refuse(WICK_ERROR_DTYPE, "%s is %s, but must be %s", name, wick_dtype_name(dtype),
                  known);
}

static bool is_row_major(const wick_tensor *x) {
    const wick_tensor plain = wick_view(NULL, x->dtype, x->rank, x->shape);
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] > 1 && x->strides[axis] != plain.strides[axis])
            return false;
    return true;
}

static wick_status check_tensor(const char *name, const wick_tensor *x, uint32_t dtypes,
                                bool needs_data) {
    const int64_t count = wick_element_count(x);
    if (!wick_dtype_name(x->dtype) || count < 0 || count > INT64_MAX >> 8 || x->format)
        return refuse(WICK_ERROR_ARGUMENT, "%s is not a plain tensor with a valid shape", name);
    if (!(dtypes >> x->dtype & 1))
        return refuse_dtype(name, x->dtype, dtypes);
    if (count == 0)
        return refuse(WICK_ERROR_SHAPE, "%s has no elements", name);
    if (x->device.type != WICK_CPU || !is_row_major(x))
        return refuse(WICK_ERROR_ARGUMENT, "%s must be row-major, and on the CPU", name);
    if (needs_data && (!x->data || (uintptr_t)x->data % wick_dtype_size(x->dtype) != 0))
        return refuse(WICK_ERROR_ARGUMENT, "the data of %s is null or misaligned", name);
    return WICK_OK;
}

static wick_status read_part(joining *join, const char *name, const wick_tensor *x,
                             bool needs_data) {
    const wick_checkpoint_info *info = &join->checkpoint->info;
    int index = 0;
    while (index < info->part_count && find_name(info->parts[index].names, name) < 0)
        index++;
    if (index == info->part_count)
        return refuse_name(info, name);
    const wick_part_layout *layout = &join->checkpoint->layouts[index];
    part *found = &join->parts[layout->role];
    if (found->tensor)
        return refuse(WICK_ERROR_ARGUMENT, "it is given both %s and %s", found->name, name);
    needs_data |= info->parts[index].is_read_first;
    WICK_TRY(check_tensor(name, x, info->parts[index].dtypes, needs_data));
    *found = (part){name, x, layout, .size = (ptrdiff_t)wick_dtype_size(x->dtype)};
    return WICK_OK;
}

static bool is_size(int64_t size) {
    return size >= 1 && size <= INT32_MAX;
}

static bool are_sizes(wick_value value, int least, int most) {
    bool is_valid = value.kind == WICK_VALUE_LIST && value.as.pointer && value.count >= least &&
                    value.count <= most;
    for (int i = 0; is_valid && i < value.count; i++)
        is_valid = is_size(((const int64_t *)value.as.pointer)[i]);
    return is_valid;
}

/* What a setting must be, unless it is. */
static const char *objection(wick_setting_role role, wick_value value) {
    const bool is_integer = value.kind == WICK_VALUE_INT;
    if (role == WICK_SETTING_SCALE_OFFSET)
        return is_integer || (value.kind == WICK_VALUE_FLOAT && isfinite(value.as.f))
                   ? NULL
                   : "a finite number";
    if (role == WICK_SETTING_SHAPE)
        return are_sizes(value, 2, WICK_MAX_RANK) ? NULL : "a list of two or more sizes";
    if (role == WICK_SETTING_GROUP)
        return (is_integer && (is_size(value.as.i) || value.as.i == -1)) || are_sizes(value, 2, 2)
                   ? NULL
                   : "a size, -1 for whole rows, or the two sizes of a tile";
    return is_integer && is_size(value.as.i) ? NULL : "a positive integer";
}

static wick_status read_setting(joining *join, const wick_param *given) {
    const int index = find_name(join->checkpoint->info.settings, given->name);
    if (index < 0)
        return refuse_name(&join->checkpoint->info, given->name);
    if (given->value.kind == WICK_VALUE_DEFAULT)
        return WICK_OK;
    const wick_setting_role role = join->checkpoint->setting_roles[index];
    const char *due = objection(role, given->value);
    if (due)
        return refuse(WICK_ERROR_ARGUMENT, "%s must be %s", given->name, due);
    join->settings[role] = (setting){given->name, given->value};
    return WICK_OK;
}

wick_status wick_join_read(joining *join, const wick_parts *given, bool needs_data) {
    const wick_checkpoint *checkpoint = join->checkpoint;
    const wick_checkpoint_info *info = &checkpoint->info;
    wick_parts parts;
    WICK_TRY(wick_read_sized("parts", &parts, sizeof parts, given));
    for (int i = 0; info->settings[i]; i++)
        if (!join->settings[checkpoint->setting_roles[i]].name)
            join->settings[checkpoint->setting_roles[i]].name = shortened(info->settings[i]);
    for (size_t i = 0; i < parts.tensor_count; i++)
        WICK_TRY(parts.names && parts.names[i] && parts.tensors
                     ? read_part(join, parts.names[i], &parts.tensors[i], needs_data)
                     : refuse(WICK_ERROR_ARGUMENT, "tensor %zu or its name is null", i));
    for (size_t i = 0; i < parts.setting_count; i++)
        WICK_TRY(parts.settings && parts.settings[i].name
                     ? read_setting(join, &parts.settings[i])
                     : refuse(WICK_ERROR_ARGUMENT, "setting %zu or its name is null", i));
    for (int i = 0; i < info->part_count; i++)
        if (!info->parts[i].is_optional && !info->parts[i].holds_settings &&
            !join->parts[checkpoint->layouts[i].role].tensor)
            return refuse(WICK_ERROR_ARGUMENT, "it needs the tensor %s",
                          shortened(info->parts[i].names[0]));
    return WICK_OK;
}
