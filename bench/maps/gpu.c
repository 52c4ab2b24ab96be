/* A map's case on the first GPU, beside the guests and a copy of as many bytes within the device.
 */
#include "gpu.h"

#include "maps/map.h"

static void locate(void *state, void **pointers) {
    const bench_map *map = state;
    memcpy(pointers, map->pointers, sizeof map->pointers);
}

static bool mirror(bench_gpu_case *gpu, bench_map *map, int position) {
    const bench_operand *operand = &map->operands[position];
    char *memory =
        bench_mirror(gpu, operand->buffer, operand->span * wick_dtype_size(operand->dtype),
                     position >= map->info.input_count);
    if (!memory)
        return false;
    map->tensors[position].device = bench_gpu;
    map->tensors[position].data = map->pointers[position] =
        memory + (operand->data - operand->buffer);
    return true;
}

void bench_move_map_to_gpu(bench_map *map) {
    bench_gpu_case *gpu = bench_move_to_gpu(map->setup, map->test);
    bool is_ready = gpu != NULL;
    bench_reset_map(map);
    for (int i = 0; is_ready && i < map->info.input_count + map->info.output_count; i++)
        is_ready = mirror(gpu, map, i);
    if (!is_ready || !bench_add_gpu_plans(gpu, map->op, &map->args, map->info.input_count, locate))
        return;
    map->test->goal = (bench_goal){1, "torch", 0.85};
    bench_add_map_guests(map);
    bench_add_device_copy(gpu, 1);
}
