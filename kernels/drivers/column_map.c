/* Making and freeing formats with a column map. Only a program that makes one links any of this. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <wick/device.h>
#include <wick/weights.h>

#include "engine.h"

static const char who[] = "wick_map_columns";

/* One allocation has all of it, apart from a GPU's copy of the columns. */
typedef struct mapped_format {
    wick_format format;
    wick_column_map map;
    wick_context *context;
    wick_device device;
    size_t bytes;
    char name[80];
    int32_t columns[]; /* and then as many places */
} mapped_format;

static size_t bytes_of(const wick_column_map *map) {
    return (size_t)map->stored * sizeof *map->columns;
}

static wick_status check_tensor(const char *op, const char *name, const wick_tensor *x) {
    const mapped_format *own = (const mapped_format *)x->format;
    if (x->rank == 0 || x->shape[x->rank - 1] != own->map.length)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: %s has shape %s, but its column map is for rows of %" PRId64
                         " elements",
                         op, name, wick_format_shape(x->rank, x->shape).text, own->map.length);
    if (x->device.type == WICK_CUDA &&
        (own->device.type != WICK_CUDA || own->device.index != x->device.index))
        return wick_fail(WICK_ERROR_DEVICE,
                         "%s: %s is on cuda:%d, but its column map is not; give %s that device", op,
                         name, x->device.index, who);
    return WICK_OK;
}

static wick_status check_arguments(const wick_format *format, int64_t count) {
    if (format->is_packed || format->map)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the format %s", who,
                         format->is_packed ? "is that of a packed weight"
                                           : "has a column map already");
    if (count <= 0 || count > INT32_MAX || count % format->block != 0)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: the map has %" PRId64 " entries, but needs one for each stored "
                         "column: a positive multiple of %d in %s, below 2^31",
                         who, count, format->block, format->name);
    return WICK_OK;
}

/* Finds a row's length, and checks that each of its columns has one place. */
static wick_status find_places(const int32_t *columns, int32_t *places, wick_column_map *map) {
    map->places = places;
    for (int64_t i = 0; i < map->stored; i++) {
        map->length += columns[i] != -1;
        places[i] = -1;
    }
    if (map->length == 0)
        return wick_fail(WICK_ERROR_DATA, "%s: every entry of the map is -1", who);
    for (int32_t i = 0; i < map->stored; i++) {
        const int32_t column = columns[i];
        if (column == -1)
            continue;
        if (column < 0 || column >= map->length)
            return wick_fail(WICK_ERROR_DATA,
                             "%s: entry %" PRId32 " of the map is %" PRId32 ", but as it holds "
                             "%" PRId64 " columns, each must be -1 or from 0 to %" PRId64,
                             who, i, column, map->length, map->length - 1);
        if (places[column] >= 0)
            return wick_fail(WICK_ERROR_DATA,
                             "%s: entries %" PRId32 " and %" PRId32
                             " of the map both hold column %" PRId32,
                             who, places[column], i, column);
        places[column] = i;
    }
    return WICK_OK;
}

static wick_status fill(mapped_format *own, const int32_t *columns) {
    wick_column_map *map = &own->map;
    WICK_TRY(find_places(columns, own->columns + map->stored, map));
    memcpy(own->columns, columns, bytes_of(map));
    while (map->in_order < map->length && columns[map->in_order] == map->in_order)
        map->in_order++;
    while (map->unpadded < map->length && columns[map->unpadded] >= 0)
        map->unpadded++;
    if (own->device.type == WICK_CPU)
        return WICK_OK;
    if (wick_is_capturing(own->context, own->device))
        return wick_fail(WICK_ERROR_DEVICE,
                         "%s: the stream is being captured; make maps before that", who);
    WICK_TRY(wick_allocate(own->context, own->device, bytes_of(map), &map->on_gpu));
    WICK_TRY(wick_transfer(own->context, own->device, map->on_gpu, (wick_device){WICK_CPU, 0},
                           own->columns, bytes_of(map)));
    return wick_wait(own->context, own->device);
}

wick_status wick_map_columns(wick_context *context, const wick_format *format,
                             const int32_t *columns, int64_t count, wick_device device,
                             const wick_format **mapped) {
    WICK_NEED(mapped);
    WICK_NEED_CURRENT(format);
    WICK_TRY(check_arguments(format, count));
    WICK_NEED(columns);
    WICK_TRY(wick_resolve_context(&context));
    const size_t bytes = sizeof(mapped_format) + 2 * (size_t)count * sizeof *columns;
    void *memory;
    WICK_TRY(wick_host_allocate(&context->allocator, who, bytes, &memory));
    mapped_format *own = memory;
    *own = (mapped_format){.format = *format,
                           .map = {.unmapped = format,
                                   .columns = own->columns,
                                   .stored = count,
                                   .check = check_tensor},
                           .context = context,
                           .device = device,
                           .bytes = bytes};
    snprintf(own->name, sizeof own->name, "%.72s+map", format->name);
    own->format.name = own->name;
    own->format.gguf_type = -1;
    own->format.encoding = NULL;
    own->format.map = &own->map;
    const wick_status status = fill(own, columns);
    if (status == WICK_OK)
        *mapped = &own->format;
    else
        wick_format_release(&own->format);
    return status;
}

void wick_format_release(const wick_format *format) {
    if (!WICK_IS_CURRENT(format) || !format->map || format->is_packed)
        return;
    mapped_format *own = (mapped_format *)format;
    const wick_allocator *allocator = &own->context->allocator;
    if (own->map.on_gpu)
        wick_release(own->context, own->device, own->map.on_gpu, bytes_of(&own->map));
    allocator->release(allocator->state, own, own->bytes);
}
