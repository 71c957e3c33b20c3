# stoker_codecs: the image libraries.

include(CheckSymbolExists)

option(STOKER_LIBDEFLATE "Inflate PNG with libdeflate if it is present; otherwise with zlib" ON)
option(STOKER_WEBP "Decode WebP with libwebp if it is present; otherwise through the hook" ON)
option(STOKER_ZSTD "Pack and unpack chunks with libzstd if it is present; otherwise with numcodecs" ON)

find_package(JPEG QUIET)
find_package(ZLIB QUIET)
if(JPEG_FOUND)
    # Other libjpegs cannot crop, and give other pixels.
    set(CMAKE_REQUIRED_INCLUDES ${JPEG_INCLUDE_DIRS})
    check_symbol_exists(LIBJPEG_TURBO_VERSION_NUMBER jconfig.h JPEG_IS_TURBO)
endif()
if(NOT JPEG_FOUND OR NOT JPEG_IS_TURBO OR NOT ZLIB_FOUND)
    unset(JPEG_IS_TURBO CACHE)
    message(FATAL_ERROR
        "Stoker needs libjpeg-turbo and zlib, with their headers, and is faster with libdeflate, "
        "libwebp and zstd. To install them:\n"
        "  Debian, Ubuntu:  sudo apt-get install libjpeg-dev zlib1g-dev libdeflate-dev "
        "libwebp-dev libzstd-dev\n"
        "  Fedora, RHEL:    sudo dnf install libjpeg-turbo-devel zlib-devel libdeflate-devel "
        "libwebp-devel libzstd-devel\n"
        "  conda:           conda install -c conda-forge libjpeg-turbo zlib libdeflate libwebp "
        "zstd\n")
endif()

add_library(stoker_codecs INTERFACE)
target_link_libraries(stoker_codecs INTERFACE JPEG::JPEG ZLIB::ZLIB)

# Links the libraries and defines STOKER_HAVE_<name>, if they and their header are all present.
function(stoker_optional_codec name header)
    find_path(${name}_INCLUDE_DIR ${header})
    set(paths "")
    foreach(library ${ARGN})
        find_library(${library}_LIBRARY ${library})
        list(APPEND paths ${${library}_LIBRARY})
    endforeach()
    if(NOT STOKER_${name} OR NOT ${name}_INCLUDE_DIR OR paths MATCHES "-NOTFOUND")
        message(STATUS "Building without ${name}")
        return()
    endif()
    target_include_directories(stoker_codecs SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
    target_link_libraries(stoker_codecs INTERFACE ${paths})
    target_compile_definitions(stoker_codecs INTERFACE STOKER_HAVE_${name})
endfunction()

stoker_optional_codec(LIBDEFLATE libdeflate.h deflate)
stoker_optional_codec(WEBP webp/demux.h webpdemux webp)
stoker_optional_codec(ZSTD zstd.h zstd)
