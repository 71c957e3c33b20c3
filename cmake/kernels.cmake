# stoker_kernels: src/base and src/kernel, which need no outside library.
#
# src/kernel/x86/*_avx2.c, *_avx512.c and src/kernel/arm/*.c are written for one instruction set.
# src/kernel/portable/*.c are compiled once for each, with KERNEL_LEVEL set to its name.

set(avx2_flags -mavx2 -mbmi -mbmi2 -mmovbe -mf16c)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vbmi
                 -mavx512vbmi2 -mavx512vnni -mprefer-vector-width=512)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(kernel_levels c avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(kernel_levels c neon)
else()
    set(kernel_levels c)
endif()

file(GLOB base_sources CONFIGURE_DEPENDS src/base/*.c src/kernel/*.c)
add_library(stoker_kernels STATIC ${base_sources})
target_include_directories(stoker_kernels PUBLIC include src)
target_link_libraries(stoker_kernels PUBLIC Threads::Threads m)

# The lanes must be unrolled, in any type of build, and must stay out of the vector registers.
set_source_files_properties(src/kernel/portable/lanes.c PROPERTIES COMPILE_OPTIONS
                            "-O3;-fno-tree-vectorize;-fno-tree-slp-vectorize")

foreach(level ${kernel_levels})
    file(GLOB level_sources CONFIGURE_DEPENDS
         src/kernel/portable/*.c src/kernel/x86/*_${level}.c src/kernel/arm/*_${level}.c)
    add_library(stoker_kernels_${level} OBJECT ${level_sources})
    target_include_directories(stoker_kernels_${level} PRIVATE include src)
    target_compile_options(stoker_kernels_${level} PRIVATE ${${level}_flags})
    target_compile_definitions(stoker_kernels_${level} PRIVATE KERNEL_LEVEL=${level})
    target_sources(stoker_kernels PRIVATE $<TARGET_OBJECTS:stoker_kernels_${level}>)
endforeach()
