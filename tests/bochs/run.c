/* Runs a static x86-64 Linux program in Bochs, on a CPU with AVX-512, as qemu-user would run it:
 * standard input, output and error pass through, and so does the exit status. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "bochs/mailbox.h"
#include "machine/child.h"

/* Few instructions to the second make the disk's delays short. The keyboard is seldom polled. */
static const char SETTINGS[] = "megs: %d\n"
                               "cpu: model=tigerlake, ips=1000000, reset_on_triple_fault=0\n"
                               "romimage: file=\"%s\"\n"
                               "ata0-master: type=disk, mode=flat, path=disk\n"
                               "boot: disk\n"
                               "pci: enabled=0\n"
                               "keyboard: serial_delay=10000000\n"
                               "display_library: term\n"
                               "plugin_ctrl: speaker=0\n"
                               "sound: driver=dummy\n"
                               "magic_break: enabled=1\n"
                               "panic: action=fatal\n"
                               "info: action=ignore\n";

static char folder[4096];

static void require(bool holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static void remove_folder(void) {
    const char *const names[] = {"disk", "disk.lock", "settings", "log", NULL};
    for (const char *const *name = names; *name; name++)
        unlink(*name);
    rmdir(folder);
}

static void enter_new_folder(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/wick-bochs-XXXXXX", parent ? parent : "/tmp");
    require(mkdtemp(folder) && chdir(folder) == 0, folder);
    atexit(remove_folder);
}

/* Copies from the start of one file to the current position of another. */
static void copy_file(int from, int to) {
    char block[65536];
    off_t offset = 0;
    for (ssize_t length; (length = pread(from, block, sizeof block, offset)) > 0; offset += length)
        require(write(to, block, (size_t)length) == length, "cannot copy a file");
}

static int create_file(const char *name) {
    int file = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    require(file >= 0, name);
    return file;
}

static int make_disk(int program) {
    const off_t cylinder_bytes = 16 * 63 * SECTOR_BYTES;
    int disk = create_file("disk");
    lseek(disk, sizeof(mailbox), SEEK_SET);
    copy_file(program, disk);
    off_t cylinders = lseek(disk, 0, SEEK_CUR) / cylinder_bytes + 1;
    require(ftruncate(disk, cylinders * cylinder_bytes) == 0, "disk");
    return disk;
}

/* Skips the debugger's text up to its prompt, such as "<bochs:12>". False if Bochs has gone. */
static bool await_prompt(const child *bochs) {
    static const char opening[] = "<bochs:";
    size_t matched = 0;
    for (int letter; (letter = getc(bochs->output)) != EOF;) {
        if (opening[matched])
            matched = letter == opening[matched] ? matched + 1 : 0;
        else if (letter == '>')
            return true;
    }
    return false;
}

static void command(const child *bochs, const char *text) {
    fprintf(bochs->input, "%s\n", text);
    fflush(bochs->input);
}

static void print_fault(const mailbox *mail) {
    fprintf(stderr, "Bochs: the instruction at 0x%" PRIx64 " raised ", mail->instruction);
    if (mail->number == 14)
        fprintf(stderr, "a page fault at 0x%" PRIx64 "\n", mail->address);
    else
        fprintf(stderr, "exception %d\n", (int)mail->number);
}

/* Deals with the guest's message. Returns its exit status, or -1 while it runs. */
static int serve(int disk) {
    static mailbox mail;
    const size_t header = offsetof(mailbox, data);
    require(pread(disk, &mail, header, 0) > 0, "disk");
    require(pread(disk, mail.data, mail.length, (off_t)header) == mail.length, "disk");
    int output = mail.descriptor == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO;
    require(mail.length == 0 || write(output, mail.data, mail.length) == mail.length, "output");
    ssize_t length = 0;
    switch (mail.kind) {
    case MESSAGE_OUTPUT: break;
    case MESSAGE_READ:
        length = read(STDIN_FILENO, mail.data, (size_t)mail.number);
        require(length >= 0, "input");
        break;
    case MESSAGE_EXIT: return mail.number & 0xFF;
    case MESSAGE_FAULT: print_fault(&mail); return EXIT_FAILURE;
    default: fprintf(stderr, "Bochs stopped with no message from the guest\n"); return EXIT_FAILURE;
    }
    mail.kind = MESSAGE_NONE;
    mail.length = (uint32_t)length;
    require(pwrite(disk, &mail, header + mail.length, 0) > 0, "disk");
    return -1;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: wick_bochs BOCHS ROM PROGRAM\n");
        return EXIT_FAILURE;
    }
    char rom[4096];
    require(realpath(argv[2], rom), argv[2]);
    int program = open(argv[3], O_RDONLY | O_CLOEXEC);
    require(program >= 0, argv[3]);
    enter_new_folder();
    int disk = make_disk(program), log = create_file("log");
    require(dprintf(create_file("settings"), SETTINGS, GUEST_MEGABYTES, rom) > 0, "settings");

    setenv("TERM", "vt100", 1); /* for a screen that nothing is drawn on */
    child bochs = start_child((char *[]){argv[1], "-q", "-f", "settings", NULL}, log);
    int status = -1;
    bool alive = await_prompt(&bochs);
    remove_folder(); /* the files are open by now, and nothing is left behind if this is killed */
    while (alive && status < 0) {
        command(&bochs, "c");
        alive = await_prompt(&bochs);
        if (alive)
            status = serve(disk);
    }
    command(&bochs, "q");
    finish_child(&bochs);
    if (status < 0) {
        fprintf(stderr, "Bochs ended early. Its log:\n");
        copy_file(log, STDERR_FILENO);
    }
    return status < 0 ? EXIT_FAILURE : status;
}
