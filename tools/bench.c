/* wick bench: loads the user's ops, and tells the benchmark how to run one unfused. */
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "common/element.h"
#include "subject.h"

/* A recipe, with a tensor for each slot and a plan for each step. */
typedef struct unfused {
    wick_context *context;
    const wick_recipe *recipe;
    int first_scalar;
    wick_tensor *slots;
    wick_exact *scalars;
    wick_word *words; /* the scalars, as elements */
    wick_plan **plans;
} unfused;

static const wick_device cpu = {WICK_CPU, 0};

static size_t bytes_of(const wick_tensor *x) {
    return (size_t)wick_element_count(x) * wick_dtype_size(x->dtype);
}

static void release(void *prepared) {
    unfused *chain = prepared;
    const wick_recipe *recipe = chain->recipe;
    for (int i = 0; i < recipe->step_count; i++)
        wick_plan_destroy(chain->plans[i]);
    for (int i = chain->first_scalar + recipe->scalar_count; i < recipe->slot_count; i++)
        if (!chain->words[i].u8) /* else it borrows an earlier temporary's memory */
            wick_release(chain->context, cpu, chain->slots[i].data, bytes_of(&chain->slots[i]));
    free(chain->slots);
    free(chain->scalars);
    free(chain->words);
    free(chain->plans);
    free(chain);
}

static void compute_scalars(unfused *chain, const wick_op *op, int signature,
                            const wick_args *args) {
    wick_exact params[WICK_MAX_PARAMS];
    for (int i = 0; i < describe_op(op).param_count; i++) {
        const wick_param_info param = describe_param(op, i);
        wick_value value = param.default_value;
        for (size_t j = 0; j < args->param_count; j++)
            value = strcmp(args->params[j].name, param.name) ? value : args->params[j].value;
        params[i] = exact_from_value(describe_signature(op, signature).param_dtypes[i], value);
    }
    chain->recipe->scalars(&(wick_evaluation){.params = params, .outputs = chain->scalars});
    for (int i = 0, slot = chain->first_scalar; i < chain->recipe->scalar_count; i++, slot++) {
        store_element(chain->recipe->dtypes[slot], &chain->words[slot], chain->scalars[i]);
        chain->slots[slot] = wick_scalar(&chain->words[slot], chain->recipe->dtypes[slot]);
    }
}

/* Whether a step, or any after it, reads memory. */
static bool is_read_from(const unfused *chain, int step, const void *data) {
    for (; step < chain->recipe->step_count; step++)
        for (int i = 0; i < 4; i++)
            if (chain->slots[chain->recipe->steps[step].inputs[i]].data == data)
                return true;
    return false;
}

/* Gives a step's temporary the memory of one that is finished with, as a careful user would. */
static wick_status place_temporary(unfused *chain, int step, const wick_tensor *model) {
    const int slot = chain->recipe->steps[step].output;
    wick_tensor *x = &chain->slots[slot];
    *x = wick_view(NULL, chain->recipe->dtypes[slot], model->rank, model->shape);
    for (int other = chain->first_scalar + chain->recipe->scalar_count; other < slot; other++) {
        const wick_tensor *earlier = &chain->slots[other];
        if (earlier->data && earlier->dtype == x->dtype &&
            !is_read_from(chain, step + 1, earlier->data)) {
            x->data = earlier->data;
            chain->words[slot].u8 = 1;
            return WICK_OK;
        }
    }
    return wick_allocate(chain->context, cpu, bytes_of(x), &x->data);
}

static wick_status plan_step(unfused *chain, int index, const wick_tensor *model) {
    const wick_step *step = &chain->recipe->steps[index];
    const wick_op *op;
    wick_status status = wick_find(step->op, &op);
    if (status == WICK_OK && step->output >= chain->first_scalar)
        status = place_temporary(chain, index, model);
    if (status != WICK_OK)
        return status;
    const wick_op_info info = describe_op(op);
    wick_tensor inputs[4];
    wick_param params[4];
    for (int i = 0; i < info.input_count; i++)
        inputs[i] = chain->slots[step->inputs[i]];
    for (int i = 0; i < info.param_count; i++) {
        const int slot = step->params[i];
        params[i] = (wick_param){.name = describe_param(op, i).name};
        if (slot >= 0)
            params[i].value = value_from_exact(chain->recipe->dtypes[slot],
                                               chain->scalars[slot - chain->first_scalar]);
    }
    const wick_args args = {
        sizeof args, inputs, (size_t)info.input_count, &chain->slots[step->output],
        1,           params, (size_t)info.param_count};
    return wick_plan_create(chain->context, op, &args, &chain->plans[index]);
}

static wick_status prepare(void *state, wick_context *context, const wick_op *op, int signature,
                           const wick_args *args, void **prepared) {
    const wick_recipe *recipe = notes_of(state, op)->signatures[signature].recipe;
    *prepared = NULL;
    if (!recipe)
        return WICK_OK;
    unfused *chain = allocate(1, sizeof *chain);
    *chain = (unfused){context,
                       recipe,
                       (int)(args->input_count + args->output_count),
                       allocate((size_t)recipe->slot_count, sizeof(wick_tensor)),
                       allocate((size_t)recipe->scalar_count, sizeof(wick_exact)),
                       allocate((size_t)recipe->slot_count, sizeof(wick_word)),
                       allocate((size_t)recipe->step_count, sizeof(wick_plan *))};
    for (size_t i = 0; i < (size_t)chain->first_scalar; i++)
        chain->slots[i] =
            i < args->input_count ? args->inputs[i] : args->outputs[i - args->input_count];
    compute_scalars(chain, op, signature, args);
    wick_status status = WICK_OK;
    for (int i = 0; status == WICK_OK && i < recipe->step_count; i++)
        status = plan_step(chain, i, args->outputs);
    if (status == WICK_OK)
        *prepared = chain;
    else
        release(chain);
    /* A selective build may lack a step's kernel, and then has no unfused form to compare with. */
    return status == WICK_ERROR_UNSUPPORTED ? WICK_OK : status;
}

static wick_status run(void *prepared) {
    const unfused *chain = prepared;
    wick_status status = WICK_OK;
    for (int i = 0; status == WICK_OK && i < chain->recipe->step_count; i++) {
        const wick_step *step = &chain->recipe->steps[i];
        const void *inputs[4];
        for (int j = 0; j < 4; j++)
            inputs[j] = chain->slots[step->inputs[j]].data;
        status = wick_plan_run(chain->plans[i], inputs, &chain->slots[step->output].data, NULL);
    }
    return status;
}

int bench_command(int argc, char **argv) {
    bench_options options;
    if (!bench_parse(argc - 1, argv + 1, &options))
        return EXIT_USAGE;
    if (options.list)
        unsetenv("WICK_TRACE");
    if (!options.file || options.help)
        return bench_run(&options, NULL);
    subject opened;
    if (!open_subject(options.file, NULL, options.target, &opened))
        return EXIT_FAILURE;
    const bench_unfused steps = {prepare, run, release, &opened};
    return bench_run(&options, &(bench_module){opened.module, opened.notes, &steps});
}
