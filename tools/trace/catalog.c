/* Lasting memory, and a hash table. */
#include "catalog.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

typedef struct block {
    struct block *earlier;
    max_align_t data[];
} block;

typedef struct catalog_entry {
    struct catalog_entry *next;
    const void *owner;
    void *value;
    uint64_t hash;
    size_t length;
    char key[];
} catalog_entry;

/* Volatile, so that the list is kept for a leak checker to follow. */
static block *volatile blocks;

void *lasting(size_t count, size_t size) {
    block *added = allocate(1, sizeof *added + count * size);
    added->earlier = blocks;
    blocks = added;
    return added->data;
}

char *lasting_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = text_of_list(format, arguments);
    va_end(arguments);
    return made_lasting(text);
}

char *made_lasting(char *text) {
    const size_t size = strlen(text) + 1;
    char *copy = memcpy(lasting(size, 1), text, size);
    free(text);
    return copy;
}

static uint64_t mixed(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

uint64_t hash_of(const void *bytes, size_t length) {
    const char *at = bytes;
    uint64_t hash = length, word;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mixed(hash, word);
    }
    word = 0;
    memcpy(&word, at, length);
    return mixed(mixed(hash, word), 0);
}

void *look_up(const catalog *in, const void *owner, const void *key, size_t length) {
    const uint64_t hash = mixed(hash_of(key, length), (uintptr_t)owner);
    const catalog_entry *entry = in->count ? in->buckets[hash & (in->capacity - 1)] : NULL;
    for (; entry; entry = entry->next)
        if (entry->hash == hash && entry->owner == owner && entry->length == length &&
            memcmp(entry->key, key, length) == 0)
            return entry->value;
    return NULL;
}

static void link_entry(catalog *in, catalog_entry *entry) {
    catalog_entry **bucket = &in->buckets[entry->hash & (in->capacity - 1)];
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(catalog *in) {
    const catalog old = *in;
    in->capacity = old.capacity ? 4 * old.capacity : 64;
    in->buckets = lasting(in->capacity, sizeof(catalog_entry *));
    for (size_t i = 0; i < old.capacity; i++) {
        for (catalog_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(in, entry);
        }
    }
}

void *enter(catalog *in, const void *owner, const void *key, size_t length, size_t size) {
    if (in->count++ == in->capacity)
        grow(in);
    catalog_entry *entry = lasting(1, sizeof *entry + length);
    *entry = (catalog_entry){.owner = owner,
                             .value = lasting(1, size),
                             .hash = mixed(hash_of(key, length), (uintptr_t)owner),
                             .length = length};
    memcpy(entry->key, key, length);
    link_entry(in, entry);
    return entry->value;
}
