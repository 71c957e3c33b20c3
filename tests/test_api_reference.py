"""docs/api.md lists the public names as they are, and the links of all pages lead somewhere."""

import pkgutil
import re

import pytest

import stoker
from api_reference import assert_listed, sections
from manual import BLOCK, PAGES
from samples import REPOSITORY


def test_each_public_module_has_a_section():
    modules = [each.name for each in pkgutil.iter_modules(stoker.__path__) if each.name[0] != "_"]
    assert set(sections()) == {"stoker", *(f"stoker.{name}" for name in modules)}


@pytest.mark.parametrize("module", ["", ".transforms", ".turboloader", ".lightning"])
def test_names_and_signatures(module):
    assert_listed(f"stoker{module}")


def prose_of(path):
    return BLOCK.sub("", path.read_text())


def anchors_of(path):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(path))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_lead_somewhere():
    broken = []
    for page in (REPOSITORY / name for name in PAGES):
        for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose_of(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken
