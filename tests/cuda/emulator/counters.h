/* What tests can ask the emulator that a real driver would not tell them. */
#ifndef WICK_EMULATOR_COUNTERS_H
#define WICK_EMULATOR_COUNTERS_H

/* Summed over every instruction that a warp has run. */
typedef struct emulator_cost {
    long actual;
    long least; /* had the same bytes been side by side, or no two in one bank */
} emulator_cost;

/* tests/python/stand_in.py reads the first four by their places. */
typedef struct emulator_counters {
    long launches;     /* accepted so far */
    long pending;      /* launches and copies that are queued and have not run */
    long waits;        /* calls that would have blocked the host until the device was done */
    long allocations;  /* not yet freed */
    long blocks;       /* in all launches so far */
    long modules;      /* not yet unloaded */
    long cubins;       /* loaded so far */
    long pool_growths; /* allocations for which a pool had kept too little memory */
    long wide_reads;   /* of 16 bytes of global memory, so far */
    long wide_writes;  /* likewise */
    /* These are counted only with WICK_EMULATOR_TRAFFIC=1. An atomic update is a write. */
    emulator_cost sectors_read, sectors_written;       /* of 32 bytes of global memory */
    emulator_cost wavefronts_read, wavefronts_written; /* of shared memory */
} emulator_counters;

/* Exported by the emulator alone: look it up with dlsym. */
__attribute__((visibility("default"))) emulator_counters emulator_count(void);

#endif
