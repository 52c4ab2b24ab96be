/* The planners that users' ops can have. The shared library exports each. */
#include "engine.h"

extern WICK_API const wick_planner wick_map_planner, wick_fold_planner, wick_stages_planner,
    wick_indexed_planner, wick_update_planner, wick_tile_planner, wick_gradient_planner,
    wick_composite_planner, wick_linear_planner, wick_experts_planner, wick_dequantize_planner,
    wick_pairwise_planner, wick_recurrence_planner, wick_attention_planner;

const wick_planner_link wick_supplied_planners[] = {
    {"map", &wick_map_planner},
    {"fold", &wick_fold_planner},
    {"stages", &wick_stages_planner},
    {"indexed", &wick_indexed_planner},
    {"update", &wick_update_planner},
    {"tile", &wick_tile_planner},
    {"gradient", &wick_gradient_planner},
    {"composite", &wick_composite_planner},
    {"pairwise", &wick_pairwise_planner},
    {"recurrence", &wick_recurrence_planner},
    {"attention", &wick_attention_planner},
    {"linear", &wick_linear_planner},
    {"experts", &wick_experts_planner},
    {"dequantize", &wick_dequantize_planner},
    {NULL, NULL},
};
