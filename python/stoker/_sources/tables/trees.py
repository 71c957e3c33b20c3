"""The tree of a schema. Its leaves are numbered depth first, as Parquet numbers its columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyarrow import types

# A column's name, and the names of the struct members that lead into it.
Path = tuple[str, ...]

_DEEPEST = 64


def plain(kind: Any) -> Any:
    """Which extension types pyarrow knows depends on what has been imported."""
    return plain(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def decoded(kind: Any) -> Any:
    kind = plain(kind)
    return decoded(kind.value_type) if types.is_dictionary(kind) else kind


def children(kind: Any) -> list[Any]:
    kind = plain(kind)
    return [kind.field(number) for number in range(kind.num_fields)]


def is_bytes(kind: Any) -> bool:
    return any(
        test(kind) for test in (types.is_binary, types.is_large_binary, types.is_binary_view)
    )


def is_text(kind: Any) -> bool:
    return any(
        test(kind) for test in (types.is_string, types.is_large_string, types.is_string_view)
    )


def is_list(kind: Any) -> bool:
    """Of any length."""
    return bool(types.is_list(kind) or types.is_large_list(kind))


def leaves(kind: Any, depth: int = 0) -> Iterator[Any]:
    if depth > _DEEPEST:
        raise ValueError(f"a column's lists and structs nest deeper than the limit of {_DEEPEST}")
    if not (fields := children(kind)):
        yield plain(kind)
    for field in fields:
        yield from leaves(field.type, depth + 1)


def refuse_deep_nesting(schema: Any) -> None:
    for field in schema:
        list(leaves(field.type))


def members(kind: Any) -> list[Any]:
    """The fields of a struct, or of the structs in a list."""
    kind = plain(kind)
    kind = plain(kind.value_type) if is_list(kind) else kind
    return children(kind) if types.is_struct(kind) else []


def leaf_ranges(fields: Iterable[Any], above: Path = (), first: int = 0) -> dict[Path, range]:
    """For each field and each member below it, the numbers of its leaves."""
    found = {}
    for field in fields:
        path = (*above, field.name)
        found[path] = range(first, first + len(list(leaves(field.type))))
        found |= leaf_ranges(members(field.type), path, first)
        first = found[path].stop
    return found


def signature(kind: Any) -> str:
    """The same for types that give the same values."""
    shape = getattr(kind, "shape", "") if isinstance(kind, pa.FixedShapeTensorType) else ""
    kind = plain(kind)
    if types.is_dictionary(kind):
        return signature(kind.value_type)
    if is_bytes(kind) or is_text(kind):
        return "binary" if is_bytes(kind) else "string"
    if is_list(kind):
        return f"list<{signature(kind.value_type)}>"
    if types.is_fixed_size_list(kind):
        return f"list<{signature(kind.value_type)}>{shape or [kind.list_size]}"
    if types.is_map(kind):
        return f"map<{signature(kind.key_type)}, {signature(kind.item_type)}>"
    if types.is_struct(kind):
        return f"struct<{', '.join(f'{each.name}: {signature(each.type)}' for each in kind)}>"
    return str(kind)


def plain_array(array: Any) -> Any:
    return plain_array(array.storage) if isinstance(array, pa.ExtensionArray) else array


def pick(array: Any, names: Path) -> Any:
    """A member of each row's struct, or of each struct in its list. Null where those are."""
    if not names:
        return array
    array = plain_array(array)
    if not is_list(array.type):
        return pick(array.flatten()[array.type.get_field_index(names[0])], names[1:])
    values = pick(array.values, names)
    kind = (pa.list_ if types.is_list(array.type) else pa.large_list)(values.type)
    buffers = array.buffers()[:2]
    return pa.Array.from_buffers(kind, len(array), buffers, offset=array.offset, children=[values])
