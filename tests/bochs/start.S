/* From reset to long mode with AVX-512 enabled, and the entries for system calls and faults. */

#define ROM 0xF0000
#define TOP_TABLE 0x1000 /* then the tables of the two levels below */
#define STACK_TOP 0x10000
#define CODE_SELECTOR 8
#define DATA_SELECTOR 16

    .section .reset, "ax"
    .code16
    ljmp $ROM >> 4, $0
    .org 16

    .section .boot, "ax"
boot:
    cli
    cld
    xor %eax, %eax
    mov %ax, %ds
    mov %ax, %es
    mov $TOP_TABLE, %di
    mov $3 * 4096 / 4, %cx
    rep stosl
    movl $TOP_TABLE + 0x1003, TOP_TABLE
    movl $TOP_TABLE + 0x2003, TOP_TABLE + 0x1000
    movl $0x83, TOP_TABLE + 0x2000 /* the first 2 MiB as one page; guest.c maps the rest */
    mov $TOP_TABLE, %eax
    mov %eax, %cr3

    mov $0x40620, %eax /* OSXSAVE, OSXMMEXCPT, OSFXSR, PAE */
    mov %eax, %cr4
    mov $0xC0000080, %ecx /* EFER: long mode and the syscall instruction */
    mov $0x101, %eax
    xor %edx, %edx
    wrmsr
    lgdtl %cs:descriptors_pointer - boot
    mov $0x80010023, %eax /* paging, write protection, native x87 errors, protected mode */
    mov %eax, %cr0
    ljmpl $CODE_SELECTOR, $long_mode

    .balign 8
descriptors: /* already marked as accessed, since ROM cannot be written */
    .quad 0, 0x00AF9B000000FFFF, 0x00CF93000000FFFF
descriptors_pointer:
    .word descriptors_pointer - descriptors - 1
    .long descriptors

    .code64
long_mode:
    mov $DATA_SELECTOR, %eax
    mov %eax, %ss
    mov $STACK_TOP, %esp
    fninit
    xor %ecx, %ecx /* XCR0: x87, SSE, AVX, the mask registers and all of ZMM */
    mov $0xE7, %eax
    xor %edx, %edx
    xsetbv
    mov $variables, %edi
    mov $variables_end, %ecx
    sub %edi, %ecx
    xor %eax, %eax
    rep stosb
    call run_program

/* The program runs in ring 0 too, so this returns by a jump. It keeps what Linux would. */
    .globl system_call_entry
system_call_entry:
    mov %rsp, STACK_TOP - 8
    mov $STACK_TOP - 8, %esp
    .irp register, rcx, rdi, rsi, rdx, r8, r9, r10
    push %\register
    .endr
    mov %rax, %rcx
    call system_call
    .irp register, r10, r9, r8, rdx, rsi, rdi, rcx
    pop %\register
    .endr
    pop %rsp
    jmp *%rcx

/* One entry of 16 bytes for each exception. None returns. */
    .balign 16
    .globl fault_entries
fault_entries:
    .set vector, 0
    .rept 32
    .balign 16
    mov $vector, %edi
    jmp fault
    .set vector, vector + 1
    .endr
fault:
    mov %rsp, %rsi
    mov %cr2, %rdx
    mov $STACK_TOP, %esp
    call report_fault

    .section .note.GNU-stack, "", @progbits
