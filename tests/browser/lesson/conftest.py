import pytest
from driver import PROJECTOR

from aoc_app.lesson.page import lesson_file

PHONE = {"width": 390, "height": 664}  # what Safari's bars leave of an iPhone's screen


@pytest.fixture(scope="session")
def file(tmp_path_factory):
    """The address of the course, built from the source."""
    path = tmp_path_factory.mktemp("lesson") / "lesson.html"
    path.write_text(lesson_file(), encoding="utf-8")
    return path.as_uri()


@pytest.fixture
def offline(browser, file):
    """A tab on the course, with no server and no network, that must raise no script error."""
    errors = []
    with browser.new_context(viewport=PROJECTOR, offline=True) as context:
        context.on("weberror", lambda event: errors.append(event.error))
        page = context.new_page()
        page.goto(file)
        yield page
    assert errors == []
