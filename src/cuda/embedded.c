/* Holds the fat binary that nvcc made of kernels.cu. */
__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        ".globl stoker_cuda_kernels\n"
        ".hidden stoker_cuda_kernels\n"
        "stoker_cuda_kernels:\n"
        ".incbin \"" FAT_BINARY "\"\n"
        ".popsection");
