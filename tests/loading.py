"""What a loader gives. These close the loaders that they make."""

import stoker


def epoch(data, batch_size=8, **options):
    with stoker.Loader(data, batch_size, **{"threads": 2, **options}) as loader:
        return list(loader)


def first_batch(data, batch_size, **options):
    with stoker.Loader(data, batch_size, **options) as loader:
        return next(iter(loader))


def load_images(images, transform=None, **options):
    """Files or arrays, as one batch."""
    data = stoker.open({"image": images})
    return first_batch(data, len(data), fields=("image",), transform=transform, **options)[0]


def flat(batches):
    """The values of their first field."""
    return [value for batch in batches for value in batch[0].tolist()]
