# libstoker and its header, for C programs: find_package(stoker) gives stoker::stoker.

include(GNUInstallDirs)

add_library(stoker SHARED $<TARGET_OBJECTS:stoker_core>)
add_library(stoker::stoker ALIAS stoker)
target_link_libraries(stoker PRIVATE stoker_kernels stoker_codecs)
target_include_directories(stoker PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(stoker PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

install(TARGETS stoker EXPORT stoker)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT stoker NAMESPACE stoker:: FILE stoker-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stoker)
