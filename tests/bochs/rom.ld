/* The guest is the machine's 64 KiB ROM. Its variables are in the RAM below, and start as zeros. */
OUTPUT_FORMAT(binary)
SECTIONS {
    .text 0xF0000 : { *(.boot) *(.text*) *(.rodata*) }
    .reset 0xFFFF0 : { *(.reset) }
    .bss 0x10000 (NOLOAD) : { variables = .; *(.bss*) *(COMMON) variables_end = .; }
    /DISCARD/ : { *(*) }
}
