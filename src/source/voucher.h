/* Telling whether a member still lies where a stored index found it. */
#ifndef STOKER_SOURCE_VOUCHER_H
#define STOKER_SOURCE_VOUCHER_H

#include "stoker.h"

/* Of the `lead` bytes before a member's data. */
static inline uint32_t lead_checksum(const uint8_t *data, uint32_t lead) {
    return (uint32_t)stoker_checksum((stoker_bytes){data - lead, lead}, 0);
}

#endif
