# stoker._core, built against the stable ABI of Python 3.11.

file(GLOB binding_sources CONFIGURE_DEPENDS python/binding/*.c)
add_library(_core MODULE ${binding_sources})
stoker_embed(_core)
target_link_libraries(_core PRIVATE Python::Module)
target_compile_definitions(_core PRIVATE Py_LIMITED_API=0x030B0000)
set_target_properties(_core PROPERTIES PREFIX "" SUFFIX ".abi3.so"
                                       INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
    install(TARGETS _core LIBRARY DESTINATION stoker COMPONENT python)
else()
    # A development build puts the module into a package folder, to be imported from there.
    set(STOKER_MODULE_FOLDER ${PROJECT_SOURCE_DIR}/python/stoker CACHE PATH "Where _core goes")
    set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${STOKER_MODULE_FOLDER})
endif()
