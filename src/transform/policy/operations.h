/* This folder's rows of the table in transform/operation.h. */
#ifndef STOKER_TRANSFORM_POLICY_OPERATIONS_H
#define STOKER_TRANSFORM_POLICY_OPERATIONS_H

/* clang-format off */
#define POLICY_OPERATIONS(X) \
    X(rand_augment) \
    X(trivial_augment) \
    X(auto_augment) \
    X(aug_mix) \
    X(timm_action)
/* clang-format on */

#endif
