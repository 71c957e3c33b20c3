/* Whatever libjpeg would refuse, or read in a way of its own, is left to it as irregular. */
#include "codec/jpeg/frame.h"

#include "base/numbers.h"
#include "codec/orientation.h"
#include "kernel/huffman.h"

enum { TABLE_SLOTS = 4, LIBJPEG_LONGEST_SIDE = 65500, ADOBE_YCBCR = 1 };

typedef struct segments {
    stoker_bytes frame_header;
    stoker_bytes scan_header;
    const uint8_t *quantizers[TABLE_SLOTS];
    bool wide_quantizers[TABLE_SLOTS];
    stoker_bytes codes[2][TABLE_SLOTS]; /* DC, then AC */
    int32_t restart_interval;
    bool jfif;
    int adobe_transform; /* -1 without that marker */
    stoker_bytes exif;
    stoker_bytes xmp;
} segments;

static bool starts_with(stoker_bytes bytes, const char *prefix, size_t length) {
    return bytes.size >= length && memcmp(bytes.data, prefix, length) == 0;
}

static stoker_bytes after(stoker_bytes bytes, size_t count) {
    return (stoker_bytes){bytes.data + count, bytes.size - count};
}

static bool note_quantizers(segments *found, stoker_bytes body) {
    while (body.size > 0) {
        const int slot = body.data[0] & 15;
        const int precision = body.data[0] >> 4;
        const size_t size = precision ? 1 + 128 : 1 + 64;
        if (slot >= TABLE_SLOTS || precision > 1 || size > body.size) {
            return false;
        }
        found->quantizers[slot] = body.data + 1;
        found->wide_quantizers[slot] = precision;
        body = after(body, size);
    }
    return true;
}

static bool note_codes(segments *found, stoker_bytes body) {
    while (body.size > LONGEST_CODE) {
        const int slot = body.data[0] & 15;
        const int kind = body.data[0] >> 4;
        size_t symbols = 0;
        for (int length = 1; length <= LONGEST_CODE; length++) {
            symbols += body.data[length];
        }
        const size_t size = LONGEST_CODE + symbols;
        if (slot >= TABLE_SLOTS || kind > 1 || symbols > 256 || 1 + size > body.size) {
            return false;
        }
        found->codes[kind][slot] = (stoker_bytes){body.data + 1, size};
        body = after(body, 1 + size);
    }
    return body.size == 0;
}

static void note_application(segments *found, int marker, stoker_bytes body) {
    static const char xmp[] = "http://ns.adobe.com/xap/1.0/";
    if (marker == APP0 && body.size >= 14 && starts_with(body, "JFIF", 5)) {
        found->jfif = true;
    } else if (marker == APP14 && body.size >= 12 && starts_with(body, "Adobe", 5)) {
        found->adobe_transform = body.data[11];
    } else if (marker == APP1 && !found->exif.data && starts_with(body, "Exif\0", 6)) {
        found->exif = body;
    } else if (marker == APP1 && starts_with(body, xmp, sizeof xmp)) {
        found->xmp = body;
    }
}

/* False if the segment makes the file irregular. */
static bool note_segment(segments *found, int marker, stoker_bytes body) {
    switch (marker) {
    case BASELINE_FRAME:
    case EXTENDED_FRAME: {
        const bool first = !found->frame_header.data;
        found->frame_header = body;
        return first;
    }
    case START_OF_SCAN:
        found->scan_header = body;
        return found->frame_header.data != NULL;
    case QUANTIZERS:
        return note_quantizers(found, body);
    case HUFFMAN_TABLES:
        return note_codes(found, body);
    case RESTART_INTERVAL:
        found->restart_interval = body.size == 2 ? load_be16(body.data) : 0;
        return body.size == 2;
    default:
        note_application(found, marker, body);
        return (marker >= APP0 && marker <= APP15) || marker == COMMENT;
    }
}

/* Walks up to the first scan even in an irregular file, for its orientation. */
static bool find_segments(stoker_bytes file, segments *found) {
    bool regular = true;
    for (size_t place = 2; place + 4 <= file.size && !found->scan_header.data;) {
        const int marker = file.data[place + 1];
        if (file.data[place] != 0xff || marker == 0xff || marker == 0) {
            place++; /* stray bytes and fill */
            continue;
        }
        const size_t length = load_be16(file.data + place + 2);
        if (marker == 1 || (marker >= FIRST_RESTART && marker <= END_OF_IMAGE) || length < 2) {
            regular = false;
            place += 2;
            continue;
        }
        if (place + 2 + length > file.size) {
            return false;
        }
        regular &= note_segment(found, marker, (stoker_bytes){file.data + place + 4, length - 2});
        place += 2 + length;
    }
    return regular && found->scan_header.data;
}

/* Three bytes a component: its identifier, its sampling and its quantizers' slot. */
static bool read_sampling(const segments *found, const uint8_t *described, frame *parsed) {
    const int across = described[1] >> 4;
    const int down = described[1] & 15;
    if (parsed->component_count == 1) {
        parsed->luma_across = parsed->luma_down = 1;
        return across >= 1 && across <= 4 && down >= 1 && down <= 4;
    }
    parsed->luma_across = across;
    parsed->luma_down = down;
    const bool named_rgb = described[0] == 'R' && described[3] == 'G' && described[6] == 'B';
    const bool ycbcr = found->jfif || found->adobe_transform == ADOBE_YCBCR ||
                       (found->adobe_transform < 0 && !named_rgb);
    const bool distinct = described[0] != described[3] && described[0] != described[6] &&
                          described[3] != described[6];
    /* libjpeg upsamples fewer than three columns of chroma by repeating them. */
    const bool halved = across == 2 && (down == 1 || down == 2) && parsed->width > 4;
    return ycbcr && distinct && described[4] == 0x11 && described[7] == 0x11 &&
           (described[1] == 0x11 || halved);
}

static bool read_component(const segments *found, const uint8_t *described, const uint8_t *scanned,
                           frame_component *component) {
    const int slot = described[2];
    const int dc_slot = scanned[1] >> 4;
    const int ac_slot = scanned[1] & 15;
    if (scanned[0] != described[0] || slot >= TABLE_SLOTS || dc_slot >= TABLE_SLOTS ||
        ac_slot >= TABLE_SLOTS) {
        return false;
    }
    *component = (frame_component){found->quantizers[slot], found->wide_quantizers[slot],
                                   found->codes[0][dc_slot], found->codes[1][ac_slot]};
    return component->quantizers && component->dc_code.data && component->ac_code.data;
}

static bool read_headers(const segments *found, frame *parsed) {
    const stoker_bytes header = found->frame_header;
    const stoker_bytes scan = found->scan_header;
    const size_t count = header.size >= 6 ? header.data[5] : 0;
    if ((count != 1 && count != 3) || header.size != 6 + 3 * count || header.data[0] != 8 ||
        scan.size != 4 + 2 * count || scan.data[0] != count) {
        return false;
    }
    parsed->height = load_be16(header.data + 1);
    parsed->width = load_be16(header.data + 3);
    parsed->component_count = (int32_t)count;
    if (MIN(parsed->width, parsed->height) < 1 ||
        MAX(parsed->width, parsed->height) > LIBJPEG_LONGEST_SIDE ||
        !read_sampling(found, header.data + 6, parsed)) {
        return false;
    }
    for (size_t index = 0; index < count; index++) {
        if (!read_component(found, header.data + 6 + 3 * index, scan.data + 1 + 2 * index,
                            &parsed->components[index])) {
            return false;
        }
    }
    parsed->mcu_columns = DIVIDE_UP(parsed->width, parsed->luma_across * BLOCK_SIDE);
    parsed->mcu_rows = DIVIDE_UP(parsed->height, parsed->luma_down * BLOCK_SIDE);
    parsed->restart_interval = found->restart_interval;
    return true;
}

void frame_parse(stoker_bytes file, frame *parsed) {
    segments found = {.adobe_transform = -1};
    *parsed = (frame){0};
    parsed->regular = find_segments(file, &found) && read_headers(&found, parsed);
    if (found.scan_header.data) {
        const uint8_t *const start = found.scan_header.data + found.scan_header.size;
        parsed->scan = after(file, (size_t)(start - file.data));
    }
    int orientation = orientation_from_exif(found.exif);
    if (orientation == 0 && found.xmp.data) {
        orientation = orientation_from_xmp(found.xmp);
    }
    parsed->orientation = MAX(orientation, 1);
}
