cmake_minimum_required(VERSION 3.18)
project(stoker VERSION 0.1.0 LANGUAGES C)

option(STOKER_PYTHON "Build the Python binding" OFF)
option(STOKER_TESTS "Build the C tests and the example, with warnings as errors" OFF)
option(STOKER_KERNELS_ONLY "Build only the kernels and their harness" OFF)
set(STOKER_SANITIZE "" CACHE STRING "Sanitizers for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contracting a multiply and an add would make float results depend on the instruction set.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -ffp-contract=off
                    -fno-math-errno)
add_compile_definitions(_DEFAULT_SOURCE)
if(STOKER_TESTS)
    add_compile_options(-Werror -g)
endif()
if(STOKER_SANITIZE)
    # Unrolling instrumented kernels at -O3 takes minutes.
    add_compile_options(-O1 -fsanitize=${STOKER_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_compile_definitions(STOKER_SANITIZED)
    add_link_options(-fsanitize=${STOKER_SANITIZE})
endif()

find_package(Threads REQUIRED)
include(cmake/kernels.cmake)
if(STOKER_TESTS)
    enable_testing()
    add_subdirectory(tests/c/kernels)
endif()
if(STOKER_KERNELS_ONLY)
    return()
endif()
include(cmake/codecs.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     src/source/*.c src/codec/*.c src/transform/*.c src/engine/*.c src/order/*.c)
add_library(stoker_core OBJECT ${core_sources})
target_link_libraries(stoker_core PUBLIC stoker_kernels stoker_codecs)

if(STOKER_PYTHON)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
include(cmake/cuda.cmake)

# Links the whole library into a target, internal names included.
function(stoker_embed target)
    target_link_libraries(${target} PRIVATE stoker_core stoker_kernels)
endfunction()

if(STOKER_PYTHON)
    include(cmake/python.cmake)
endif()
if(NOT SKBUILD)
    include(cmake/library.cmake)
endif()
if(STOKER_TESTS)
    add_subdirectory(tests/c)
    add_subdirectory(tests/fuzz)
    if(stoker_has_cuda AND NVJPEG_INCLUDE_DIR)
        add_subdirectory(tests/cuda)
    endif()
    add_subdirectory(examples/c)
endif()
