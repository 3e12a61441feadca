"""The classes of word that several rules know."""


def words(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


def inflected(listing: str) -> frozenset[str]:
    """Words with their regular endings. Some of the results are no words, which does no harm."""
    forms = set()
    for word in listing.split():
        stem = word.removesuffix("e")
        forms |= {word, f"{word}s", f"{word}es", f"{word[:-1]}ies", f"{word[:-1]}ied"}
        forms |= {f"{base}{end}" for base in (stem, stem + stem[-1]) for end in ("ed", "ing")}
    return frozenset(forms)


BE = words("be am is are was were been being 's 're 'm")
HAVE = words("have has had having 've")
AUXILIARIES = BE | HAVE | words("do does did")

REPORTING = words("said told wrote spoke") | inflected(
    "say tell add report announce state note explain confirm declare comment write acknowledge "
    "admit insist warn claim argue testify reply respond recall stress deny assert contend"
)
BEGINNING = words("began begun") | inflected("begin start open resume commence kick")
TAKING_PLACE = BEGINNING | words("took taken held came") | inflected("take hold occur happen come")
SCHEDULING = words("due put") | inflected(
    "schedule reschedule set slate plan expect fix postpone delay defer adjourn move"
)
TIMETABLED = inflected(
    "end close finish conclude expire arrive leave depart return go head fly travel visit meet "
    "gather convene sit vote decide play face host reopen launch retire"
)
INTENDING = words("due set going about likely") | inflected(
    "plan expect intend hope aim want schedule slate agree promise vow threaten pledge"
)
CONDITIONS = words("if unless whether")
NOT = words("not n't never")
