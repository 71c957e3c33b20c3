/* EXIF and XMP, which the codecs' targets reach only through a whole file. */
#include "codec/orientation.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const stoker_bytes input = {data, size};
    const int from_exif = orientation_from_exif(input);
    const int from_xmp = orientation_from_xmp(input);
    if (from_exif < 0 || from_exif > LAST_ORIENTATION || from_xmp < 0 ||
        from_xmp > LAST_ORIENTATION) {
        abort();
    }
    return 0;
}
