/* Telling what a tensor is for from its name, as llama.cpp and Hugging Face's models give them. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "quantize.h"

/* These are extended globs, for either case. */
#define ANY(choices) "@(" choices ")"
#define WORD(choices) "?(*_)" ANY(choices) "?(_*)"

/* Of the last part of a name. */
static const char buffers[] =
    WORD("*bias?(es)|*scale?(s)|scaling|?(q)zero?(s)|absmax|*mask?(s)|tril|alibi|freq?(s)|cos|sin|"
         "rope|rotary|pe|pos|position?(s|al)|a_log|cls|class|mean|var");

/* The matrices that llama.cpp reads as floats, or that are small and sensitive. */
static const char sensitive_in_gguf[] =
    ANY("*norm*|*ffn_gate_inp*|?(*.)position_embd.*|token_types.*|*conv*|*.patch_embd.*|"
        "*attn_rel_b.*|*altup*|*laurel*|per_layer_model_proj.*|*time_mix_first*|"
        "*time_mix_[wavg][012].*|*time_mix_decay_w*|*_lerp*");
static const char sensitive[] =
    ANY("*norm.weight|*pos?(ition?(al))_emb*|*embed_positions*|?(*.)wpe.*|*token_type_emb*|"
        "*relative_attention_bias*|*rotary_emb*|*patch_emb*|?(*.)router.*|*expert_gate.*");

static const char outputs[] = ANY("output|?(*.)lm_head?(.decoder)|?(*.)embed_out|?(*.)output_layer|"
                                  "*predictions.decoder") ".weight";
static const char embeddings[] =
    ANY("token_embd|shared|backbone.embedding?(s)|"
        "?(*.)@(embed_tokens|embed_in|wte|tok_embeddings|word_embeddings)") ".weight";

static bool matches(const char *pattern, const char *name) {
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool any_matches(const char *pattern, const change *changes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (matches(pattern, changes[i].from.name))
            return true;
    return false;
}

static const char *last_part(const char *name) {
    const char *part = name + strlen(name);
    while (part > name && !strchr("./", part[-1]))
        part--;
    return part;
}

static int by_text(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

/* What the file as a whole says. */
typedef struct survey {
    const char **names; /* sorted */
    size_t count;
    bool is_gguf_model, has_output, has_experts;
} survey;

/* Whether a tensor of the same module has this last part. */
static bool has_sibling(const survey *file, const char *name, const char *part) {
    char *sibling = text_of("%.*s%s", (int)(last_part(name) - name), name, part);
    const bool is_found = bsearch(&sibling, file->names, file->count, sizeof sibling, by_text);
    free(sibling);
    return is_found;
}

/* Beside a module's weight lie its scales and zero points, under many names. */
static bool is_buffer(const survey *file, const char *name) {
    const char *part = last_part(name);
    if (strcmp(part, "weight") == 0)
        return false;
    return matches(buffers, part) || has_sibling(file, name, "qweight") ||
           ((part > name || matches("weight_*", part)) && has_sibling(file, name, "weight"));
}

static bool is_sensitive(const survey *file, const char *name, int rank) {
    if (file->is_gguf_model)
        return !ends_with(name, ".weight") || matches(sensitive_in_gguf, name);
    return matches(sensitive, name) || (rank > 2 && matches("*conv*", name)) ||
           (file->has_experts && matches("*.gate.weight", name));
}

static role role_of(const survey *file, const wick_file_tensor_info *from) {
    if (is_buffer(file, from->name))
        return ROLE_BUFFER;
    if (from->tensor.rank < 2 || is_sensitive(file, from->name, from->tensor.rank))
        return ROLE_SENSITIVE;
    return matches(file->has_output ? outputs : embeddings, from->name) ? ROLE_OUTPUT : ROLE_WEIGHT;
}

void assign_roles(const wick_file *file, change *changes, size_t count) {
    wick_metadata item = {.size = sizeof item};
    const survey whole = {
        .names = allocate(count, sizeof *whole.names),
        .count = count,
        .is_gguf_model = describe_file(file).type == WICK_FILE_GGUF &&
                         wick_file_find_metadata(file, "general.architecture", &item) == WICK_OK,
        .has_output = any_matches(outputs, changes, count),
        .has_experts = any_matches("*.experts.*", changes, count)};
    for (size_t i = 0; i < count; i++)
        whole.names[i] = changes[i].from.name;
    qsort(whole.names, count, sizeof *whole.names, by_text);
    for (size_t i = 0; i < count; i++)
        changes[i].role = role_of(&whole, &changes[i].from);
    free(whole.names);
}
