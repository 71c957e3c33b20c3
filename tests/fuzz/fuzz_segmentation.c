/* The rasteriser of COCO's polygons and run-length codes. */
#include "crop_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_crop((stoker_bytes){data, size}, STOKER_CONTENT_OBJECT_PLANES);
    check_crop((stoker_bytes){data, size}, STOKER_CONTENT_OBJECT_CLASSES);
    return 0;
}
