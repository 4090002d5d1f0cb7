"""Holds a chapter to its rule: every sentence is checked by a test, or claims nothing."""

import re

from aoc_app.lesson.steps import read_words


class Claims:
    """Sentences are named by their opening words. `no_claim` has those that only define a term
    or explain a drawing."""

    def __init__(self, chapter, no_claim):
        self.words, self.openings = read_words(chapter), list(no_claim)

    def checks(self, *openings):
        """Marks the test that checks these sentences."""
        self.openings += openings
        return lambda test: test

    def sentences(self):
        texts = []
        for step in filter(None, [*self.words.steps, self.words.playground]):
            texts += [step.text, step.question, step.answer, step.caption, *step.frames]
        plain = " ".join(re.sub("<[^>]+>", "", " ".join(texts)).split())
        return [s for s in re.split(r"(?<=[.?]) (?=[A-Z“{])", plain) if not s.endswith("?")]

    def assert_complete(self):
        found = self.sentences()
        unchecked = [s for s in found if not s.startswith(tuple(self.openings))]
        assert not unchecked, unchecked
        gone = [o for o in self.openings if not any(s.startswith(o) for s in found)]
        assert not gone, gone
