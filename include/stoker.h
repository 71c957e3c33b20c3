/* Stoker's C API: decode, transform and batch training data on native threads.
 *
 * A function that can fail returns a status and explains it in the caller's stoker_error.
 * Arguments are borrowed for the length of the call unless a comment says otherwise. */
#ifndef STOKER_H
#define STOKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STOKER_API __attribute__((visibility("default")))

/* ---- Status ---- */

typedef enum stoker_status {
    STOKER_OK = 0,
    STOKER_BAD_SAMPLE,  /* the data is damaged, or past a limit */
    STOKER_STORAGE,     /* a file cannot be read, or changed after it was indexed */
    STOKER_INVALID,     /* an argument is impossible, or does not suit the sample */
    STOKER_UNSUPPORTED, /* no native decoder takes this format, and there is no hook */
    STOKER_NO_MEMORY,
    STOKER_HOOK_FAILED,
    STOKER_CANCELLED,
    STOKER_DEVICE, /* CUDA is missing, or has failed */
} stoker_status;

typedef struct stoker_error {
    int32_t code; /* errno or 0 after STOKER_STORAGE; the hook's own after STOKER_HOOK_FAILED */
    char message[252];
} stoker_error;

/* The kernels in use: "c", "avx2", "avx512" or "neon". The environment variable STOKER_SIMD
 * forces one; naming one that this CPU lacks is an error. */
STOKER_API stoker_status stoker_simd_level(const char **name, stoker_error *error);

/* ---- Bytes and images ---- */

typedef struct stoker_bytes {
    const uint8_t *data;
    size_t size;
} stoker_bytes;

/* A fast 64-bit checksum, the same on every CPU. It finds accidents, not forgeries. */
STOKER_API uint64_t stoker_checksum(stoker_bytes bytes, uint64_t seed);

typedef enum stoker_dtype {
    STOKER_UINT8,
    STOKER_UINT16,
    STOKER_FLOAT32,
    STOKER_FLOAT16,  /* output only */
    STOKER_BFLOAT16, /* output only */
    STOKER_INT32,    /* masks only */
} stoker_dtype;

typedef struct stoker_shape {
    int32_t height;
    int32_t width;
    int32_t channels;
    stoker_dtype dtype;
} stoker_shape;

/* A view of rows of interleaved pixels, aligned for their type. It owns nothing. */
typedef struct stoker_image {
    uint8_t *pixels;
    ptrdiff_t stride; /* bytes from one row to the next; may be negative */
    stoker_shape shape;
} stoker_image;

/* Memory that Stoker hands out. It outlives whatever made it, until it is released. */
typedef struct stoker_buffer stoker_buffer;

STOKER_API uint8_t *stoker_buffer_data(const stoker_buffer *buffer); /* 64-byte aligned */
STOKER_API size_t stoker_buffer_size(const stoker_buffer *buffer);
STOKER_API void stoker_buffer_release(stoker_buffer *buffer); /* any thread; NULL is fine */

/* A buffer with undefined contents from the process's own pool, which keeps released ones for some
 * seconds. Any thread may call it, also after a fork. NULL if memory is short. */
STOKER_API stoker_buffer *stoker_buffer_lend(size_t size);

/* A finished value. For an image, the rest says how its dense pixels are to be read. */
typedef struct stoker_value {
    stoker_buffer *buffer;
    stoker_shape shape;
    bool channels_first; /* its axes are presented as CHW */
    bool planar;         /* its memory is CHW; otherwise HWC */
} stoker_value;

/* ---- Sources ---- */

/* String i is text[ends[i - 1] .. ends[i]), without a terminator. */
typedef struct stoker_strings {
    const char *text;
    const uint64_t *ends;
    uint64_t count;
} stoker_strings;

/* What a file looked like when it was indexed. A file that no longer does is not read. */
typedef struct stoker_stamp {
    uint64_t size;
    int64_t modified_ns;
} stoker_stamp;

#define STOKER_MEMBER_SIZE_BITS 48

/* A range of a block. Its tag, in the bits above its size, says which field it holds. */
typedef struct stoker_member {
    uint64_t offset;
    uint64_t size_and_tag;
} stoker_member;

#define STOKER_RECORD_WORD 8

/* What a stored index says about a member; docs/stored-index.md has the details. */
typedef struct stoker_voucher {
    uint32_t lead;         /* how many bytes of headers lie before it; with 0 nothing is checked */
    uint32_t checksum;     /* of those bytes */
    uint32_t record_start; /* its entry points, in words of its block's file of them */
    uint32_t record_words;
} stoker_voucher;

/* STOKER_STORAGE unless the headers before `data` are those that the voucher was made from. */
STOKER_API stoker_status stoker_voucher_check(const stoker_voucher *voucher, const uint8_t *data,
                                              stoker_error *error);

/* Samples made of members of large files, the blocks. */
typedef struct stoker_members {
    stoker_strings paths;        /* one a block */
    const stoker_stamp *stamps;  /* one a block */
    const uint64_t *block_ends;  /* block b holds the samples below block_ends[b] */
    const uint64_t *sample_ends; /* sample s holds the members below sample_ends[s] */
    const stoker_member *members;
    const uint16_t *tags; /* this column is a sample's first member with one of these tags */
    size_t tag_count;
    bool mapped; /* map the blocks instead of reading them */

    const stoker_voucher *vouchers; /* NULL, or one a member, which is checked at each read */
    stoker_strings record_paths;    /* with vouchers: none, or one a block */
} stoker_members;

/* One whole file a sample, at root + paths[sample]. */
typedef struct stoker_files {
    const char *root;
    stoker_strings paths;
} stoker_files;

#define STOKER_MAX_AXES 8

/* A strided array whose first axis is the sample. As an image its axes are NHWC. */
typedef struct stoker_array {
    const uint8_t *data;
    size_t item_size;
    int32_t axes;
    int64_t extents[STOKER_MAX_AXES];
    int64_t strides[STOKER_MAX_AXES]; /* in bytes */
    stoker_dtype dtype;               /* read only when the array is an image */
} stoker_array;

/* One value in memory a sample: dense pixels if there are shapes, otherwise a file's bytes. */
typedef struct stoker_values {
    const stoker_bytes *values;
    const stoker_shape *shapes;
} stoker_values;

/* Dense rows of one shape, of which sample i has those from ends[i - 1] up to ends[i]. With a
 * width of 0, each row is one byte of the sample's file. */
typedef struct stoker_rows {
    const uint8_t *data;
    const uint64_t *ends;
    stoker_shape shape; /* its height is not read */
} stoker_rows;

#define STOKER_CHUNK_MAX_AXES 32
#define STOKER_CHUNK_MAX_BYTES ((uint64_t)1 << 31) /* as stored, and as decoded */

/* A step from bytes to bytes. */
typedef enum stoker_codec {
    STOKER_CODEC_CRC32C,
    STOKER_CODEC_ZSTD, /* see stoker_has_zstd */
    STOKER_CODEC_GZIP, /* this and the next are only read */
    STOKER_CODEC_ZLIB,
    STOKER_CODEC_HOOK, /* see stoker_zarr_hook; not for a column */
} stoker_codec;

/* How a chunk of a Zarr array is stored. A row is one place on its first axis. */
typedef struct stoker_chunk_format {
    size_t axes;
    const uint64_t *extents;
    const uint8_t *order; /* the axes as they are stored, from the outermost */
    size_t item_size;     /* 0 for vlen-bytes and vlen-utf8 */
    size_t swapped;       /* the size of the numbers in an item if they are big-endian, or 0 */
    stoker_bytes codecs;  /* a stoker_codec each, in the order of writing */
    int32_t level;        /* of zstd, for writing */
    stoker_bytes fill;    /* one item */
    stoker_dtype dtype;   /* read only when a column's rows are images */
} stoker_chunk_format;

typedef enum stoker_fetched_form {
    STOKER_FETCHED_FILE,
    STOKER_FETCHED_DENSE,  /* pixels of the column's shape; any other array as one row of uint8 */
    STOKER_FETCHED_SHAPED, /* a stoker_shape, and then pixels of that shape */
} stoker_fetched_form;

/* What the bytes are that batches bring for a column. */
typedef struct stoker_fetched_values {
    stoker_fetched_form form;
    stoker_shape shape;
} stoker_fetched_values;

typedef enum stoker_column_kind {
    STOKER_COLUMN_MEMBERS,
    STOKER_COLUMN_FILES,
    STOKER_COLUMN_ARRAY,
    STOKER_COLUMN_VALUES,
    STOKER_COLUMN_ROWS,
    STOKER_COLUMN_MAPPED,  /* not stored: the map gives each value, or lacks that input */
    STOKER_COLUMN_FETCHED, /* stored out of reach: each batch brings its values; see stoker_fetched
                            */
    STOKER_COLUMN_ZARR,    /* the rows of an array on a disk; it needs `chunks` */
} stoker_column_kind;

/* Where one field of every sample is stored. */
typedef struct stoker_column {
    stoker_column_kind kind;
    uint64_t samples;

    /* A file in which to keep the entry points of this column's JPEGs, or NULL. It is created if
     * need be, may be shared between processes, and stops growing at the limit, in bytes. */
    const char *entry_points;
    uint64_t entry_points_limit;

    /* For images, or NULL: the height and the width that each one's annotations take it to have,
     * or two zeros. An image of another size is a bad sample. */
    const int32_t *annotated_sides;

    union {
        stoker_members members;
        stoker_files files;
        stoker_array array;
        stoker_values values;
        stoker_rows rows;
        stoker_fetched_values fetched;
        const struct stoker_zarr_array *zarr; /* its hook is not called */
    };

    /* NULL, or the format of stored values that are chunks of whole rows. A sample is
     * then row `sample % extents[0]` of its chunk: a dense row, as an image HW or HWC, or the bytes
     * of its one vlen item. An empty value stands for a chunk of fill. */
    const stoker_chunk_format *chunks;
} stoker_column;

/* ---- Tar ---- */

#define STOKER_TAR_MAX_NAME 4096                   /* bytes of a name or a link's target */
#define STOKER_TAR_MAX_PAX ((uint64_t)1 << 20)     /* bytes of one pax header */
#define STOKER_TAR_MAX_PADDING ((uint64_t)4 << 20) /* zeros after the last member */
#define STOKER_TAR_MAX_MEMBERS (((uint64_t)1 << 31) - 1)

/* Lists one ustar, GNU or pax archive from bytes that its caller fetches. A damaged or truncated
 * archive, a sparse member and a link to data that the archive lacks are STOKER_BAD_SAMPLE. After
 * any failure the parser can only be destroyed. */
typedef struct stoker_tar stoker_tar;

typedef struct stoker_range {
    uint64_t offset;
    uint64_t size;
} stoker_range;

/* What a member's type and name say about it. */
typedef enum stoker_tar_role {
    STOKER_TAR_DATA,
    STOKER_TAR_NOTE,  /* named like a README or a licence */
    STOKER_TAR_OTHER, /* has no key or no extension by WebDataset's rules */
    STOKER_TAR_JUNK,  /* left by an operating system or a tool, or listed twice */
    STOKER_TAR_FOLDER,
} stoker_tar_role;

/* In the archive's order. A member's tag is its role, and a link has its target's range. A link to
 * a folder, or to a missing document, is STOKER_TAR_OTHER with an offset of 0. */
typedef struct stoker_tar_listing {
    stoker_strings names;
    const stoker_member *members;
} stoker_tar_listing;

STOKER_API stoker_status stoker_tar_create(uint64_t archive_size, stoker_tar **tar,
                                           stoker_error *error);
STOKER_API void stoker_tar_destroy(stoker_tar *tar); /* NULL is fine */

/* The bytes that the parser needs next, which lie inside the archive and never further back.
 * The size is 0 once the listing is complete. */
STOKER_API stoker_range stoker_tar_wanted(const stoker_tar *tar);

/* Takes the archive's bytes from `offset` on. They must cover the wanted range; the parser goes on
 * for as long as they cover the next one too. */
STOKER_API stoker_status stoker_tar_feed(stoker_tar *tar, uint64_t offset, stoker_bytes bytes,
                                         stoker_error *error);

/* Feeds the parser from a file, until the listing is complete or the time is up. */
STOKER_API stoker_status stoker_tar_read(stoker_tar *tar, int descriptor, uint32_t milliseconds,
                                         stoker_error *error);

/* These two list an archive part by part. The first is for a new parser, and takes the offset of a
 * header. The second completes the listing with the members whose headers have been fed. Links
 * reach only within a part. While the archive's size is unknown, give it as INT64_MAX. */
STOKER_API stoker_status stoker_tar_begin_at(stoker_tar *tar, uint64_t offset, stoker_error *error);
STOKER_API stoker_status stoker_tar_end_here(stoker_tar *tar, stoker_error *error);

/* A view that lasts as long as the parser. It is empty until the listing is complete. */
STOKER_API stoker_tar_listing stoker_tar_list(const stoker_tar *tar);

/* Writes the stoker_tar_role that a file of each name would have. */
STOKER_API void stoker_tar_name_roles(stoker_strings names, uint8_t *roles);

/* The parts of "a.b/c.seg.PNG". */
typedef enum stoker_tar_part {
    STOKER_TAR_PART_NAME,      /* all of it */
    STOKER_TAR_PART_FOLDER,    /* "a.b/" */
    STOKER_TAR_PART_KEY,       /* "a.b/c" */
    STOKER_TAR_PART_EXTENSION, /* "seg.png" */
    STOKER_TAR_PART_SUFFIX,    /* "png" */
} stoker_tar_part;

/* The caller supplies the arrays: an item for each name, and as much text as the names have. */
typedef struct stoker_tar_groups {
    uint32_t *numbers; /* each name's group; groups are numbered as they first appear */
    char *text;        /* with `ends` and `count`: each group's part, as in stoker_strings */
    uint64_t *ends;
    uint64_t count;
} stoker_tar_groups;

/* Groups the names that agree in one part. A leading "./" or "/" makes no difference. */
STOKER_API stoker_status stoker_tar_group(stoker_strings names, stoker_tar_part part,
                                          stoker_tar_groups *groups, stoker_error *error);

/* A record is smaller than its JPEG by at least this factor. */
#define STOKER_RECORD_RATIO 32

/* Some members of an archive, which lie in a piece of it together with their headers. */
typedef struct stoker_vouching {
    stoker_bytes piece;
    const stoker_range *ranges; /* in the piece */
    stoker_voucher *vouchers;   /* the caller sets each lead */
    size_t count;
    uint8_t *records; /* a JPEG that is small, unusual or damaged, or does not fit, gets none */
    size_t capacity;
    size_t written;
} stoker_vouching;

/* Completes the vouchers, and writes the records, from whose start the vouchers count. */
STOKER_API stoker_status stoker_vouch(stoker_vouching *job, stoker_error *error);

/* ---- Parquet ---- */

/* False unless `packed` is a whole Snappy block of exactly `size` bytes. */
STOKER_API bool stoker_unpack_snappy(stoker_bytes packed, uint8_t *out, size_t size);

/* ---- Zarr ---- */

STOKER_API uint32_t stoker_crc32c(stoker_bytes bytes);

/* Whether the library was built with STOKER_CODEC_ZSTD. */
STOKER_API bool stoker_has_zstd(void);

/* Either function may be NULL. */
typedef struct stoker_zarr_hook {
    /* Serves STOKER_CODEC_HOOK, on several threads at once. Stoker releases the result. */
    stoker_status (*code)(void *context, bool encode, stoker_bytes bytes, stoker_buffer **result,
                          stoker_error *error);
    bool (*cancelled)(void *context); /* asked on the caller's thread, during long work */
    void *context;
} stoker_zarr_hook;

#define STOKER_ZARR_MARK_BYTES 40

/* Is in each shard whose last row lies below `end`, and not below that of the stamp before. An end
 * of UINT64_MAX is for rows that are not yet committed: that stamp is written, but not expected. */
typedef struct stoker_zarr_stamp {
    uint64_t end;
    uint64_t value;
} stoker_zarr_stamp;

/* Each file is a shard, or one chunk. Its path is the root, and then its position on each axis. */
typedef struct stoker_zarr_array {
    stoker_chunk_format chunk;
    const uint64_t *extents;
    const uint64_t *file_extents;
    const char *root;
    char separator;
    bool sharded;
    bool index_first;
    bool index_big_endian;
    uint8_t index_checksums; /* how many crc32c codecs follow the index */
    bool complete;           /* a missing file or chunk is a failure, rather than fill */
    uint64_t mark;           /* 0, or what marks its shards; see docs/store-format.md */
    stoker_bytes stamps;     /* stoker_zarr_stamp, ascending; none if they are not to be checked */
    stoker_zarr_hook hook;
} stoker_zarr_array;

/* Any rows in any order or, without a list, those from `first` on. */
typedef struct stoker_zarr_rows {
    const uint64_t *list;
    uint64_t first;
    size_t count;
} stoker_zarr_rows;

/* Chunks in memory, in place of the files. Those that are not listed are missing. */
typedef struct stoker_zarr_fetched {
    const uint64_t *numbers; /* ascending, of the array's grid of chunks in C order */
    const stoker_bytes *chunks;
    size_t count;
} stoker_zarr_fetched;

/* Writes dense rows to `to`. For vlen items it writes a uint64 each, which is where the item ends
 * in *items, a buffer that the caller then owns. `fetched` may be NULL. Damage is
 * STOKER_BAD_SAMPLE, and a message begins with the file's position and the rows. */
STOKER_API stoker_status stoker_zarr_read(const stoker_zarr_array *array, stoker_zarr_rows rows,
                                          const stoker_zarr_fetched *fetched, size_t threads,
                                          uint8_t *to, stoker_buffer **items, stoker_error *error);

/* The index of a shard that its caller has fetched. */
typedef struct stoker_zarr_index {
    uint64_t position; /* of the shard, on the first axis */
    uint64_t file_size;
    stoker_bytes bytes;   /* the file's start or end, with the index and any mark before it */
    stoker_range *ranges; /* the caller's, one a chunk; a missing chunk gets a size of 0 */
    uint64_t rows;        /* gets how many rows the shard holds */
} stoker_zarr_index;

STOKER_API stoker_status stoker_zarr_parse_index(const stoker_zarr_array *array,
                                                 stoker_zarr_index *index, stoker_error *error);

typedef struct stoker_zarr_shard {
    uint64_t position;
    const char *path;    /* the file to write, or NULL */
    stoker_buffer *made; /* without a path: gets the shard, which the caller then owns */
    uint64_t size;       /* gets the shard's */
    stoker_bytes old;    /* the present shard; without data it is read from its file, if need be */
} stoker_zarr_shard;

/* The array's first `kept` rows stay unless they are replaced, and new ones must follow them
 * without a gap. Of repeated rows the last counts. */
typedef struct stoker_zarr_writing {
    stoker_zarr_rows rows;
    const uint8_t *dense;      /* one row for each of them */
    const stoker_bytes *items; /* or one vlen item */
    uint64_t kept;
    stoker_zarr_shard *shards;
    size_t shard_count;
    bool eager; /* start the disk on each file at once, since the caller will sync it */
} stoker_zarr_writing;

/* For an array in little-endian C order that is cut along its first axis only, into shards that end
 * in an index with one checksum. After a failure no shard is `made`, but files may be left. */
STOKER_API stoker_status stoker_zarr_write(const stoker_zarr_array *array,
                                           const stoker_zarr_writing *writing, size_t threads,
                                           stoker_error *error);

/* ---- Arrow ---- */

/* Arrow's C data and stream interfaces, under the guards that all their declarations share. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

typedef enum stoker_number {
    STOKER_NUMBER_BOOL, /* a byte */
    STOKER_NUMBER_INT8,
    STOKER_NUMBER_UINT8,
    STOKER_NUMBER_INT16,
    STOKER_NUMBER_UINT16,
    STOKER_NUMBER_INT32,
    STOKER_NUMBER_UINT32,
    STOKER_NUMBER_INT64,
    STOKER_NUMBER_UINT64,
    STOKER_NUMBER_FLOAT16,
    STOKER_NUMBER_BFLOAT16,
    STOKER_NUMBER_FLOAT32,
    STOKER_NUMBER_FLOAT64,
    STOKER_NUMBER_COUNT,
} stoker_number;

/* What becomes of lists whose length the schema leaves open. */
typedef enum stoker_ragged {
    STOKER_RAGGED_AUTO, /* an axis if all have one length, and otherwise joined */
    STOKER_RAGGED_JOIN, /* all items in a row; a null list has none */
    STOKER_RAGGED_PAD,  /* an axis as long as the longest */
} stoker_ragged;

#define STOKER_ARROW_MAX_DEPTH 16 /* types within types, counting the table and the numbers */

/* One array to be made of Arrow data. Its path has a child's number for each struct on the way and
 * 0 for each list; text counts as a list of bytes, and dictionaries are looked up unasked. A path
 * that ends at a list gives the lists' lengths. */
typedef struct stoker_leaf {
    const char *name; /* for messages */
    const uint32_t *path;
    size_t depth;
    stoker_number dtype; /* floats are rounded; any other change of a value is STOKER_INVALID */
    stoker_ragged ragged;
    const void *fill;    /* an item, for nulls at any depth; without one they are STOKER_INVALID */
    const void *padding; /* an item, or NULL for zeros */
    bool sized;          /* each of the innermost lists must have `size` items */
    uint64_t size;
    bool share; /* point into Arrow's memory, if that already holds the result */
} stoker_leaf;

typedef struct stoker_collated {
    stoker_buffer *buffer; /* NULL if `bytes` are shared, and so last as long as the chunks */
    stoker_bytes bytes;
    bool joined; /* it has one axis; otherwise one for the rows, and one for each list */
    size_t axes;
    uint64_t extents[STOKER_ARROW_MAX_DEPTH];
} stoker_collated;

typedef struct stoker_collation {
    const struct ArrowSchema *schema;
    const struct ArrowArray *chunks;
    size_t chunk_count;
    const stoker_leaf *leaves;
    size_t leaf_count;
    size_t threads; /* at most, with the caller's */
} stoker_collation;

/* Makes one result a leaf, from the rows of all chunks. The caller owns their buffers on success.
 * Offsets or indices that point outside their arrays are STOKER_BAD_SAMPLE. */
STOKER_API stoker_status stoker_collate(const stoker_collation *collation, stoker_collated *results,
                                        stoker_error *error);

/* ---- Decoding and transforms ---- */

typedef enum stoker_mode {
    STOKER_MODE_RGB,
    STOKER_MODE_GREY,
    STOKER_MODE_UNCHANGED,
} stoker_mode;

/* What encoded bytes hold. All but a picture go with STOKER_MODE_UNCHANGED. */
typedef enum stoker_content {
    STOKER_CONTENT_PICTURE,
    STOKER_CONTENT_MASK, /* a picture whose stored numbers are kept, however few their bits */

    /* COCO's polygons and runs, in an encoding that is private to the Python package. */
    STOKER_CONTENT_OBJECT_PLANES,
    STOKER_CONTENT_OBJECT_CLASSES,
} stoker_content;

#define STOKER_DEFAULT_MAX_PIXELS ((uint64_t)1 << 28)
#define STOKER_DEFAULT_MAX_SCANS 100
#define STOKER_DEFAULT_MAX_BYTES ((uint64_t)1 << 31)

/* All zeros are the defaults. */
typedef struct stoker_decode_options {
    stoker_mode mode;
    bool ignore_exif;
    bool as_pillow; /* leave 16-bit grey to the hook, which is to give just what Pillow does */
    uint64_t max_pixels;
    uint32_t max_scans; /* of a JPEG */
    stoker_content content;
} stoker_decode_options;

#define STOKER_MAX_NESTING 32

/* One transform, or a group of them. docs/c-api.md lists the names and their arguments. */
typedef struct stoker_operation {
    const char *name;
    const double *arguments;
    size_t argument_count;
    uint64_t place;   /* keys its random draws; give each operation its own */
    size_t nested;    /* how many of the following operations a group holds, at any depth */
    double mask_fill; /* what a mask gets where the image gets its fill */
} stoker_operation;

/* A packed field's stack holds a stoker_parcel for each slot, whatever the sizes. */
typedef enum stoker_packing {
    STOKER_PACK_NOTHING,
    STOKER_PACK_PIXELS, /* as uint8, where the steps that remain come down to a table */
    STOKER_PACK_JPEG,   /* likewise; but undecoded, where they also only crop, flip and resize */
} stoker_packing;

/* How a stored image becomes a value. */
typedef struct stoker_recipe {
    stoker_decode_options decode;
    const stoker_operation *operations;
    size_t operation_count;
    bool draft;   /* lossy: decode a JPEG smaller if a leading resize still gets twice its output */
    bool convert; /* to `dtype`, at the very end and without scaling */
    stoker_dtype dtype;
    bool channels_last; /* keep the memory HWC even where the axes are CHW */
    stoker_packing packing;
} stoker_recipe;

typedef enum stoker_hook_kind {
    STOKER_HOOK_DECODE,    /* decode `encoded` as `options` ask, upright */
    STOKER_HOOK_TRANSFORM, /* run the "call" operation whose argument is `callable` on `image` */
    STOKER_HOOK_PARSE,     /* make an array of `encoded`, which is of the field `callable` */
    STOKER_HOOK_MAP,       /* map the samples that stoker_map_next gives */
    STOKER_HOOK_CLIP,      /* give stoker_hook_frame the field `callable`'s frames of a video */
} stoker_hook_kind;

typedef struct stoker_hook_call {
    stoker_hook_kind kind;
    stoker_bytes encoded;
    const stoker_decode_options *options;
    int32_t callable;
    uint64_t key; /* seeds its random draws */
    stoker_image image;
    bool channels_first;
    void *internal;
    const char *path; /* in place of `encoded`, for a video that is a file of its own */
} stoker_hook_call;

/* The one way out of a worker. It runs on several threads at once, under no lock, and on success
 * has called stoker_hook_reply, unless it was to map or to take a clip. */
typedef struct stoker_hook {
    stoker_status (*run)(void *context, stoker_hook_call *call, stoker_error *error);
    void *context;
} stoker_hook;

/* Copies the hook's result. */
STOKER_API stoker_status stoker_hook_reply(stoker_hook_call *call, const stoker_image *image,
                                           bool channels_first, stoker_error *error);

typedef struct stoker_frame {
    stoker_image pixels; /* RGB, uint8 */
    int32_t orientation; /* EXIF's 1 to 8 */
    size_t position;     /* in the clip; a later frame for the same one replaces this */
} stoker_frame;

/* Takes a frame through the field's recipe and into the batch, which may call the hook again. Each
 * position needs one, in any order. With NULL it only asks whether to go on. The hook returns a
 * failure as its own. */
STOKER_API stoker_status stoker_hook_frame(stoker_hook_call *call, const stoker_frame *given,
                                           stoker_error *error);

/* ---- Encoding ---- */

typedef enum stoker_format {
    STOKER_FORMAT_PNG,  /* 1 to 4 channels of uint8 or uint16 */
    STOKER_FORMAT_JPEG, /* 1 or 3 channels of uint8 */
} stoker_format;

/* Of one image's pixels, which also number at most STOKER_DEFAULT_MAX_PIXELS. */
#define STOKER_ENCODE_MAX_BYTES ((uint64_t)1 << 30)

/* A view of pixels in any layout and at any alignment. Strides are bytes, of either sign. */
typedef struct stoker_strided_image {
    const uint8_t *pixels;
    stoker_shape shape;
    ptrdiff_t row_stride;
    ptrdiff_t pixel_stride;
    ptrdiff_t channel_stride;
} stoker_strided_image;

typedef struct stoker_encode_options {
    stoker_format format;
    int32_t quality; /* of a JPEG: 1 to 100 */
    size_t threads;  /* the caller's included; 0 is 1 */
} stoker_encode_options;

/* Makes a file of each image. The caller owns files[0 .. count), which are NULL after a failure. */
STOKER_API stoker_status stoker_encode(const stoker_strided_image *images, size_t count,
                                       const stoker_encode_options *options, stoker_buffer **files,
                                       stoker_error *error);

/* ---- Order ---- */

/* Changes whenever the same seed would give another order. */
#define STOKER_ORDER_VERSION 1

typedef struct stoker_item {
    uint64_t source;
    uint64_t sample;
    uint64_t key; /* all of the sample's randomness comes from this */
} stoker_item;

#define STOKER_MAX_TOTAL_WEIGHT ((uint64_t)1 << 56)

/* Neighbouring samples, at least one, that share a weight of at least 1. */
typedef struct stoker_group {
    uint64_t first;
    uint64_t samples;
    uint64_t weight_end; /* its weight, plus those of the groups before it */
} stoker_group;

/* Neighbouring samples, at least one, that are fetched together. */
typedef struct stoker_run {
    uint64_t first;
    uint64_t samples;
    uint64_t slot_end; /* set by stoker_runs_arrange */
} stoker_run;

/* Makes runs ready for an order, in place. They must follow each other without a gap. With groups,
 * no run may cross a group's edge, and each group's runs take a call of their own. */
STOKER_API void stoker_runs_arrange(stoker_run *runs, size_t count);

/* Epochs are successive stretches of one endless stream. It goes through the samples again and
 * again or, if there are groups, through each of those at the rate of its weight. */
typedef struct stoker_order {
    uint64_t samples;
    uint64_t seed;
    uint64_t epoch;
    bool shuffle;    /* afresh for each time through */
    uint64_t length; /* of an epoch; 0 is `samples` */
    const stoker_group *groups;
    size_t group_count;
    /* With runs, a shuffle deals them to streams, which take turns position by position. The runs
     * hold all samples, or those of all groups; the groups must then ascend. */
    const stoker_run *runs;
    size_t run_count;
    uint32_t streams;
    uint32_t window;    /* how many runs a stream shuffles together */
    bool keep_few_runs; /* otherwise a group of under 16 runs gets the full shuffle */
} stoker_order;

/* The item at a position below the epoch's length, in a time that depends on neither. */
STOKER_API stoker_item stoker_order_item(const stoker_order *order, uint64_t position);

/* What stands in for that item at the given attempt: any sample, drawn by the groups' weights, with
 * a key of its own. */
STOKER_API stoker_item stoker_order_substitute(const stoker_order *order, uint64_t position,
                                               uint64_t attempt);

/* ---- Engine ---- */

typedef enum stoker_field_kind {
    STOKER_FIELD_IMAGE,   /* decoded, and put through the recipe */
    STOKER_FIELD_INTEGER, /* decimal text, or an array's row of 8 bytes, as an int64 */
    STOKER_FIELD_BYTES,   /* as stored; from an array, its dense row */

    /* The rest have a leader, an earlier field. A view's is an image, and it has no column. */
    STOKER_FIELD_VIEW, /* the leader's decoded pixels, through a recipe of its own */

    /* Targets follow an image or a view, and are as large as it was before its recipe. */
    STOKER_FIELD_PAIRED,    /* a second image, with the same draws if it has the same recipe */
    STOKER_FIELD_MASK,      /* laid out as its leader */
    STOKER_FIELD_MASKS,     /* a channel a box, or no rows; gives a plane for each box that stays */
    STOKER_FIELD_BOXES,     /* float32, count x 4 x 1; those that leave the image become NaN */
    STOKER_FIELD_KEYPOINTS, /* float32, points x columns x 1 or sets x points x columns */
} stoker_field_kind;

typedef enum stoker_box_format {
    STOKER_BOX_XYXY,
    STOKER_BOX_XYWH,
    STOKER_BOX_CXCYWH,
} stoker_box_format;

/* A keypoint's columns are x and y, which are 0 at the first pixel's centre, and perhaps a third,
 * which is 0 for a point that is not to be seen. */
typedef struct stoker_target {
    bool parsed; /* the hook makes its stored bytes an array */
    stoker_box_format format;
    bool relative;           /* coordinates are shares of the image's sides */
    const int32_t *mirrored; /* which keypoint each becomes in a mirror; may be NULL */
    size_t mirrored_count;
} stoker_target;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): new members go last */
typedef struct stoker_field {
    stoker_field_kind kind;
    bool stack; /* the batch's values share one buffer; those of another size get their own */
    stoker_recipe recipe; /* of a mask, `operations` and `dtype` are not read */
    size_t leader;
    stoker_target target;
    bool input; /* an image or bytes that only the map uses; the batch gets no value */

    /* If not 0, an image's column holds videos, and its values and those of its views are so many
     * frames, one after the other. It can have no targets, and no packing. */
    uint32_t frames;
} stoker_field;

/* A value that a courier is to finish on a device. It lasts as long as the buffer that lists it. */
typedef struct stoker_parcel {
    const void *contents;
    stoker_shape shape; /* this and the rest are as in the finished stoker_value */
    bool channels_first;
    bool planar;
} stoker_parcel;

/* Any thread may call these, `release` also after the engine is gone. Sizes are powers of two, and
 * memory is 64-byte aligned. */
typedef struct stoker_allocator {
    void *(*allocate)(void *context, size_t size);
    void (*release)(void *context, void *memory, size_t size);
    void *context;
} stoker_allocator;

/* Everything that these options point to is borrowed until the engine is destroyed. */
typedef struct stoker_engine_options {
    const stoker_field *fields;
    size_t field_count;
    const stoker_column *columns; /* columns[source * field_count + field] */
    size_t source_count;
    size_t threads;       /* with 0, stoker_engine_submit does the work on its caller's thread */
    size_t spare_batches; /* how many batches' worth of released buffers to keep for reuse */
    uint64_t max_bytes;   /* of one stored value; 0 is the default */
    uint64_t cache_bytes; /* for keeping decoded images in memory; not together with `draft` */
    stoker_hook hook;
    bool map;                       /* the hook sees each sample before any field is made */
    stoker_allocator parcel_memory; /* for packed fields */
} stoker_engine_options;

typedef enum stoker_stage {
    STOKER_STAGE_READ,
    STOKER_STAGE_SURVEY, /* finding a JPEG's entry points, or looking them up */
    STOKER_STAGE_DECODE,
    STOKER_STAGE_TRANSFORM,
    STOKER_STAGE_HOOK,
    STOKER_STAGE_WRITE,
    STOKER_STAGE_MIX,
    STOKER_STAGE_MAP,
    STOKER_STAGE_COUNT,
} stoker_stage;

typedef struct stoker_stats {
    uint64_t stage_ns[STOKER_STAGE_COUNT]; /* summed over the workers */
    uint64_t pool_bytes;                   /* batch buffers, lent or spare */
    uint64_t cache_bytes;                  /* decoded images */
    uint64_t surveyed;                     /* JPEGs whose entry points had to be found */
} stoker_stats;

typedef struct stoker_engine stoker_engine;
typedef struct stoker_batch stoker_batch;

STOKER_API stoker_status stoker_engine_create(const stoker_engine_options *options,
                                              stoker_engine **engine, stoker_error *error);

/* Cancels all batches and waits for the workers to leave; the engine then takes no more work.
 * Any thread but a worker may call it, also while others wait for batches. */
STOKER_API void stoker_engine_stop(stoker_engine *engine);

/* Stops and frees the engine. Its batches must have been released; buffers need not be. */
STOKER_API void stoker_engine_destroy(stoker_engine *engine);

STOKER_API stoker_stats stoker_engine_stats(stoker_engine *engine);

/* Queues a batch, last or, if urgent, first. The caller owns *batch on success. */
STOKER_API stoker_status stoker_engine_submit(stoker_engine *engine, const stoker_item *items,
                                              size_t count, bool urgent, stoker_batch **batch,
                                              stoker_error *error);

/* True once the batch is finished or cancelled; only then may it be read. A negative timeout
 * waits for as long as that takes. */
STOKER_API bool stoker_batch_wait(stoker_batch *batch, int32_t timeout_ms);

/* How one sample fared; after a failure, in which field and why. */
STOKER_API stoker_status stoker_batch_status(const stoker_batch *batch, size_t slot, size_t *field,
                                             stoker_error *error);

/* Moves a stacked field's buffer to the caller: one equal part a slot. The parts of samples that
 * failed, or that have a buffer of their own, hold nothing of use. NULL if no sample is in it. */
STOKER_API stoker_value stoker_batch_take_stack(stoker_batch *batch, size_t field);

/* Moves a sample's own buffer to the caller. NULL if it has none. */
STOKER_API stoker_value stoker_batch_take_value(stoker_batch *batch, size_t field, size_t slot);

/* Cancels what is left of the batch and frees what was not taken, without waiting. */
STOKER_API void stoker_batch_release(stoker_batch *batch);

/* True on the threads of any engine. */
STOKER_API bool stoker_on_worker(void);

/* ---- Mapping samples ---- */

/* These serve a call of STOKER_HOOK_MAP, which takes several samples so that it need take an
 * interpreter's lock only once. All but the first are about the sample in hand. */

typedef struct stoker_map_sample {
    const stoker_batch *batch;
    size_t slot;
    stoker_item item;
    const stoker_bytes *inputs; /* one a field; NULL data unless it was read ahead */
    size_t field_count;
} stoker_map_sample;

/* Goes to the next sample. The hook must go on until there is none. */
STOKER_API bool stoker_map_next(stoker_hook_call *call, stoker_map_sample *sample);

/* What a field with a STOKER_COLUMN_MAPPED is made of. */
typedef struct stoker_map_value {
    bool stored; /* it is the value of the field `input`, with its entry points and cached pixels */
    size_t input;
    stoker_bytes bytes; /* otherwise these: dense pixels if the shape has channels, or a file */
    stoker_shape shape;
    bool keep_channels; /* pixels, unlike a file, are left out of the recipe's mode */
} stoker_map_value;

/* Copies the value. A failure becomes the sample's. */
STOKER_API void stoker_map_give(stoker_hook_call *call, size_t field, stoker_map_value value);

/* Ends the sample with STOKER_HOOK_FAILED. */
STOKER_API void stoker_map_reject(stoker_hook_call *call);

/* From now on, this input of the sample's source is read before the hook is called. */
STOKER_API void stoker_map_read_ahead(stoker_hook_call *call, size_t field);

/* ---- Mixing a batch ---- */

/* Mixes each image with the one before it, and the first with the last. Its numbers are from 0 to
 * 1. A blend is MixUp, and is rounded once, to the nearest value. A cut is CutMix: a box with
 * 1 - share of the area, less what lies outside the image, comes from the other image. */
typedef struct stoker_mix {
    bool cut;
    double share;  /* the image's own */
    double across; /* the middle of a cut's box, as shares of the sides */
    double down;
} stoker_mix;

/* They are applied in turn. */
typedef struct stoker_mixes {
    const stoker_mix *mixes;
    size_t count;
} stoker_mixes;

typedef struct stoker_mixing {
    stoker_mixes mixes;
    const size_t *fields; /* stacked images and, if all the mixes are cuts, stacked masks */
    size_t field_count;
} stoker_mixing;

/* Dense images of one shape, one after the other, aligned for their type. It owns nothing. */
typedef struct stoker_stack {
    uint8_t *pixels;
    stoker_shape shape;
    bool planar;
    uint32_t frames; /* of each image, if they are clips and are not mixed by a courier */
} stoker_stack;

/* How much of an image of this size stays its own, which is the weight of its own label. */
STOKER_API double stoker_mix_share(stoker_mix mix, int32_t height, int32_t width);

/* As stoker_engine_submit. Once the samples are loaded, the workers mix them too, unless one has
 * failed or has a buffer of its own. `mixing` may be NULL. */
STOKER_API stoker_status stoker_engine_submit_mixed(stoker_engine *engine, const stoker_item *items,
                                                    size_t count, bool urgent,
                                                    const stoker_mixing *mixing,
                                                    stoker_batch **batch, stoker_error *error);

/* A batch's values of the STOKER_COLUMN_FETCHED columns. One without data is a bad sample: too
 * large if its size is over `max_bytes`, and otherwise missing. */
typedef struct stoker_fetched {
    /* values[field * count + slot]; those of other columns are not read. */
    const stoker_bytes *values;

    /* Called once, when no worker can read the values any more, on any thread and under no lock.
     * It may follow stoker_batch_release, but has happened once the engine has also stopped. */
    void (*release)(void *context);
    void *context;

    const stoker_bytes *records; /* NULL, or each value's entry points from a stored index */
} stoker_fetched;

/* As stoker_engine_submit_mixed. It takes `fetched` over, and releases it after a failure too. */
STOKER_API stoker_status stoker_engine_submit_fetched(stoker_engine *engine,
                                                      const stoker_item *items, size_t count,
                                                      bool urgent, const stoker_mixing *mixing,
                                                      stoker_fetched fetched, stoker_batch **batch,
                                                      stoker_error *error);

/* Whether a finished batch was mixed. If not, its images are as they were loaded. */
STOKER_API bool stoker_batch_mixed(const stoker_batch *batch);

/* Mixes stacks of `images` each, such as a batch's once its failures are mended. The caller's
 * thread works on them, and the workers help as they come free. `engine` may be NULL. */
STOKER_API stoker_status stoker_engine_mix(stoker_engine *engine, const stoker_stack *stacks,
                                           size_t stack_count, size_t images, stoker_mixes mixes,
                                           stoker_error *error);

/* ---- CUDA ---- */

/* Takes parcels to one GPU and finishes them there, on threads and streams of its own. */
typedef struct stoker_courier stoker_courier;
typedef struct stoker_delivery stoker_delivery;

/* Fails, saying what is missing, unless the library was built with CUDA and, if asked, nvJPEG. */
STOKER_API stoker_status stoker_cuda_built(bool with_nvjpeg, stoker_error *error);

/* Works in the device's primary context. `nvjpeg` is the name or path of that library, or NULL if
 * no parcel will hold a JPEG. */
STOKER_API stoker_status stoker_courier_create(int32_t device, const char *nvjpeg,
                                               stoker_courier **courier, stoker_error *error);

/* Pinned memory, for an engine that is destroyed before the courier is. */
STOKER_API stoker_allocator stoker_courier_memory(stoker_courier *courier);

/* A CUDA stream for the caller's allocations and copies: a delivery begins once its work so far has
 * ended. The couriers of a device share it, and it lasts as long as the process. */
STOKER_API void *stoker_courier_stream(const stoker_courier *courier);

/* Cancels all deliveries, and frees the device's memory. It then takes no more work. */
STOKER_API void stoker_courier_stop(stoker_courier *courier);

/* Stops and frees the courier. Its deliveries must have been released. NULL is fine. */
STOKER_API void stoker_courier_destroy(stoker_courier *courier);

typedef struct stoker_courier_stats {
    uint64_t pinned_bytes;
    uint64_t device_bytes; /* its own scratch memory, without nvJPEG's */
    uint64_t decoded;      /* by nvJPEG */
} stoker_courier_stats;

STOKER_API stoker_courier_stats stoker_courier_count(stoker_courier *courier);

/* The arrays are copied. The parcels' contents and the device's memory are borrowed until the
 * delivery is finished or released. */
typedef struct stoker_shipment {
    const stoker_parcel *parcels;
    const uint64_t *addresses; /* on the device, of each finished value */
    size_t count;

    const stoker_stack *stacks; /* on the device, of `images` each, to be mixed at the end */
    size_t stack_count;
    size_t images;
    stoker_mixes mixes;
} stoker_shipment;

/* The caller owns *delivery on success. */
STOKER_API stoker_status stoker_courier_send(stoker_courier *courier,
                                             const stoker_shipment *shipment,
                                             stoker_delivery **delivery, stoker_error *error);

/* True once the device has done all of it, so that any stream may read the values, or once it has
 * failed. A negative timeout waits for as long as that takes. */
STOKER_API bool stoker_delivery_wait(stoker_delivery *delivery, int32_t timeout_ms);

/* Of one that is finished. */
STOKER_API stoker_status stoker_delivery_status(const stoker_delivery *delivery,
                                                stoker_error *error);

/* Cancels what is left, and waits for what the device already has in hand. NULL is fine. */
STOKER_API void stoker_delivery_release(stoker_delivery *delivery);

#ifdef __cplusplus
}
#endif

#endif
