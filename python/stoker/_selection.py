"""Which fields a loader reads, and which of the engine's fields make each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from stoker._engine import Engine
from stoker._fields import Field
from stoker._followers import TargetField, ViewField
from stoker._program import Program
from stoker._recipe import Recipe
from stoker._source import Column, Source
from stoker._sources.names import names_a_video
from stoker._target_arrays import column_for_core
from stoker._target_kinds import Boxes, Keypoints, Target
from stoker._targets import declared_targets, explain_loose_target, refuse_to_misalign
from stoker._unnamed_masks import find_unnamed_mask
from stoker._video import field as video


def _main_picture(source: Source, pictures: dict[Column, str], transformed: bool) -> Column | None:
    """The column that the transform is for."""
    image = source.columns.get("image")
    main = image if image in pictures else next(iter(pictures), None)
    if transformed and main is None:
        reason = source.absent.get("image", "none of the fields asked for is one")
        if any(map(names_a_video, source.columns)):
            reason = "a video is decoded only with clip=stoker.Clip(...)"
        raise ValueError(f"a transform or a target needs an image, but {reason}")
    others = [name for column, name in pictures.items() if column is not main]
    if main is not None and others and transformed and main is not image:
        raise ValueError(
            f"the transform could be for {pictures[main]!r} or for {others[0]!r}; "
            "ask for one of them in fields=, or name the other in targets="
        )
    return main


class Selection:
    """`views` has a recipe for each view of the image."""

    def __init__(
        self,
        source: Source,
        names: Sequence[str] | None,
        views: Sequence[Recipe],
        targets: Mapping[str, Any] | None,
    ) -> None:
        if isinstance(names, str):
            raise TypeError(f"fields must be a sequence of names, such as ({names!r},)")
        if names is not None and not names:
            raise ValueError("fields must name a field")
        self.source = source
        self.as_tuple = names is not None
        defaults = video.default_fields(source) if views[0].clip else source.default_fields
        self.names = tuple(names or dict.fromkeys((*defaults, *source.identity)))
        self.columns = [
            source.columns.get(name) if name in source.identity else source.column(name)
            for name in self.names
        ]
        # The columns among those, each with its first name.
        self.asked = asked = dict[Column, str]()
        for name, column in zip(self.names, self.columns, strict=True):
            if column is not None:
                asked.setdefault(column, name)

        programs = [view.program for view in views]
        self.targets = declared_targets(source, targets, asked)
        if asked.keys().isdisjoint(self.targets) and not any(p.needs_boxes for p in programs):
            self.targets = {}
        self.main = self._find_video() if views[0].clip else self._find_main(asked, programs)
        if self.main is not None:
            refuse_to_misalign(asked, self.main, self.targets, programs)
            if any(program.geometric for program in programs):
                self._refuse_unnamed_mask(self.main)
        elif views[0].dtype is not None:
            raise ValueError("dtype= is for the image, and none of the fields asked for is one")

        self.fields: list[Field] = []
        # A column's fields: one for each view if it is the image or follows it, and otherwise one.
        self.places: dict[Column, list[int]] = {}
        self._add_fields(asked, views)
        # The objects that batches bring, by the place of their rows.
        unread = (column for column in asked if column not in self.places and column.in_blocks)
        self.brought = {column: place for place, column in enumerate(unread, len(self.fields))}
        self.beside = [Field(asked[column], column) for column in self.brought]
        self.make_engine: Callable[..., Engine] = partial(Engine, beside=self.beside)

    @property
    def reads_blocks(self) -> bool:
        return any(field.column.in_blocks for field in (*self.fields, *self.beside))

    def name_of(self, column: Column) -> str:
        named = (*zip(self.names, self.columns, strict=True), *self.source.columns.items())
        return next(name for name, other in named if other is column)

    def _refuse_unnamed_mask(self, main: Column) -> None:
        followed = (main, *self.targets)
        loose = {column: name for column, name in self.asked.items() if column not in followed}
        if name := find_unnamed_mask(self.source, loose, main):
            raise ValueError(explain_loose_target(name, "mask"))

    def _find_video(self) -> Column:
        if self.targets:
            name = self.name_of(next(iter(self.targets)))
            raise ValueError(f"targets cannot follow a clip; leave {name!r} out")
        return video.find_video(self.source, self.names)

    def _find_main(self, asked: dict[Column, str], programs: list[Program]) -> Column | None:
        pictures = {
            column: name
            for column, name in asked.items()
            if column.kind == "image" and column not in self.targets
        }
        image = self.source.columns.get("image")
        # Targets need the image's size, even where its pixels are not wanted.
        if self.targets and not pictures and image is not None and image.kind == "image":
            return image
        transformed = len(programs) > 1 or bool(self.targets or programs[0].operations)
        return _main_picture(self.source, pictures, transformed)

    def _add(self, column: Column, field: Field) -> None:
        self.places.setdefault(column, []).append(len(self.fields))
        self.fields.append(field)

    def _add_fields(self, asked: dict[Column, str], views: Sequence[Recipe]) -> None:
        plain = replace(views[0], program=Program(), dtype=None, clip=None)
        if self.main is not None:
            self._add_views(self.main, views)
        for column, target in self.targets.items():
            if self.main is not None and target != "labels":
                self._add_target(column, target, self.places[self.main])
        for column, name in asked.items():
            if column not in self.places and column.kind != "object":
                recipe = plain if column.kind == "image" else None
                self._add(column, Field(name, column, recipe, self.source.cache_key(column)))

    def _add_views(self, main: Column, views: Sequence[Recipe]) -> None:
        name, first = self.name_of(main), len(self.fields)
        key: tuple[str, ...] | None = None
        if views[0].clip:
            read = main.changed(partial(video.as_frames, name))
        else:
            # An image of another size than was annotated does harm only to its targets.
            read = main if self.targets else main.changed(partial(replace, annotated_sides=None))
            key = self.source.cache_key(main)
        self._add(main, Field(name, read, views[0], key))
        for view in views[1:]:
            self._add(main, ViewField(name, read, view, leader=first))

    def _add_target(self, column: Column, target: Target, leaders: list[int]) -> None:
        name = self.name_of(column)
        read = column_for_core(name, column, target)
        for leader in leaders:
            recipe = self.fields[leader].recipe
            cast = recipe.program.mask_dtype if recipe and target in ("mask", "masks") else None
            if recipe is None or isinstance(target, Boxes | Keypoints):
                recipe = None
            elif target != "image":
                recipe = replace(recipe, mode="unchanged", program=Program(), dtype=None)
            field = TargetField(
                name,
                read,
                recipe,
                self.source.cache_key(column),
                leader=leader,
                target=target,
                leader_collation=self.fields[leader].collation,
                cast=cast,
            )
            self._add(column, field)
