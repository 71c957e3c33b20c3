"""Small random changes to bytes and to JSON."""

import copy

NUMBERS = (0, 1, -1, 2, 7, 255, 2**16, 2**31 - 1, 2**31, 2**32, 2**53, 2**63, 2**64, -(2**63))
ODD_VALUES = (
    *NUMBERS,
    *(10**400, 0.5, -0.0, 1e300, float("nan"), float("inf"), None, True, False),
    *("", "a", "7", "../a", "/", "\0", "\ud800", "é" * 5000),
    *([], [[]], [0], [None], [-1, 2**40], ["a", "a"], [1] * 40, {}, {"": {}}, {"name": []}),
)


def pick(options, rng):
    return options[rng.integers(len(options))]


def mutate_bytes(content, rng):
    """Headers and footers get half of the changes."""
    data = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        near = int(rng.integers(min(len(data), 400) + 1))
        anywhere = int(rng.integers(len(data) + 1))
        start = pick((near, len(data) - near, anywhere, anywhere), rng)
        width = pick((1, 1, 2, 4, 8), rng)
        number = (pick(NUMBERS, rng) % 256**width).to_bytes(width, pick(("little", "big"), rng))
        span = int(rng.integers(1, 64))
        flipped = bytes(byte ^ 1 << int(rng.integers(8)) for byte in data[start : start + 1])
        in_place = [(1, flipped), (width, number), (width, rng.bytes(width)), (span, bytes(span))]
        resizing = [(span, b""), (0, rng.bytes(span)), (len(data), b"")]
        length, new = pick(in_place * 4 + resizing, rng)
        data[start : start + length] = new
    return bytes(data)


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def mutate_json(document, rng):
    """Values are deleted, nudged, or replaced by odd ones or by others of the document."""
    root = [copy.deepcopy(document)]
    for _ in range(pick((1, 1, 2, 3), rng)):
        places = list(_places(root))
        (parent, key), (other, other_key) = pick(places, rng), pick(places, rng)
        choice = rng.integers(6)
        if choice == 0 and parent is not root:
            del parent[key]
        elif choice == 1:
            parent[key] = copy.deepcopy(other[other_key])
        elif choice == 2 and isinstance(parent[key], int):
            parent[key] += pick((-1, 1), rng)
        else:
            parent[key] = copy.deepcopy(pick(ODD_VALUES, rng))
    return root[0]
