/* PTX written by hand: the corners where it differs from C, and what the translator must refuse. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/rig/gpu.h"
#include "support/samples.h"

/* Each leaves its answer in h, r, d or p, which have 16, 32, 64 and 1 bits and start as 0. */
static const struct {
    const char *ptx;
    uint64_t answer;
} corners[] = {
    {"shl.b32 r, 1, 32", 0},
    {"shl.b64 d, 1, 257", 0},
    {"shr.u32 r, -1, 40", 0},
    {"shr.s16 h, -2, 16", 0xFFFF},
    {"shf.l.wrap.b32 r, 0x80000000, 1, 33", 3},
    {"shf.r.wrap.b32 r, 2, 1, 1", 0x80000001},
    {"div.s32 r, 0x80000000, -1", 0x80000000},
    {"rem.s64 d, 0x8000000000000000, -1", 0},
    {"div.u32 r, 7, -1", 0},
    {"abs.s16 h, -5", 5},
    {"mul.wide.u16 r, 65535, 65535", 0xFFFE0001},
    {"mad.hi.s32 r, -1, 1, 5", 4},
    {"sub.cc.u32 r, 0, 1; subc.u32 r, 5, 1", 3},
    {"add.cc.u64 d, -1, 1; addc.u64 d, 5, 1", 7},
    {"mad.lo.cc.u32 r, -1, 1, 1; madc.hi.u32 r, -1, 2, 0", 2},
    {"bfe.s32 r, 0xF0, 4, 4", 0xFFFFFFFF},
    {"bfe.s32 r, 0x80000000, 28, 8", 0xFFFFFFF8},
    {"bfe.u32 r, 0x80000000, 28, 8", 8},
    {"bfe.s32 r, -1, 4, 0", 0},
    {"bfi.b32 r, 0xFF, 1, 28, 8", 0xF0000001},
    {"brev.b32 r, 3", 0xC0000000},
    {"prmt.b32 r, 0x33221180, 0x77665544, 0x8714", 0xFF771144},
    {"dp4a.s32.s32 r, 0x80FF0102, 0x80FF0304, 10", 16384 + 1 + 3 + 8 + 10},
    {"dp4a.u32.s32 r, 0xFF, 0xFF, 256", 1},
    {"dp4a.s32.u32 r, 0xFF, 0xFE, 256", 2},
    {"dp4a.u32.u32 r, 0xFF00, 0xFF00, 0", 65025},
    {"cvt.s8.s32 r, 0x180", 0xFFFFFF80},
    {"{ .reg .b16 x<4>; mov.b64 d, 0x1000200030004; mov.b64 {x0, x1, x2, x3}, d;"
     "  mov.b64 d, {x3, x2, x1, x0}; } ",
     0x4000300020001},
    {"mov.b32 r, 0x10002; mov.b32 {_, h}, r; mov.b32 r, {h, h}; mov.b16 h, 0", 0x10001},
    {"setp.ne.f32 p, 0f7FC00000, 0f3F800000", 0},
    {"setp.equ.f32 p, 0f7FC00000, 0f3F800000", 1},
    {"setp.num.f32 p, 0f7F800000, 0f3F800000", 1},
    {"@!p mov.b32 r, 1; @p mov.b32 r, 2", 1},
    {"add.rn.f32 r, 0fFFC00001, 0f3F800000", 0x7FFFFFFF},
    {"add.rz.f32 r, 0f3F800000, 0fB0000000", 0x3F7FFFFF},
    {"mul.rp.f64 d, 0d3FF0000000000001, 0d3FF0000000000001", 0x3FF0000000000003},
    {"fma.rm.f32 r, 0f3F800000, 0f3F800000, 0fBF800000", 0x80000000},
    {"min.f32 r, 0f00000000, 0f80000000", 0x80000000},
    {"max.f32 r, 0f00000000, 0f80000000", 0},
    {"max.f32 r, 0f7FC00000, 0fBF800000", 0xBF800000},
    {"ex2.approx.ftz.f32 r, 0fC3020000", 0},
    {"sqrt.approx.ftz.f32 r, 0f00000001", 0},
    {"cvt.rz.f32.u32 r, 0xFFFFFFFF", 0x4F7FFFFF},
    {"cvt.rzi.s32.f32 r, 0f7FC00000", 0},
    {"cvt.rzi.s32.f64 r, 0d7FF8000000000000", 0x80000000},
    {"cvt.rzi.u64.f32 d, 0f7FC00000", 0x8000000000000000},
    {"cvt.rzi.s32.f32 r, 0f4F000000", 0x7FFFFFFF},
    {"cvt.rzi.u64.f32 d, 0f7F800000", 0xFFFFFFFFFFFFFFFF},
    {"cvt.rzi.u32.f32 r, 0fC0000000", 0},
    {"cvt.rzi.s8.f32 h, 0fC3800000", 0xFF80},
    {"cvt.rmi.s32.f32 r, 0fBF000000", 0xFFFFFFFF},
    {"cvt.sat.f32.f32 r, 0f7FC00000", 0},
    {"cvt.rn.f16.f32 h, 0fFFC00000", 0x7FFF},
    {"cvt.rn.f16.f64 h, 0d3FF0020000400000", 0x3C01},
    {"cvt.rn.f16.s32 h, 65520", 0x7C00},
    {"cvt.rn.f16x2.f32 r, 0f3F800000, 0fC0000000", 0x3C00C000},
    {"cvt.rn.bf16x2.f32 r, 0f3F800000, 0fC0000000", 0x3F80C000},
};

static const char module_form[] = ".version 7.8 .target sm_80 .address_size 64\n"
                                  ".visible .entry corners(.param .u64 answers) {\n"
                                  ".reg .b16 h; .reg .b32 r; .reg .b64 d, t, at; .reg .pred p;\n"
                                  "ld.param.u64 at, [answers];\n"
                                  "%s ret; }\n";

static const char corner_form[] =
    "mov.b16 h, 0; mov.b32 r, 0; mov.b64 d, 0; mov.pred p, 0;\n%s%s\n"
    "cvt.u64.u16 t, h; or.b64 d, d, t; cvt.u64.u32 t, r; or.b64 d, d, t; @p mov.b64 d, 1;\n"
    "st.u64 [at+%zu], d;\n";

static CUresult load_body(CUmodule *module, const char *body) {
    char *ptx = format_text(module_form, body);
    CUresult result = cuda.cuModuleLoadData(module, ptx);
    free(ptx);
    return result;
}

static void corners_have_their_known_answers(void) {
    char *body;
    size_t length;
    FILE *text = open_memstream(&body, &length);
    uint64_t answers[COUNT_OF(corners)] = {0};
    for (size_t i = 0; i < COUNT_OF(corners); i++)
        fprintf(text, corner_form, corners[i].ptx, corners[i].ptx[0] == '{' ? "" : ";",
                i * sizeof *answers);
    fclose(text);
    enter_device(0);
    CUmodule module;
    SUCCEED(load_body(&module, body));
    free(body);
    CUdeviceptr place = upload(answers, sizeof answers);
    SUCCEED(run_kernel(find_function(module, "corners"), 1, 1, (void *[]){&place}));
    download(answers, place, sizeof answers);
    bool all_right = true;
    for (size_t i = 0; i < COUNT_OF(corners); i++) {
        if (answers[i] != corners[i].answer) {
            printf("%s gave %#" PRIx64 "\n", corners[i].ptx, answers[i]);
            all_right = false;
        }
    }
    REQUIRE(all_right);
}

static void the_unknown_is_refused(void) {
    static const char *const unknown[] = {
        "bogus.b32 r, r;",           /* an opcode */
        "add.sat.s32 r, r, r;",      /* a modifier */
        "add.rn.ftz.f32 r, r, r;",   /* one that only other opcodes have */
        "add.s32.s32 r, r, r;",      /* one too many */
        "fma.f32 r, r, r, r;",       /* one too few */
        "add.b32 r, r, r;",          /* a type */
        "add.s32 r, r;",             /* too few operands */
        "ld.global.v2.u32 r, [at];", /* operands of the wrong shape */
        "mov.u32 r, %clock;",        /* a special register */
        "mov.u32 r, r1;",            /* an undeclared one */
        "mov.f32 r, 1.5;",           /* a kind of literal */
        "bra nowhere;",              /* a label */
        "call.uni vprintf, (r);",    /* a function */
        ".maxnreg 32;",              /* a directive */
    };
    enter_device(0);
    CUmodule module;
    SUCCEED(load_body(&module, "add.s32 r, r, r;"));
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        if (load_body(&module, unknown[i]) != CUDA_ERROR_INVALID_PTX)
            abandon(__FILE__, __LINE__, unknown[i]);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(corners_have_their_known_answers), .on_gpu_too = true},
        {SCENARIO(the_unknown_is_refused), .says = ".ptx:5: unknown instruction add.sat.s32"},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
