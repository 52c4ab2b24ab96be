/* What a product's operands are to it, for its planners and its CUDA kernels. */
#ifndef WICK_PRODUCT_ROLES_H
#define WICK_PRODUCT_ROLES_H

typedef enum wick_role {
    WICK_X,
    WICK_W,
    WICK_OUT,
    WICK_BIAS,
    WICK_ROLES
} wick_role;

#endif
