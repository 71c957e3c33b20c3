# Adds src/cuda to stoker_core if nvcc is present. Nothing of CUDA is linked: nvcc makes only the
# kernels' fat binary, and the driver and nvJPEG are opened when they are first asked for.

option(STOKER_CUDA "Build for device=\"cuda\" if nvcc is present" ON)
set(STOKER_CUDA_ARCHITECTURE all-major CACHE STRING "For nvcc's -arch")

find_package(CUDAToolkit 12 QUIET)
if(NOT STOKER_CUDA OR NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
    message(STATUS "Building without CUDA")
    target_sources(stoker_core PRIVATE src/cuda/absent/courier.c)
    return()
endif()

# Lines are for compute-sanitizer, and would put this machine's paths into a package.
if(NOT SKBUILD)
    set(line_option -lineinfo)
endif()
set(fat_binary ${PROJECT_BINARY_DIR}/kernels.fatbin)
add_custom_command(
    OUTPUT ${fat_binary}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --fatbin -arch=${STOKER_CUDA_ARCHITECTURE} -std=c++17
            -fmad=false ${line_option} -Xfatbin -compress-all -Wno-deprecated-gpu-targets
            -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src -o ${fat_binary}
            ${PROJECT_SOURCE_DIR}/src/cuda/kernels.cu
    DEPENDS src/cuda/kernels.cu src/cuda/mix.h src/cuda/unpack.h src/engine/parcel.h
            src/kernel/items.h src/base/numbers.h include/stoker.h)
set_source_files_properties(src/cuda/embedded.c PROPERTIES OBJECT_DEPENDS ${fat_binary}
                            COMPILE_DEFINITIONS FAT_BINARY="${fat_binary}")

file(GLOB cuda_sources CONFIGURE_DEPENDS src/cuda/*.c)
find_path(NVJPEG_INCLUDE_DIR nvjpeg.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
          ${Python_SITELIB}/nvidia/cu${CUDAToolkit_VERSION_MAJOR}/include
          ${Python_SITELIB}/nvidia/nvjpeg/include)
if(NVJPEG_INCLUDE_DIR)
    target_include_directories(stoker_core SYSTEM PUBLIC ${NVJPEG_INCLUDE_DIR})
else()
    message(STATUS "Building without nvJPEG")
    list(TRANSFORM cuda_sources REPLACE gpu_jpeg.c absent/gpu_jpeg.c)
endif()
target_sources(stoker_core PRIVATE ${cuda_sources})
target_include_directories(stoker_core SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(stoker_codecs INTERFACE ${CMAKE_DL_LIBS})
set(stoker_has_cuda TRUE)
