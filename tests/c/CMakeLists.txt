# Each test_*.c is a program of its own, which may use the library's internal names.

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    stoker_embed(${name})
    add_test(NAME ${name} COMMAND ${name})
endforeach()
