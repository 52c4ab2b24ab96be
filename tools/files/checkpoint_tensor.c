/* Checking a checkpoint's tensor against its storage, and making an entry of it. */
#include "checkpoint.h"
#include "codes.h"

enum {
    MOST_REPEATED = 1 << 28 /* elements of a tensor that has more than it stores */
};

/* Fails unless there are `count`, all integers of 0 or more. */
static bool read_sizes(const value *given, size_t count, int64_t *sizes) {
    if (given->items.count != count || count > MOST_AXES)
        return false;
    for (size_t i = 0; i < count; i++) {
        const value *size = given->items.at[i];
        if (size->kind != VALUE_INTEGER || size->integer < 0)
            return false;
        sizes[i] = size->integer;
    }
    return true;
}

/* Strides that no element depends on keep their row-major values. Fails if they overflow. */
static bool set_strides(entry *tensor, const int64_t *strides, size_t size) {
    wick_tensor *x = &tensor->info.tensor;
    int64_t last = 0, step;
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->shape[axis] == 1)
            continue;
        x->strides[axis] = strides[axis];
        if (__builtin_mul_overflow(x->shape[axis] - 1, strides[axis], &step) ||
            __builtin_add_overflow(last, step, &last))
            return false;
    }
    return !__builtin_mul_overflow((size_t)last + 1, size, &tensor->extent);
}

/* In the legacy format a storage may itself be a view: a key, an offset and a length. */
static bool find_start(const torch_tensor *x, size_t *start) {
    const value_list id = x->storage->items;
    const value *view = id.count > STORAGE_VIEW ? id.at[STORAGE_VIEW] : NULL;
    int64_t base = 0;
    if (view && view->kind != VALUE_NONE) {
        if (!is_sequence(view) || view->items.count != 3 ||
            view->items.at[1]->kind != VALUE_INTEGER)
            return false;
        base = view->items.at[1]->integer;
    }
    return base >= 0 && x->offset >= 0 &&
           !__builtin_mul_overflow((size_t)base + (size_t)x->offset, x->type->size, start);
}

static wick_status place_tensor(checkpoint *source, entry *tensor, const torch_tensor *x,
                                const int64_t *strides) {
    storage found;
    size_t start = 0;
    WICK_TRY(find_storage(source, x->storage->items.at[STORAGE_KEY]->text, &found));
    if (found.problem)
        return refuse_entry(source->file, tensor, "%s", found.problem);
    if (tensor->info.bytes > 0 &&
        (!set_strides(tensor, strides, x->type->size) || !find_start(x, &start) ||
         start > found.content.bytes || tensor->extent > found.content.bytes - start))
        return bad_file("tensor " NAME " does not lie within the %zu bytes of its storage",
                        tensor->info.name, found.content.bytes);
    tensor->stored = found.content.data ? found.content.data + start : NULL;
    tensor->member = found.member;
    tensor->member.offset = start;
    tensor->is_big_endian = source->is_big_endian && x->type->size > 1;
    if (tensor->info.bytes > tensor->extent && tensor->info.bytes / x->type->size > MOST_REPEATED)
        return refuse_entry(source->file, tensor,
                            "repeats its elements to more than the limit of %d", MOST_REPEATED);
    return WICK_OK;
}

wick_status add_tensor(checkpoint *source, span name, const torch_tensor *x) {
    wick_file *file = source->file;
    const size_t rank = x->shape->items.count;
    const code_type *codes = x->type->dtype ? NULL : find_code_type(x->type->name);
    const wick_dtype dtype = codes ? WICK_U8 : x->type->dtype;
    int64_t shape[MOST_AXES], strides[MOST_AXES] = {0};
    entry *tensor;
    WICK_TRY(add_entry(file, (const char *)name.data, name.bytes, &tensor));
    if (!read_sizes(x->shape, rank, shape) || !read_sizes(x->strides, rank, strides))
        return bad_file("tensor " NAME " lacks a valid shape or strides", tensor->info.name);
    tensor->info.type = x->type->name;
    WICK_TRY(shape_entry(file, tensor, dtype, rank, shape, 1, x->type->size));
    if (!dtype)
        return refuse_entry(file, tensor, "has the type %s, which Wick lacks", x->type->name);
    if (x->has_flags)
        return refuse_entry(file, tensor, "has its negative bit set; save its resolve_neg()");
    if (!tensor->info.problem)
        WICK_TRY(place_tensor(source, tensor, x, strides));
    return codes ? code_entry(file, tensor, codes) : WICK_OK;
}
