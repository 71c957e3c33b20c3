# stoker_codecs: the image libraries.

include(CheckSymbolExists)

find_package(JPEG QUIET)
find_package(PNG QUIET)
if(JPEG_FOUND)
    # Other libjpegs cannot crop, and give other pixels.
    set(CMAKE_REQUIRED_INCLUDES ${JPEG_INCLUDE_DIRS})
    check_symbol_exists(LIBJPEG_TURBO_VERSION_NUMBER jconfig.h JPEG_IS_TURBO)
endif()
if(NOT JPEG_FOUND OR NOT JPEG_IS_TURBO OR NOT PNG_FOUND)
    unset(JPEG_IS_TURBO CACHE)
    message(FATAL_ERROR
        "Stoker needs libjpeg-turbo and libpng, with their headers. To install them:\n"
        "  Debian, Ubuntu:  sudo apt-get install libjpeg-dev libpng-dev libwebp-dev\n"
        "  Fedora, RHEL:    sudo dnf install libjpeg-turbo-devel libpng-devel libwebp-devel\n"
        "  conda:           conda install -c conda-forge libjpeg-turbo libpng zlib libwebp\n")
endif()

add_library(stoker_codecs INTERFACE)
target_link_libraries(stoker_codecs INTERFACE JPEG::JPEG PNG::PNG)
