/* Prints the five likeliest ImageNet classes of each photo. */
#include <getopt.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "hub.h"
#include "photo.h"

enum {
    TOP = 5
};

static const char usage[] =
    "usage: classify [--model MODEL] [--labels MODEL] PHOTO...\n"
    "  A MODEL is a folder, a file or a name on the Hugging Face hub. The labels are the id2label\n"
    "  of a config.json, which timm's lacks. The defaults are timm/resnet18.a1_in1k and\n"
    "  microsoft/resnet-50.\n";

static void print_class(const json_t *config, int64_t class, float chance) {
    char number[24];
    snprintf(number, sizeof number, "%d", (int)class);
    const char *label =
        json_string_value(json_object_get(json_object_get(config, "id2label"), number));
    printf("%9.4f%% %4s  %s\n", 100 * (double)chance, number, label ? label : "");
}

static wick_status classify(resnet *net, const json_t *config, const char *photo) {
    static float pixels[RESNET_SIDE * RESNET_SIDE * 3];
    float logits[RESNET_CLASSES], chances[TOP] = {0};
    int64_t classes[TOP] = {0};
    const wick_tensor all = wick_vector(logits, WICK_F32, RESNET_CLASSES);
    const wick_tensor best = wick_vector(chances, WICK_F32, TOP),
                      which = wick_vector(classes, WICK_I64, TOP);
    TRY(read_photo(photo, pixels));
    TRY(resnet_run(net, pixels, logits));
    TRY(wick_softmax(NULL, &all, &all, NULL));
    TRY(wick_topk(NULL, &all, wick_int(TOP), &best, &which, NULL));
    puts(photo);
    for (int i = 0; i < TOP; i++)
        print_class(config, classes[i], chances[i]);
    return WICK_OK;
}

static bool succeeded(wick_status status) {
    if (status != WICK_OK)
        fprintf(stderr, "classify: %s\n", wick_error_message());
    return status == WICK_OK;
}

static bool classify_all(resnet *net, const char *labels, char **photos) {
    path file;
    json_t *config =
        find_file(labels, "config.json", &file) ? json_load_file(file.text, 0, NULL) : NULL;
    if (!json_object_get(config, "id2label"))
        fprintf(stderr, "classify: %s has no labels to be had, so classes go by number\n", labels);
    bool is_good = true;
    for (; *photos; photos++)
        is_good &= succeeded(classify(net, config, *photos));
    json_decref(config);
    return is_good;
}

int main(int argc, char **argv) {
    static const struct option flags[] = {
        {"model", required_argument, NULL, 'm'}, {"labels", required_argument, NULL, 'l'}, {0}};
    const char *model = "timm/resnet18.a1_in1k", *labels = "microsoft/resnet-50";
    int flag;
    while ((flag = getopt_long(argc, argv, "", flags, NULL)) == 'm' || flag == 'l')
        *(flag == 'm' ? &model : &labels) = optarg;
    if (flag != -1 || optind == argc) {
        fputs(usage, stderr);
        return 2;
    }
    path weights;
    if (!find_file(model, "model.safetensors", &weights)) {
        fprintf(stderr, "classify: %s is not on the disk, and `hf download` did not give it\n",
                model);
        return EXIT_FAILURE;
    }
    resnet *net;
    const bool is_good = succeeded(resnet_load(NULL, weights.text, &net)) &&
                         classify_all(net, labels, argv + optind);
    resnet_free(net);
    return is_good ? EXIT_SUCCESS : EXIT_FAILURE;
}
