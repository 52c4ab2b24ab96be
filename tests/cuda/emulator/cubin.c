/* Cubins are machine code, which cannot be run here: but they are ELF, and can be looked into. */
#include <elf.h>
#include <string.h>

#include "driver.h"

#define READ_AT(object, image, offset)                                                             \
    memcpy(&(object), (const char *)(image) + (offset), sizeof(object))

enum {
    CUDA_13_ABI = 8,   /* in e_ident; it moved the architecture up one byte of e_flags */
    KERNEL_MARK = 0x10 /* in a symbol's st_other */
};

bool is_cubin(const void *image) {
    return strncmp(image, ELFMAG, SELFMAG) == 0;
}

static Elf64_Shdr section(const void *image, const Elf64_Ehdr *header, size_t index) {
    Elf64_Shdr found;
    READ_AT(found, image, header->e_shoff + index * sizeof found);
    return found;
}

CUresult check_cubin(const void *image, size_t *bytes) {
    Elf64_Ehdr header;
    READ_AT(header, image, 0);
    if (header.e_machine != EM_CUDA)
        return refuse(CUDA_ERROR_INVALID_IMAGE, "the ELF image is not a cubin");
    bool new_abi = header.e_ident[EI_ABIVERSION] >= CUDA_13_ABI;
    int capability = (u8)(header.e_flags >> (new_abi ? 8 : 0));
    if (capability / 10 != settings.capability / 10 || capability > settings.capability)
        return refuse(CUDA_ERROR_NO_BINARY_FOR_GPU, "a cubin for sm_%d on a device of sm_%d",
                      capability, settings.capability);
    if (new_abi && settings.driver < 13000)
        return refuse(CUDA_ERROR_INVALID_IMAGE, "a cubin of CUDA 13 is too new for driver %d",
                      settings.driver);
    /* The two tables of headers come last. */
    size_t sections_end = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    size_t segments_end = header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr);
    *bytes = sections_end > segments_end ? sections_end : segments_end;
    return CUDA_SUCCESS;
}

bool cubin_has_kernel(const void *image, const char *name) {
    Elf64_Ehdr header;
    READ_AT(header, image, 0);
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr table = section(image, &header, i);
        if (table.sh_type != SHT_SYMTAB)
            continue;
        const char *names = (const char *)image + section(image, &header, table.sh_link).sh_offset;
        for (size_t offset = 0; offset < table.sh_size; offset += sizeof(Elf64_Sym)) {
            Elf64_Sym symbol;
            READ_AT(symbol, image, table.sh_offset + offset);
            if (symbol.st_other & KERNEL_MARK && strcmp(names + symbol.st_name, name) == 0)
                return true;
        }
    }
    return false;
}
