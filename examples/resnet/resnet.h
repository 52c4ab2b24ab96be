/* ResNet-18, from timm's weights. A failure's cause is in wick_error_message. */
#ifndef RESNET_H
#define RESNET_H

#include <wick/wick.h>

enum {
    RESNET_SIDE = 224,
    RESNET_CLASSES = 1000
};

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const wick_status status_ = (call);                                                        \
        if (status_ != WICK_OK)                                                                    \
            return status_;                                                                        \
    } while (0)

typedef struct resnet resnet;

/* `path` is a safetensors file, or its folder. The context may be null. Free the result, even if
 * loading fails. */
wick_status resnet_load(wick_context *context, const char *path, resnet **loaded);
void resnet_free(resnet *net);

/* `pixels` is SIDE by SIDE by 3, standardized. */
wick_status resnet_run(resnet *net, const float *pixels, float logits[RESNET_CLASSES]);

/* A [1, channels, height, width] view, with the channels last in memory. */
static inline wick_tensor image_view(const void *data, wick_dtype dtype, int64_t channels,
                                     int64_t height, int64_t width) {
    wick_tensor view = wick_view(data, dtype, 4, (const int64_t[]){1, height, width, channels});
    wick_permute(&view, (const int[]){0, 3, 1, 2}, &view);
    return view;
}

static inline wick_status need_memory(const void *memory) {
    if (memory)
        return WICK_OK;
    wick_set_error_message("out of memory");
    return WICK_ERROR_MEMORY;
}

#endif
