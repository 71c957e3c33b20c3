/* CIE Lab, from sRGB under D65. */
#ifndef STOKER_TRANSFORM_COLOUR_LAB_H
#define STOKER_TRANSFORM_COLOUR_LAB_H

#include "kernel/colour.h"

/* They are made on the first call. */
const lab_tables *lab_tables_get(void);

#endif
