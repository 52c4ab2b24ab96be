/* Memory for a report, which lasts until the command exits, and a hash table that lives in it. */
#ifndef TOOLS_TRACE_CATALOG_H
#define TOOLS_TRACE_CATALOG_H

#include <stddef.h>
#include <stdint.h>

/* Zeroed. */
void *lasting(size_t count, size_t size);
__attribute__((format(printf, 1, 2))) char *lasting_text(const char *format, ...);

/* Takes over text that is to be freed. */
char *made_lasting(char *text);

uint64_t hash_of(const void *bytes, size_t length);

/* Values by their owner, which may be null, and a key. Start from all zeros. */
typedef struct catalog {
    struct catalog_entry **buckets;
    size_t count, capacity;
} catalog;

/* Null if there is none. */
void *look_up(const catalog *in, const void *owner, const void *key, size_t length);

/* Adds a zeroed value of `size` bytes, and returns it. */
void *enter(catalog *in, const void *owner, const void *key, size_t length, size_t size);

#endif
