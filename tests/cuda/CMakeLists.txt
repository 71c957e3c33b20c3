# Stand-ins for NVIDIA's two libraries, so that all of src/cuda runs without a GPU.

add_library(host_driver SHARED host_driver.c)
set_target_properties(host_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default)
add_library(host_nvjpeg SHARED host_nvjpeg.c)
set_target_properties(host_nvjpeg PROPERTIES C_VISIBILITY_PRESET default)
foreach(library host_driver host_nvjpeg)
    target_include_directories(${library} PRIVATE ../../include ../../src ../c)
    target_include_directories(${library} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}
                                                         ${NVJPEG_INCLUDE_DIR})
endforeach()
target_link_libraries(host_driver PRIVATE Threads::Threads)
target_link_libraries(host_nvjpeg PRIVATE host_driver JPEG::JPEG)

add_executable(test_courier test_courier.c)
stoker_embed(test_courier)
target_include_directories(test_courier PRIVATE ../c)
target_link_libraries(test_courier PRIVATE host_driver)
target_compile_definitions(test_courier PRIVATE HOST_NVJPEG="$<TARGET_FILE:host_nvjpeg>")
add_dependencies(test_courier host_nvjpeg)
add_test(NAME test_courier COMMAND test_courier)
