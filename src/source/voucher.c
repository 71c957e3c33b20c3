#include "source/voucher.h"

#include "base/status.h"

stoker_status stoker_voucher_check(const stoker_voucher *voucher, const uint8_t *data,
                                   stoker_error *error) {
    if (voucher->lead > 0 && lead_checksum(data, voucher->lead) != voucher->checksum) {
        return FAIL(error, STOKER_STORAGE,
                    "the shard is not the one that the index beside it was made from; write that "
                    "again with `stoker index --force`, or delete the folder _stoker");
    }
    return STOKER_OK;
}
