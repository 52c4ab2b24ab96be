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
    {"dp2a.lo.s32.s32 r, 0xFFFF0002, 0x7F7FFD05, 1", 1 + 2 * 5 + 3},
    {"dp2a.hi.u32.s32 r, 0xFFFF0002, 0x01FF7F7F, 0", 65535 - 2},
    {"lop3.b32 r, 0xF0, 0xCC, 0xAA, 0x1A", 0x1A},
    {"lop3.b32 r, 0x1234, 0x0F0F, 0x6400, 0xEA", 0x6604},
    {"{ .reg .b32 x<2>; mov.b32 x0, 0x3C004000; mov.b32 x1, 0x42004400; sub.f16x2 r, x0, x1; } ",
     0xC000C000},
    {"mov.b32 r, 0x80004200; add.rn.f16x2 r, r, r", 0x80004600},
    {"mov.b32 r, 0x7BFF0C00; mul.f16x2 r, r, r", 0x7C000001},
    /* A tie, but for a term too small for even f64 to hold beside it. */
    {"{ .reg .b32 x<3>; mov.b32 x0, 0x3F883F88; mov.b32 x1, 0x3F883F88; mov.b32 x2, 0x00018001;"
     "  fma.rn.bf16x2 r, x0, x1, x2; } ",
     0x3F913F90},
    {"st.global.L1::no_allocate.u32 [at+4088], 7;"
     "ld.global.L1::evict_last.L2::128B.u32 r, [at+4088]",
     7},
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

static const char module_form[] = ".version 7.8 .target sm_%d .address_size 64\n"
                                  ".visible .entry corners(.param .u64 answers) {\n"
                                  ".reg .b16 h; .reg .b32 r; .reg .b64 d, t, at; .reg .pred p;\n"
                                  "ld.param.u64 at, [answers];\n"
                                  "%s ret; }\n";

static const char corner_form[] =
    "mov.b16 h, 0; mov.b32 r, 0; mov.b64 d, 0; mov.pred p, 0;\n%s%s\n"
    "cvt.u64.u16 t, h; or.b64 d, d, t; cvt.u64.u32 t, r; or.b64 d, d, t; @p mov.b64 d, 1;\n"
    "st.u64 [at+%zu], d;\n";

static CUresult load_body(CUmodule *module, int target, const char *body) {
    char *ptx = format_text(module_form, target, body);
    CUresult result = cuda.cuModuleLoadData(module, ptx);
    free(ptx);
    return result;
}

static void corners_have_their_known_answers(void) {
    char *body;
    size_t length;
    FILE *text = open_memstream(&body, &length);
    uint64_t answers[512] = {0}; /* the last is for corners to use */
    for (size_t i = 0; i < COUNT_OF(corners); i++)
        fprintf(text, corner_form, corners[i].ptx, corners[i].ptx[0] == '{' ? "" : ";",
                i * sizeof *answers);
    fclose(text);
    enter_device(0);
    CUmodule module;
    SUCCEED(load_body(&module, 80, body));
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
        "bogus.b32 r, r;",                            /* an opcode */
        "add.sat.s32 r, r, r;",                       /* a modifier */
        "add.rn.ftz.f32 r, r, r;",                    /* one that only other opcodes have */
        "add.s32.s32 r, r, r;",                       /* one too many */
        "fma.f32 r, r, r, r;",                        /* one too few */
        "add.b32 r, r, r;",                           /* a type */
        "add.s32 r, r;",                              /* too few operands */
        "ld.global.v2.u32 r, [at];",                  /* operands of the wrong shape */
        "mov.u32 r, %clock;",                         /* a special register */
        "mov.u32 r, r1;",                             /* an undeclared one */
        "mov.f32 r, 1.5;",                            /* a kind of literal */
        "bra nowhere;",                               /* a label */
        "call.uni vprintf, (r);",                     /* a function */
        ".maxnreg 32;",                               /* a directive */
        "cp.async.ca.shared.global [r], [at], 4, p;", /* a predicate where a size may be */
    };
    enter_device(0);
    CUmodule module;
    SUCCEED(load_body(&module, 80, "add.s32 r, r, r;"));
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        if (load_body(&module, 80, unknown[i]) != CUDA_ERROR_INVALID_PTX)
            abandon(__FILE__, __LINE__, unknown[i]);
}

static void the_too_new_is_refused(void) {
    static const struct {
        const char *ptx;
        int too_old, oldest;
    } cases[] = {
        {"cp.async.ca.shared.global [r], [at], 4;", 75, 80},
        {"cp.async.wait_all;", 75, 80},
        {"redux.sync.add.u32 r, r, -1;", 75, 80},
        {"cvt.rn.bf16.f32 h, r;", 75, 80},
        {"ld.global.L2::256B.u32 r, [at];", 75, 80},
        {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r}, [r];", 70, 75},
        {"mma.sync.aligned.m16n8k16.row.col.s32.s8.u8.s32 {r, r, r, r}, {r, r}, {r}, {r, r, r, r};",
         75, 80},
        {"mul.bf16x2 r, r, r;", 89, 90},
    };
    enter_device(0);
    CUmodule module;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (load_body(&module, cases[i].too_old, cases[i].ptx) != CUDA_ERROR_INVALID_PTX ||
            load_body(&module, cases[i].oldest, cases[i].ptx) != CUDA_SUCCESS)
            abandon(__FILE__, __LINE__, cases[i].ptx);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(corners_have_their_known_answers), .on_gpu_too = true},
        {SCENARIO(the_unknown_is_refused), .says = ".ptx:5: unknown instruction add.sat.s32"},
        {SCENARIO(the_too_new_is_refused), .environment = "WICK_EMULATOR_CAPABILITY=91",
         .says = "cp.async.wait_all needs sm_80, but the target is sm_75"},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
