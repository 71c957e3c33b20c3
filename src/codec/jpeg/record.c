#include "codec/jpeg/record.h"

#include "base/numbers.h"

#include <string.h>

typedef struct record_head {
    uint64_t checksum;
    uint64_t spacing;
} record_head;

/* The checksum of all that follows it in the record, seeded with that of the file. */
static uint64_t checksum_of(stoker_bytes record, stoker_bytes file) {
    const stoker_bytes rest = {record.data + sizeof(uint64_t), record.size - sizeof(uint64_t)};
    return stoker_checksum(rest, stoker_checksum(file, 0));
}

size_t record_size(const scan *image) {
    return sizeof(record_head) + (size_t)image->entry_count * sizeof(entry_point);
}

void record_write(const scan *image, stoker_bytes file, uint8_t *record) {
    const stoker_bytes whole = {record, record_size(image)};
    const record_head head = {.spacing = (uint64_t)image->spacing};
    memcpy(record, &head, sizeof head);
    memcpy(record + sizeof head, image->entries, whole.size - sizeof head);
    const uint64_t checksum = checksum_of(whole, file);
    memcpy(record, &checksum, sizeof checksum);
}

void record_load(stoker_bytes record, stoker_bytes file, scan *image, arena *memory) {
    record_head head;
    if (record.size <= sizeof head) {
        return;
    }
    memcpy(&head, record.data, sizeof head);
    if (head.spacing < 1 || head.spacing > (uint64_t)image->header.mcu_columns) {
        return;
    }
    const int32_t count = DIVIDE_UP(frame_mcus(&image->header), (int32_t)head.spacing);
    const size_t size = (size_t)count * sizeof(entry_point);
    if (record.size != sizeof head + size || head.checksum != checksum_of(record, file)) {
        return;
    }
    entry_point *const entries =
        count > image->entry_count ? arena_allocate(memory, size, 1) : image->entries;
    if (entries) {
        image->entries = memcpy(entries, record.data + sizeof head, size);
        image->entry_count = count;
        image->spacing = (int32_t)head.spacing;
        image->state = SCAN_READY;
    }
}
