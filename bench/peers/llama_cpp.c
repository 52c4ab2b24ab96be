/* llama.cpp behind a few plain functions, for bench/python/peers/llama_cpp_peer.py. Its structs
 * change from release to release, so scripts/peers compiles this against the one that it built. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ggml-cpu.h>
#include <llama.h>

typedef struct session {
    struct llama_context *context;
    struct ggml_threadpool *pool;
} session;

static void keep_quiet(enum ggml_log_level level, const char *text, void *state) {
    (void)state;
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(text, stderr);
}

void peer_begin(void) {
    llama_log_set(keep_quiet, NULL);
    llama_backend_init();
}

bool peer_quantize(const char *from, const char *to, const char *recipe) {
    llama_model_quantize_params params = llama_model_quantize_default_params();
    params.ftype = strcmp(recipe, "q4_0") == 0   ? LLAMA_FTYPE_MOSTLY_Q4_0
                   : strcmp(recipe, "q8_0") == 0 ? LLAMA_FTYPE_MOSTLY_Q8_0
                                                 : LLAMA_FTYPE_MOSTLY_Q4_K_M;
    return llama_model_quantize(from, to, &params) == 0;
}

/* By default, weights are repacked wherever ggml has a layout for them. */
struct llama_model *peer_load(const char *path) {
    return llama_model_load_from_file(path, llama_model_default_params());
}

void peer_close(session *own) {
    llama_free(own->context);
    ggml_threadpool_free(own->pool);
    free(own);
}

session *peer_open(struct llama_model *model, int tokens, int threads, bool has_flash_attention) {
    session *own = malloc(sizeof *own);
    if (!own)
        return NULL;
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = (uint32_t)tokens;
    params.n_threads = params.n_threads_batch = threads;
    params.flash_attn_type =
        has_flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    struct ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
    *own = (session){llama_init_from_model(model, params), ggml_threadpool_new(&pool)};
    if (!own->context) {
        peer_close(own);
        return NULL;
    }
    llama_attach_threadpool(own->context, own->pool, NULL);
    return own;
}

/* Cuts the cache to `kept` tokens and reads more, `step` at a time. Gives the last logits, or null.
 * The threads spin between steps, but not on into another contender's turn. */
const float *peer_feed(session *own, int kept, llama_token *tokens, int count, int step) {
    bool is_done = llama_memory_seq_rm(llama_get_memory(own->context), 0, kept, -1);
    for (int first = 0; is_done && first < count; first += step)
        is_done = llama_decode(own->context, llama_batch_get_one(tokens + first, step)) == 0;
    const float *logits = is_done ? llama_get_logits_ith(own->context, -1) : NULL;
    ggml_threadpool_pause(own->pool);
    return logits;
}
