"""Whether the writer presents an event as real, as possible, or as not happening."""

from ...status._grammar.parse import ROOT, Parse
from ...status._grammar.words import BE, BEGINNING, CONDITIONS, NOT, REPORTING, inflected, words

FACTUALITIES = CERTAIN, POSSIBLE, NEGATED = ("certain", "possible", "negated")
"""From the least doubt to the most, so that the greater of two is the one that holds."""

NEGATIONS = NOT | words("no neither nor without")
_NOBODY = words("nobody none nothing neither")
_NOT_DENYING = words("only just least")
_SHORT_OF = words("almost nearly")
_BY_DEGREES = inflected("double triple quadruple halve finish complete match equal")
_HEDGES = words("perhaps maybe possibly probably allegedly reportedly supposedly apparently")
_UNSURE_NOUN = words("possible potential proposed alleged suspected likely any hypothetical")
_UNREAL_NOUN = words("cancelled canceled aborted abandoned")
_NOT_DOING = words("unable yet forgot") | inflected("fail refuse decline neglect forget")
_KEEPING_FROM = words("kept") | inflected("prevent stop bar block ban prohibit refrain keep")
_CALLING_OFF = inflected("cancel scrap avert avoid prevent abort foil thwart")
_DOING = (
    BEGINNING
    | words("able going got came went made led first last")
    | inflected("manage continue force cause help happen prove use get lead compel prompt cease")
)
"""What follows these with "to" is as real as they are."""
_DOUBTING = words("thought possible likely unlikely unclear") | inflected(
    "think believe suspect fear allege claim hope doubt deny suggest expect predict forecast "
    "speculate suppose imagine wish assume guess propose demand recommend urge accuse wonder "
    "argue contend assert maintain insist submit plead aver complain purport rumour rumor"
)
_ACCUSING = inflected("accuse suspect charge indict blame") | words(
    "accusation accusations allegation allegations charge charges suspicion claim claims"
)
_ALLEGING = inflected("allege claim argue contend assert suspect")
_AWAITING = inflected("expect propose seek demand urge want consider threaten")
_HAPPENING = words("held") | inflected("happen occur materialise materialize")
_TAKING_OR_GOING = words("took taken went gone") | inflected("take go")
_DEEPEST = 6


def factuality_of(parse: Parse, token: int, depth: int = 0) -> str:
    """That of the event which a token heads, by its own words and the clauses above it."""
    if depth > _DEEPEST:
        return CERTAIN
    head = parse.heads[token]
    if parse.is_noun(token) and not parse.form(token).helpers:
        return _of_noun(parse, token)
    own = _of_clause(parse, token)
    if head == ROOT or own == NEGATED:
        return own
    if parse.shares_helpers(token):
        above = factuality_of(parse, head, depth + 1)
        is_contrast = "but" in parse.words_before(token)
        inherits = not is_contrast and (parse.form(token).helpers or above == POSSIBLE)
        return _greater(own, above) if inherits else own
    if parse.is_conjunct(token) and parse.word(parse.heads[head]) in _DOUBTING:
        return _greater(own, _from_above(parse, head, parse.heads[head], depth))
    return _greater(own, _from_above(parse, token, head, depth))


def _greater(one: str, other: str) -> str:
    return max(one, other, key=FACTUALITIES.index)


def _is_denied(parse: Parse, token: int) -> bool:
    for child in parse.children(token):
        is_negation = child < token and parse.words[child] in NEGATIONS
        if is_negation and parse.word(child + 1) not in _NOT_DENYING:
            # "It did not open until May" says that it opened.
            markers = map(parse.marker, parse.children(token))
            return {"until", "till"}.isdisjoint(markers)
    if (parse.word(token - 2), parse.word(token - 1)) == ("no", "longer"):
        return True
    subjects = [argument for argument in parse.arguments(token) if argument < token]
    return parse.word(token - 1) in NOT or any(
        parse.words[subject] in _NOBODY or parse.words_before(subject) & {"no", "neither"}
        for subject in subjects
    )


def _is_unfulfilled(parse: Parse, token: int) -> bool:
    """As in "would have died", "was to have opened", "has yet to sign" and "nearly fell"."""
    form, before = parse.form(token), parse.words_before(token)
    if ("yet" in before and "to" in form.helpers) or {"instead", "of"} <= before:
        return True
    if parse.word(token - 1) in _SHORT_OF and parse.words[token] not in _BY_DEGREES:
        return True
    if not form.is_perfect:
        return False
    if "to" in form.helpers:
        return parse.word(form.first - 1) in ("was", "were")
    return form.helpers[0] in ("would", "'d", "should", "could")


def _is_counterfactual_condition(parse: Parse, token: int) -> bool:
    """As in "had the dam collapsed" or "if it had collapsed", beside a "would"."""
    if parse.tags[token] not in ("VBN", "VBD"):
        return False
    sentence = parse.sentence_of(token)
    if parse.words[sentence[-1]] == "?":
        return False
    if parse.words[sentence.start] == "had":
        verbs = (one for one in sentence[1:] if parse.is_verb(one) and parse.words[one] not in BE)
        return token == next(verbs, None)
    is_supposed = parse.marker(token) == "if" and parse.form(token).helpers[:1] == ("had",)
    head = parse.heads[token]
    return is_supposed and head != ROOT and parse.form(head).tense in ("would", "modal")


def _happened_despite(parse: Parse, token: int) -> bool:
    """Whether a denial is itself unreal: "if it had not sunk, they would not have drowned"."""
    form = parse.form(token)
    if form.is_perfect and form.tense == "would":
        return any(_is_counterfactual_condition(parse, one) for one in parse.sentence_of(token))
    is_regret = form.is_perfect and form.helpers[0] == "should"
    return is_regret or _is_counterfactual_condition(parse, token)


def _is_reported(parse: Parse, token: int) -> bool:
    return any(parse.words[above] in REPORTING for above in parse.ancestors(token))


def _of_clause(parse: Parse, token: int) -> str:
    form = parse.form(token)
    if _is_denied(parse, token):
        if _happened_despite(parse, token):
            return CERTAIN
        return POSSIBLE if form.helpers[:1] in (("may",), ("might",)) else NEGATED
    if _is_unfulfilled(parse, token) or _is_counterfactual_condition(parse, token):
        return NEGATED
    is_asked = parse.heads[token] == ROOT and parse.words[parse.sentence_of(token)[-1]] == "?"
    is_ordered = parse.heads[token] == ROOT and parse.tags[token] == "VB" and not form.helpers
    has_condition = any(
        parse.marker(child) in ("if", "unless") and "even" not in parse.words_before(child)
        for child in parse.children(token)
    )
    is_open = (
        form.tense == "modal"
        or (form.tense == "would" and not _is_reported(parse, token))
        or (has_condition and form.tense != "past")
        or parse.marker(token) in CONDITIONS
        or parse.child_words(token) & _HEDGES
        or any(
            parse.form(child).is_finite and parse.word(child + 1) in (".", ",")
            for child in parse.children(token)
            if parse.words[child] in _ALLEGING
        )
    )
    return POSSIBLE if is_open or is_asked or is_ordered else CERTAIN


def _is_alleged_after(parse: Parse, token: int, verb: int) -> bool:
    """As in "He took the money, prosecutors allege", whichever verb the parser puts on top."""
    return verb > token and parse.words[verb] in _ALLEGING and not parse.marker(token)


def _from_above(parse: Parse, token: int, head: int, depth: int) -> str:
    """What the word that governs a clause makes of it."""
    form, governor, marker = parse.form(token), parse.words[head], parse.marker(token)
    if marker == "from" and governor in _KEEPING_FROM:
        return NEGATED if factuality_of(parse, head, depth + 1) == CERTAIN else POSSIBLE
    if governor in _ACCUSING and marker in ("of", "with", "that") and head < token:
        return POSSIBLE
    is_complement = head < token and marker in ("", "that") and not parse.is_conjunct(token)
    if form.is_finite:
        is_alleged = is_complement and governor in _DOUBTING
        return POSSIBLE if is_alleged or _is_alleged_after(parse, token, head) else CERTAIN
    above = factuality_of(parse, head, depth + 1)
    if form.tense == "to":
        if governor in _NOT_DOING:
            return NEGATED if above == CERTAIN else POSSIBLE
        return above if governor in _DOING else POSSIBLE
    if governor in _DOUBTING or governor in _AWAITING:
        return POSSIBLE
    if governor in _CALLING_OFF and is_complement:
        return NEGATED if above == CERTAIN else POSSIBLE
    return above if is_complement and parse.is_verb(head) and governor in _DOING else CERTAIN


def _of_noun(parse: Parse, token: int) -> str:
    before, head = parse.words_before(token), parse.heads[token]
    # In "a without prejudice meeting" the word belongs to the modifier.
    is_lacking = any(
        parse.words[child] == "without" and parse.tag(child - 1) not in ("DT", "PRP$", "JJ", "POS")
        for child in parse.children(token)
        if child < token
    )
    if is_lacking or before & _UNREAL_NOUN or "no" in before:
        return NEGATED
    if head != ROOT and parse.is_verb(head) and token in parse.arguments(head):
        governor = parse.words[head]
        is_passive = parse.tags[head] == "VBN" and not BE.isdisjoint(parse.form(head).helpers)
        is_off = governor.startswith("call") and "off" in parse.child_words(head)
        if (is_passive or token > head) and (governor in _CALLING_OFF or is_off):
            return {CERTAIN: NEGATED, NEGATED: CERTAIN}.get(_of_clause(parse, head), POSSIBLE)
        if (is_passive or token > head) and governor in _AWAITING:
            return POSSIBLE
        if token < head and _says_it_happens(parse, head) and _of_clause(parse, head) == NEGATED:
            return NEGATED
    if parse.word(head) in _ACCUSING and parse.marker(token) in ("of", "with"):
        return POSSIBLE
    return POSSIBLE if before & _UNSURE_NOUN else CERTAIN


def _says_it_happens(parse: Parse, verb: int) -> bool:
    word, following = parse.words[verb], parse.word(verb + 1)
    return word in _HAPPENING or (word in _TAKING_OR_GOING and following in ("place", "ahead"))
