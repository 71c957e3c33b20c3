/* The native formats that have no checksums. */
#include "codec/bmp.h"
#include "codec/gif.h"
#include "codec/webp.h"
#include "crop_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const stoker_bytes file = {data, size};
    if (gif_codec.matches(file) || bmp_codec.matches(file) || webp_codec.matches(file)) {
        check_crop(file, STOKER_CONTENT_PICTURE);
    }
    return 0;
}
