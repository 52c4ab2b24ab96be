/* What tests can ask the emulator that a real driver would not tell them. */
#ifndef WICK_EMULATOR_COUNTERS_H
#define WICK_EMULATOR_COUNTERS_H

typedef struct emulator_counters {
    long launches;    /* accepted so far */
    long pending;     /* launches and copies that are queued and have not run */
    long waits;       /* calls that would have blocked the host until the device was done */
    long allocations; /* not yet freed */
    long modules;     /* not yet unloaded */
    long cubins;      /* loaded so far */
    long wide_reads;  /* of 16 bytes of global memory, so far */
    long wide_writes; /* likewise */
} emulator_counters;

/* Exported by the emulator alone: look it up with dlsym. */
__attribute__((visibility("default"))) emulator_counters emulator_count(void);

#endif
