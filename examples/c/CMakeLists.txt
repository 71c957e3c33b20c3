# cmake -S examples/c -B example -DCMAKE_PREFIX_PATH=<where Stoker was installed>

cmake_minimum_required(VERSION 3.18)
project(stoker_example LANGUAGES C)

# Stoker's own build, which includes this folder, has the target already.
if(NOT TARGET stoker::stoker)
    find_package(stoker REQUIRED)
endif()

add_executable(load_batch load_batch.c)
target_link_libraries(load_batch PRIVATE stoker::stoker)
