/* Calls into a selective build, and prints how each call ends. */
#include <stdio.h>

#include <wick/wick.h>

static void show(const char *label, wick_status status) {
    printf("%s: %s\n", label, status == WICK_OK ? "ok" : wick_status_name(status));
    if (status != WICK_OK)
        puts(wick_error_message());
}

int main(void) {
    double memory[2][4] = {{0}};
    const wick_tensor single = wick_vector(memory[0], WICK_F32, 4);
    const wick_tensor half = wick_vector(memory[1], WICK_F16, 4);
    const wick_tensor wide = wick_vector(memory[1], WICK_F64, 4);
    const wick_tensor whole = wick_vector(memory[1], WICK_I32, 4);
    const wick_tensor flags = wick_vector(memory[1], WICK_BOOL, 4);
    wick_tensor on_gpu = single, inferred;
    on_gpu.device.type = WICK_CUDA;
    const wick_args args = {sizeof args, &single, 1, &single, 1, NULL, 0};
    wick_plan *plan;

    show("kept", wick_add(NULL, &single, &single, &single));
    show("kept by entry", wick_silu(NULL, &half, &half));
    show("kept cast", wick_cast(NULL, &single, &half));
    show("kept with a bool", wick_where(NULL, &flags, &single, &single, &single));
    show("typed", wick_exp(NULL, &single, &single));
    show("with options", wick_elu(NULL, &single, &single, NULL));
    show("by name", wick_call_by_name(NULL, "exp", &args));
    show("planned", wick_plan_create(NULL, &wick_exp_op, &args, &plan));
    show("inferred", wick_infer(&wick_exp_op, &args, &inferred));
    show("dtype", wick_add(NULL, &wide, &wide, &wide));
    show("dtype of entry", wick_silu(NULL, &single, &single));
    show("other cast", wick_cast(NULL, &half, &single));
    show("target", wick_add(NULL, &on_gpu, &on_gpu, &on_gpu));
    show("never an op", wick_call_by_name(NULL, "exq", &args));
    show("never a dtype", wick_silu(NULL, &whole, &whole));
    printf("supports: %d\n",
           wick_supports(&wick_exp_op, WICK_CPU, (wick_dtype[]){WICK_F32, WICK_F32}));
    return 0;
}
