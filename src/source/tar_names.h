/* What the name of a member means. */
#ifndef STOKER_SOURCE_TAR_NAMES_H
#define STOKER_SOURCE_TAR_NAMES_H

#include "source/tar_text.h"

/* The role of a file with this name. */
stoker_tar_role tar_name_role(text_view name);

#endif
