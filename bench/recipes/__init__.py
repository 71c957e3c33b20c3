"""The method of "RGB Input Pipelines" (arXiv:2609.06635): JPEG files to float16 batches."""

import os

# Albumentations would otherwise call out when it is imported. Child processes inherit these.
os.environ.update(
    NO_ALBUMENTATIONS_UPDATE="1", ALBUMENTATIONS_OFFLINE="1", ALBUMENTATIONS_NO_TELEMETRY="1"
)
