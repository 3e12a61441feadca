"""What the tags and the dependency tree say about each event, as named cues.

Tense and aspect are worked out here from words and tags; no corpus's own are read.
"""

from collections.abc import Sequence
from functools import cached_property

MAX_PATH = 8
_REACH = 6

_BE = {"be", "am", "is", "are", "was", "were", "been", "being", "'s", "'re", "'m"}
_HAVE = {"have", "has", "had", "having", "'ve"}
_AUXILIARIES = _BE | _HAVE | {"do", "does", "did"}
_MODALS = {
    **dict.fromkeys(("will", "'ll", "wo", "shall"), "will"),
    **dict.fromkeys(("would", "'d"), "would"),
    **dict.fromkeys(("can", "ca"), "can"),
}
_TENSES = {"VBD": "past", "VBZ": "present", "VBP": "present", "TO": "to", "VBG": "ing"}
_TENSES |= {"VBN": "participle", "VB": "bare"}
_FINITE = {"past", "present", "will", "would", "can", "modal"}


class Syntax:
    """The paths and cues of one document's events, which are headed by the tokens `anchors`."""

    def __init__(
        self, words: Sequence[str], tags: Sequence[str], heads: Sequence[int], anchors: list[int]
    ) -> None:
        self._words, self._tags, self._heads, self._anchors = words, tags, heads, anchors
        self._children: dict[int, list[int]] = {}
        for token, head in enumerate(heads):
            self._children.setdefault(head, []).append(token)
        self._forms: dict[int, tuple[str, str]] = {}

    @cached_property
    def paths(self) -> list[list[int]]:
        """The tokens from each event up to its sentence's root, at most `MAX_PATH` of them."""
        paths = []
        for anchor in self._anchors:
            path = [anchor]
            while len(path) < MAX_PATH and self._heads[path[-1]] >= 0:
                path.append(self._heads[path[-1]])
            paths.append(path)
        return paths

    @cached_property
    def cues(self) -> dict[str, list[list[str]]]:
        """For "grammar", "words" and "path", each event's cues of that kind."""
        return {
            "grammar": [self._grammar_cues(anchor) for anchor in self._anchors],
            "words": [self._word_cues(anchor) for anchor in self._anchors],
            "path": [self._path_cues(path) for path in self.paths],
        }

    def form(self, token: int) -> tuple[str, str]:
        """The tense and the aspect of the group that `token` heads, as ("present", "perfect")."""
        if token not in self._forms:
            self._forms[token] = self._read_form(token)
        return self._forms[token]

    def _read_form(self, token: int) -> tuple[str, str]:
        tag, helpers = self._tags[token], self._auxiliaries(token)
        first = helpers[0] if helpers else token
        if self._tags[first] == "MD":
            tense = _MODALS.get(self._words[first], "modal")
        else:
            tense = _TENSES.get(self._tags[first], tag[:2].lower())
        words = {self._words[helper] for helper in helpers}
        aspect = ["perfect"] if words & _HAVE else []
        if words & _BE:
            aspect.append({"VBG": "progressive", "VBN": "passive"}.get(tag, "copula"))
        return tense, "+".join(aspect)

    def _is_auxiliary(self, token: int) -> bool:
        tag = self._tags[token]
        return tag in ("MD", "TO") or (tag.startswith("VB") and self._words[token] in _AUXILIARIES)

    def _auxiliaries(self, token: int) -> list[int]:
        """Those just before a verb, which are surer than the parse; else those that it governs."""
        found: list[int] = []
        if self._tags[token].startswith("VB"):
            for before in range(token - 1, max(token - _REACH, -1), -1):
                if self._is_auxiliary(before):
                    found.insert(0, before)
                    if self._tags[before] in ("TO", "MD", "VBD", "VBZ"):
                        break
                elif not self._tags[before].startswith("RB"):
                    break
        if found or self._tags[token] in ("VBD", "VBZ"):
            return found
        children = self._children.get(token, ())
        return [c for c in children if self._is_auxiliary(c) and c not in self._children]

    def _marker(self, token: int) -> str:
        """The preposition or conjunction that introduces `token`."""
        for child in self._children.get(token, ()):
            if child < token and self._tags[child] in ("IN", "WRB", "CC", "WDT", "WP"):
                return self._words[child]
        return ""

    def _word(self, token: int) -> str:
        return self._words[token] if 0 <= token < len(self._words) else ""

    def _grammar_cues(self, token: int) -> list[str]:
        tense, aspect = self.form(token)
        cues = [f"tag={self._tags[token]}", f"tense={tense}", f"aspect={aspect}"]
        return [*cues, f"form={tense}/{aspect}", f"marker={self._marker(token)}"]

    def _word_cues(self, token: int) -> list[str]:
        word, tense = self._words[token], self.form(token)[0]
        cues = [f"word={word}", f"stem={word[:5]}", f"stem,tense={word[:5]}/{tense}"]
        cues += [f"suffix={word[-size:]}" for size in (2, 3)]
        cues += [f"word{step:+}={self._word(token + step)}" for step in (-3, -2, -1, 1, 2)]
        for child in self._children.get(token, ())[: 2 * _REACH]:
            cues.append(f"child={self._words[child]}")
            # "next" in "opens next week", "since" in "rose since May".
            for below in self._children.get(child, ())[:_REACH]:
                if self._tags[below] in ("JJ", "IN", "RB", "DT"):
                    cues.append(f"grandchild={self._words[below]}")
        return cues

    def _path_cues(self, path: list[int]) -> list[str]:
        tense, marker = self.form(path[0])[0], self._marker(path[0])
        if len(path) == 1:
            return ["root", f"tense,root={tense}"]
        head, root = path[1], path[-1]
        clause = next((token for token in path[1:] if self.form(token)[0] in _FINITE), root)
        governing = "/".join(self.form(clause))
        own = "finite" if tense in _FINITE else "nonfinite"
        return [
            f"head,{own}={self._words[head][:5]}",
            f"head form,{own}={'/'.join(self.form(head))}",
            f"head marker,{own}={self._marker(head)}",
            f"clause,{own}={governing}",
            f"clause tense,{own}={self.form(clause)[0]}",
            f"clause,tense={governing}/{tense}",
            f"clause,marker,{own}={self.form(clause)[0]}/{marker}",
            f"root form,{own}={self.form(root)[0]}",
            *(f"above,{own}={self._words[token][:5]}" for token in path[1:]),
        ]
