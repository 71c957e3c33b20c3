# The harness needs no image library, so that it can be cross-compiled and run under an emulator.

option(STOKER_SIMDE "Also check the AVX-512 kernels through SIMDe, on any CPU with AVX2" OFF)

file(GLOB harness_sources CONFIGURE_DEPENDS *.c)
add_executable(check_kernels ${harness_sources})
target_link_libraries(check_kernels PRIVATE stoker_kernels)
add_test(NAME check_kernels COMMAND check_kernels)

if(STOKER_SIMDE)
    # The linker takes these objects, and so never asks the library for its own.
    file(GLOB emulated_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernel/portable/*.c
         ${PROJECT_SOURCE_DIR}/src/kernel/x86/*_avx512.c)
    add_executable(check_kernels_simde ${harness_sources} ${emulated_sources})
    target_include_directories(check_kernels_simde BEFORE PRIVATE simde)
    target_compile_definitions(check_kernels_simde PRIVATE EMULATED_AVX512 KERNEL_LEVEL=avx512)
    # Optimising SIMDe's loops fully takes far longer than running them.
    target_compile_options(check_kernels_simde PRIVATE -O1 -g0 -Wno-psabi)
    target_link_libraries(check_kernels_simde PRIVATE stoker_kernels)
    add_test(NAME check_kernels_simde COMMAND check_kernels_simde)
endif()
