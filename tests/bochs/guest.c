/* Just enough of Linux, on bare metal, to run one static program with one thread.
 * Addresses are physical, and a page is mapped only while the program may touch it. */
#include <elf.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "bochs/mailbox.h"

enum {
    PAGE = 4096,
    MEGABYTE = 1 << 20,
    PRESENT_AND_WRITABLE = 3,

    /* The memory map. Static programs are linked to start at 4 MiB. */
    PAGE_DIRECTORY = 0x3000,
    PAGE_TABLES = MEGABYTE,
    STACK = 2 * MEGABYTE + PAGE,
    STACK_END = 4 * MEGABYTE - PAGE,
    HEAP = 64 * MEGABYTE,
    MAPPINGS = 72 * MEGABYTE,
    MEMORY_END = GUEST_MEGABYTES * MEGABYTE
};

/* In start.S, or called from it. */
extern const char system_call_entry[], fault_entries[];
_Noreturn void run_program(void);
_Noreturn void report_fault(int vector, const uint64_t *frame, uint64_t address);
int64_t system_call(uint64_t first, uint64_t second, uint64_t third, uint64_t number);

static mailbox mail;
static uint64_t heap_end, mappings_end;

static void copy(void *to, const void *from, size_t bytes) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}

static void clear(uint64_t address, size_t bytes) {
    __asm__ volatile("rep stosb" : "+D"(address), "+c"(bytes) : "a"(0) : "memory");
}

static void write_register(uint32_t index, uint64_t value) {
    __asm__ volatile("wrmsr" : : "c"(index), "a"((uint32_t)value), "d"(value >> 32));
}

static size_t at_most(size_t value, size_t limit) {
    return value < limit ? value : limit;
}

static size_t count_units(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit;
}

/* The first ATA disk, by programmed I/O. */
enum {
    DISK_DATA = 0x1F0,
    DISK_COUNT = 0x1F2,   /* then four bytes of the sector's number */
    DISK_COMMAND = 0x1F7, /* the status, when read */
    DISK_READ = 0x20,
    DISK_WRITE = 0x30,
    DISK_BUSY = 0x80,
    DISK_BY_NUMBER = 0xE0
};

static uint8_t disk_status(void) {
    uint8_t status;
    __asm__ volatile("inb %1, %0" : "=a"(status) : "d"((uint16_t)DISK_COMMAND));
    return status;
}

static void wait_for_disk(void) {
    while (disk_status() & DISK_BUSY)
        continue;
}

static void start_transfer(size_t command, size_t sector, size_t count) {
    const size_t fields[] = {count, sector, sector >> 8, sector >> 16, DISK_BY_NUMBER, command};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        __asm__ volatile("outb %0, %1"
                         :
                         : "a"((uint8_t)fields[i]), "d"((uint16_t)(DISK_COUNT + i)));
}

static void transfer(size_t command, size_t sector, void *memory, size_t bytes) {
    size_t count = count_units(bytes, SECTOR_BYTES);
    for (size_t done = 0; done < count; done++) {
        if (done % MAILBOX_SECTORS == 0)
            start_transfer(command, sector + done, at_most(count - done, MAILBOX_SECTORS));
        wait_for_disk();
        size_t words = SECTOR_BYTES / 4;
        if (command == DISK_READ)
            __asm__ volatile("rep insl" : "+D"(memory), "+c"(words) : "d"(DISK_DATA) : "memory");
        else
            __asm__ volatile("rep outsl" : "+S"(memory), "+c"(words) : "d"(DISK_DATA) : "memory");
    }
    wait_for_disk();
}

/* Sends the mailbox, and stops until the runner has dealt with it. */
static void post(message_kind kind, uint64_t number) {
    mail.kind = kind;
    mail.number = (int32_t)number;
    transfer(DISK_WRITE, 0, &mail, offsetof(mailbox, data) + mail.length);
    __asm__ volatile("xchg %%bx, %%bx" : : : "memory");
    mail.length = 0;
}

static int64_t read_input(void *data, size_t wanted) {
    post(MESSAGE_READ, at_most(wanted, MAILBOX_CAPACITY));
    transfer(DISK_READ, 0, &mail, SECTOR_BYTES);
    size_t length = mail.length, bytes = offsetof(mailbox, data) + length;
    if (bytes > SECTOR_BYTES)
        transfer(DISK_READ, 1, (char *)&mail + SECTOR_BYTES, bytes - SECTOR_BYTES);
    copy(data, mail.data, length);
    mail.length = 0;
    return (int64_t)length;
}

static int64_t write_output(uint64_t descriptor, const void *data, size_t length) {
    if (mail.length == MAILBOX_CAPACITY || (mail.length > 0 && mail.descriptor != descriptor))
        post(MESSAGE_OUTPUT, 0);
    length = at_most(length, MAILBOX_CAPACITY - mail.length);
    copy(mail.data + mail.length, data, length);
    mail.descriptor = (uint32_t)descriptor;
    mail.length += (uint32_t)length;
    return (int64_t)length;
}

static _Noreturn void leave(message_kind kind, uint64_t number) {
    for (;;)
        post(kind, number);
}

void report_fault(int vector, const uint64_t *frame, uint64_t address) {
    bool has_error_code = vector == 8 || (vector >= 10 && vector <= 14) || vector == 17;
    mail.instruction = frame[has_error_code];
    mail.address = address;
    leave(MESSAGE_FAULT, (uint64_t)vector);
}

static void set_pages(uint64_t address, size_t bytes, bool mapped) {
    uint64_t *entries = (uint64_t *)PAGE_TABLES, root;
    for (size_t page = address / PAGE; page < count_units(address + bytes, PAGE); page++)
        entries[page] = mapped ? page * PAGE | PRESENT_AND_WRITABLE : 0;
    __asm__ volatile("mov %%cr3, %0; mov %0, %%cr3" : "=r"(root) : : "memory");
}

static void map_zeros(uint64_t address, size_t bytes) {
    set_pages(address, bytes, true);
    clear(address, bytes);
}

/* Addresses are never used again, so that a stale pointer faults. */
static int64_t map_memory(size_t bytes, uint64_t protection) {
    uint64_t address = mappings_end;
    if (bytes > MEMORY_END - address)
        return -ENOMEM;
    mappings_end += count_units(bytes, PAGE) * PAGE;
    map_zeros(address, mappings_end - address);
    set_pages(address, bytes, protection != PROT_NONE);
    return (int64_t)address;
}

static int64_t move_heap_end(uint64_t address) {
    if (address >= HEAP && address < MAPPINGS) {
        if (address > heap_end)
            map_zeros(heap_end, address - heap_end);
        heap_end = address;
    }
    return (int64_t)heap_end;
}

int64_t system_call(uint64_t first, uint64_t second, uint64_t third, uint64_t number) {
    const uint32_t fs_base_register = 0xC0000100;
    const uint64_t set_fs_base = 0x1002;
    switch (number) {
    case SYS_read: return read_input((void *)second, third);
    case SYS_write: return write_output(first, (const void *)second, third);
    case SYS_brk: return move_heap_end(first);
    case SYS_mmap: return map_memory(second, third);
    case SYS_mprotect: set_pages(first, second, third != PROT_NONE); return 0;
    case SYS_munmap: set_pages(first, second, false); return 0;
    case SYS_arch_prctl:
        if (first != set_fs_base)
            return -EINVAL;
        write_register(fs_base_register, second);
        return 0;
    case SYS_futex: return 0;                          /* there is no other thread to wake */
    case SYS_tgkill: leave(MESSAGE_EXIT, 128 + third); /* as a shell reports a signal */
    case SYS_exit_group: leave(MESSAGE_EXIT, first);
    default: return -ENOSYS;
    }
}

static void install_entries(void) {
    static uint64_t gates[32][2];
    const uint64_t code_selector = 8, interrupt_gate = 0x8E;
    for (size_t vector = 0; vector < 32; vector++) {
        uint64_t entry = (uint64_t)fault_entries + 16 * vector;
        gates[vector][0] =
            (entry & 0xFFFF) | code_selector << 16 | interrupt_gate << 40 | entry >> 16 << 48;
    }
    const struct __attribute__((packed)) {
        uint16_t limit;
        void *base;
    } table = {sizeof gates - 1, gates};
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");

    const uint32_t selectors_register = 0xC0000081, entry_register = 0xC0000082;
    write_register(selectors_register, code_selector << 32);
    write_register(entry_register, (uint64_t)system_call_entry);
}

static void install_page_tables(void) {
    uint64_t *directory = (uint64_t *)PAGE_DIRECTORY;
    clear(PAGE_TABLES, MEMORY_END / PAGE * sizeof(uint64_t));
    for (size_t i = 1; i < GUEST_MEGABYTES / 2; i++)
        directory[i] = (PAGE_TABLES + i * PAGE) | PRESENT_AND_WRITABLE;
}

static void load_segment(const Elf64_Phdr *segment) {
    size_t lead = segment->p_offset % SECTOR_BYTES;
    set_pages(segment->p_vaddr, segment->p_memsz, true);
    transfer(DISK_READ, MAILBOX_SECTORS + segment->p_offset / SECTOR_BYTES,
             (void *)(segment->p_vaddr - lead), lead + segment->p_filesz);
    clear(segment->p_vaddr + segment->p_filesz, segment->p_memsz - segment->p_filesz);
}

void run_program(void) {
    static union {
        Elf64_Ehdr header;
        char bytes[PAGE];
    } head;
    install_entries();
    install_page_tables();
    heap_end = HEAP;
    mappings_end = MAPPINGS;

    transfer(DISK_READ, MAILBOX_SECTORS, &head, sizeof head);
    const Elf64_Phdr *segments = (const void *)(head.bytes + head.header.e_phoff);
    for (int i = 0; i < head.header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            load_segment(&segments[i]);

    /* One argument, no environment, and the auxiliary vector. */
    const uint64_t frame[] = {1,         (uint64_t) "program",
                              0,         0,
                              AT_PHDR,   (uint64_t)segments,
                              AT_PHNUM,  head.header.e_phnum,
                              AT_PAGESZ, PAGE,
                              AT_RANDOM, (uint64_t)&head,
                              AT_NULL,   0};
    set_pages(STACK, STACK_END - STACK, true);
    copy((void *)(STACK_END - sizeof frame), frame, sizeof frame);
    __asm__ volatile("mov %0, %%rsp; jmp *%1"
                     :
                     : "r"(STACK_END - sizeof frame), "r"(head.header.e_entry), "d"(0));
    __builtin_unreachable();
}
