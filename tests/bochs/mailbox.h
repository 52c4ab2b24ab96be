/* The disk that the guest and its runner share: a mailbox, then the program to run.
 * The guest writes a message and stops at a breakpoint. The runner answers and lets it go on. */
#ifndef TESTS_BOCHS_MAILBOX_H
#define TESTS_BOCHS_MAILBOX_H

#include <stddef.h>
#include <stdint.h>

enum {
    GUEST_MEGABYTES = 512,
    SECTOR_BYTES = 512,
    MAILBOX_SECTORS = 128,
    MAILBOX_CAPACITY = MAILBOX_SECTORS * SECTOR_BYTES - 32
};

/* Every message carries the output so far, since a stop costs more than most calls. */
typedef enum message_kind {
    MESSAGE_NONE,
    MESSAGE_OUTPUT, /* nothing more */
    MESSAGE_READ,   /* up to `number` bytes of standard input */
    MESSAGE_EXIT,   /* with status `number` */
    MESSAGE_FAULT   /* exception `number` */
} message_kind;

typedef struct mailbox {
    message_kind kind;
    int32_t number;
    uint32_t descriptor, length;   /* of the data */
    uint64_t instruction, address; /* of a fault */
    unsigned char data[MAILBOX_CAPACITY];
} mailbox;

#endif
