import re
from typing import get_args

import pytest
from support.docs import PAGES, ROOT, regenerated

from makegood.core.errors import Mechanism
from makegood.runtime.config import load_settings

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_generated_parts_match_the_code(page):
    assert page.read_text() == regenerated(page.read_text()), "run bin/docs"


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_page
def test_links_to_a_heading_find_it(page):
    def anchors(name):
        headings = re.findall(r"^#+ (.*)", (page.parent / name if name else page).read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text())
    assert [link for link in links if link[1] not in anchors(link[0])] == []


def test_every_stop_is_explained():
    text = (ROOT / "docs" / "loop.md").read_text()
    assert [mechanism for mechanism in get_args(Mechanism) if f"`{mechanism}`" not in text] == []


def test_the_example_of_settings_loads(tmp_path):
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "settings.md").read_text(), re.DOTALL)[1]
    (tmp_path / "makegood.toml").write_text(example)
    assert load_settings(tmp_path).bounds.parallel == 8
