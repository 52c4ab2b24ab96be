/* NVRTC, loaded at first use. */
#ifndef WICK_SRC_CUDA_NVRTC_H
#define WICK_SRC_CUDA_NVRTC_H

#include <wick/failure.h>

enum {
    WICK_BASELINE = 75 /* the oldest architecture that every NVRTC here compiles for */
};

/* A cubin, or PTX with its terminator. Release `data` with free. */
typedef struct wick_image {
    char *data;
    size_t bytes;
} wick_image;

/* What to compile for. Its text is part of a cached kernel's key. */
typedef struct wick_compilation {
    int major;         /* which NVRTC */
    bool makes_cubin;  /* rather than PTX */
    char option[48];   /* NVRTC's option for the architecture */
    char identity[80]; /* that, and NVRTC's full version */
} wick_compilation;

/* Chooses an NVRTC that works and that a driver can follow,
 * and how to compile for an architecture. A cubin is
 * preferred, since a driver refuses PTX from a later toolkit than its own. With `driver_version` 0,
 * chooses PTX for any GPU. */
wick_status wick_nvrtc_choose(const char *who, int driver_version, int architecture,
                              wick_compilation *compilation);

wick_status wick_nvrtc_compile(const char *who, const wick_compilation *compilation,
                               const char *source, wick_image *image);

#endif
