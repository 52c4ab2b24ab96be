/* The network: 20 convolutions, each with its batch norm, shortcut and ReLU fused in. */
#include "resnet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <wick/files.h>

#include <resnet.wick.h>

enum {
    BLOCKS = 8,
    WIDEST = 512,
    STEM_FLOATS = 64 * 112 * 112,
    BLOCK_FLOATS = 64 * 56 * 56
};

typedef struct conv {
    wick_tensor weight;
    float bias[WIDEST];
    int stride, padding;
} conv;

typedef struct block {
    conv first, second, shortcut; /* the last only if the block halves the image */
} block;

struct resnet {
    wick_context *context;
    conv stem;
    block blocks[BLOCKS];
    wick_tensor classifier;
    float *folded; /* room for one weight, while loading */
    float classifier_bias[RESNET_CLASSES];
    _Alignas(64) float state[BLOCK_FLOATS], scratch[STEM_FLOATS];
};

typedef struct name {
    char text[64];
} name;

static name name_of(const char *layer, const char *part) {
    name joined;
    snprintf(joined.text, sizeof joined.text, "%.40s%.20s", layer, part);
    return joined;
}

/* Folds the norm into `folded`, and packs that. */
static wick_status fold(resnet *net, wick_file *file, const wick_tensor *weight, name norm,
                        const wick_tensor *folded, conv *c) {
    static const char *const parts[] = {".weight", ".running_var", ".bias", ".running_mean"};
    wick_tensor v[4], gamma, variance, bias = wick_vector(c->bias, WICK_F32, folded->shape[0]);
    for (int i = 0; i < 4; i++)
        TRY(wick_file_tensor(file, name_of(norm.text, parts[i]).text, &v[i]));
    TRY(wick_reshape(&v[0], 4, (const int64_t[]){-1, 1, 1, 1}, &gamma));
    TRY(wick_reshape(&v[1], 4, (const int64_t[]){-1, 1, 1, 1}, &variance));
    TRY(resnet_fold_weight(net->context, weight, &gamma, &variance, folded));
    TRY(resnet_fold_bias(net->context, &v[2], &v[3], &v[0], &v[1], &bias));
    /* Weights that are transformed in advance take four times the room, so only small ones are. */
    const wick_param geometry[] = {{"stride", wick_int(c->stride)},
                                   {"padding", wick_int(c->padding)},
                                   {"winograd", wick_int(folded->shape[0] <= 128)}};
    return wick_pack(net->context, &wick_conv2d_op, folded, geometry, 3, &c->weight);
}

static wick_status load_conv(resnet *net, wick_file *file, name layer, name norm, int64_t outputs,
                             int64_t inputs, int side, int stride, conv *c) {
    const name key = name_of(layer.text, ".weight");
    const wick_tensor folded =
        wick_view(net->folded, WICK_F32, 4, (const int64_t[]){outputs, inputs, side, side});
    wick_tensor weight;
    TRY(wick_file_tensor(file, key.text, &weight));
    c->stride = stride;
    c->padding = side / 2;
    TRY(fold(net, file, &weight, norm, &folded, c));
    return wick_file_release(file, key.text);
}

static wick_status load_block(resnet *net, wick_file *file, int index) {
    char at[16];
    snprintf(at, sizeof at, "layer%d.%d.", index / 2 + 1, index % 2);
    block *b = &net->blocks[index];
    const int width = 64 << index / 2, stride = index > 0 && index % 2 == 0 ? 2 : 1;
    TRY(load_conv(net, file, name_of(at, "conv1"), name_of(at, "bn1"), width, width / stride, 3,
                  stride, &b->first));
    TRY(load_conv(net, file, name_of(at, "conv2"), name_of(at, "bn2"), width, width, 3, 1,
                  &b->second));
    return stride == 1
               ? WICK_OK
               : load_conv(net, file, name_of(at, "downsample.0"), name_of(at, "downsample.1"),
                           width, width / 2, 1, 2, &b->shortcut);
}

static wick_status load_layers(resnet *net, wick_file *file) {
    wick_tensor weight, bias, kept = wick_vector(net->classifier_bias, WICK_F32, RESNET_CLASSES);
    if (wick_file_tensor(file, "layer1.2.conv1.weight", &weight) == WICK_OK) {
        wick_set_error_message("the model has more layers than ResNet-18");
        return WICK_ERROR_FILE;
    }
    TRY(load_conv(net, file, (name){"conv1"}, (name){"bn1"}, 64, 3, 7, 2, &net->stem));
    for (int i = 0; i < BLOCKS; i++)
        TRY(load_block(net, file, i));
    TRY(wick_file_tensor(file, "fc.weight", &weight));
    TRY(wick_file_tensor(file, "fc.bias", &bias));
    TRY(wick_cast(net->context, &bias, &kept));
    return wick_pack(net->context, &wick_linear_op, &weight, NULL, 0, &net->classifier);
}

wick_status resnet_load(wick_context *context, const char *path, resnet **loaded) {
    wick_file *file;
    TRY(need_memory(*loaded = aligned_alloc(_Alignof(resnet), sizeof(resnet))));
    memset(*loaded, 0, sizeof(resnet));
    (*loaded)->context = context;
    TRY(wick_file_open(path, NULL, &file));
    float *folded = (*loaded)->folded = malloc(sizeof *folded * WIDEST * WIDEST * 3 * 3);
    const wick_status status = folded ? load_layers(*loaded, file) : need_memory(folded);
    free(folded);
    wick_file_close(file);
#ifdef __GLIBC__
    malloc_trim(0); /* or it keeps the 20 MB that loading has freed */
#endif
    return status;
}

void resnet_free(resnet *net) {
    if (!net)
        return;
    wick_packed_release(&net->stem.weight);
    for (block *b = net->blocks; b < net->blocks + BLOCKS; b++) {
        wick_packed_release(&b->first.weight);
        wick_packed_release(&b->second.weight);
        wick_packed_release(&b->shortcut.weight);
    }
    wick_packed_release(&net->classifier);
    free(net);
}

/* Writes to `memory`, and sets `y` to a view of that. */
static wick_status convolve(const resnet *net, const conv *c, const wick_tensor *x,
                            const wick_epilogue *then, float *memory, wick_tensor *y) {
    const int64_t width = c->weight.shape[0], side = x->shape[2] / c->stride;
    const wick_tensor bias = wick_vector(c->bias, WICK_F32, width);
    *y = image_view(memory, WICK_F32, width, side, side);
    return wick_conv2d(net->context, x, &c->weight, &bias, y,
                       WICK_OPTIONS(wick_conv2d_options, .stride = wick_int(c->stride),
                                    .padding = wick_int(c->padding),
                                    .epilogue = wick_epilogue_value(then)));
}

static const wick_epilogue relu = {.size = sizeof relu, .op = &wick_relu_op};

static wick_status run_block(resnet *net, const block *b, wick_tensor *x) {
    wick_tensor inner, shortcut = *x;
    TRY(convolve(net, &b->first, x, &relu, net->scratch, &inner));
    if (b->shortcut.stride)
        TRY(convolve(net, &b->shortcut, x, NULL, net->scratch + BLOCK_FLOATS, &shortcut));
    return convolve(net, &b->second, &inner,
                    WICK_OPTIONS(wick_epilogue, .op = &resnet_add_relu_op, .inputs = &shortcut,
                                 .input_count = 1),
                    net->state, x);
}

wick_status resnet_run(resnet *net, const float *pixels, float logits[RESNET_CLASSES]) {
    const wick_tensor photo = image_view(pixels, WICK_F32, 3, RESNET_SIDE, RESNET_SIDE);
    wick_tensor stem, x = image_view(net->state, WICK_F32, 64, 56, 56);
    TRY(convolve(net, &net->stem, &photo, &relu, net->scratch, &stem));
    TRY(wick_max_pool2d(
        net->context, &stem, wick_int(3), &x,
        WICK_OPTIONS(wick_max_pool2d_options, .stride = wick_int(2), .padding = wick_int(1))));
    for (int i = 0; i < BLOCKS; i++)
        TRY(run_block(net, &net->blocks[i], &x));

    const wick_tensor features = wick_vector(net->scratch, WICK_F32, WIDEST);
    const wick_tensor bias = wick_vector(net->classifier_bias, WICK_F32, RESNET_CLASSES);
    const wick_tensor out = wick_vector(logits, WICK_F32, RESNET_CLASSES);
    TRY(wick_mean(
        net->context, &x, &features,
        WICK_OPTIONS(wick_mean_options, .axis = wick_list(3, (const int64_t[]){0, 2, 3}))));
    return wick_linear(net->context, &features, &net->classifier, &bias, &out, NULL);
}
