"""The members by name."""

from typing import NamedTuple

from .baselines.bursty import BurstySimDater
from .baselines.maxent import MaxEnt
from .baselines.svm import TfidfSvm
from .calendar.member import CalendarMember
from .lexical.member import LexicalMember
from .networks.member import NetworkMember
from .passages import PassagesMember
from .protocol import Member
from .relative.offset_member import OffsetMember
from .relative.profile_member import ProfileMember
from .word_networks.era import EraMember
from .word_networks.offsets import OffsetsMember
from .word_networks.profiles import ProfilesMember


class Entry(NamedTuple):
    """A member's class, its name for people, and whether its training depends on the seed."""

    kind: type[Member]
    title: str
    random: bool = False


MEMBERS = {
    "lexical": Entry(LexicalMember, "Lexical"),
    "passages": Entry(PassagesMember, "Passages"),
    "calendar": Entry(CalendarMember, "Calendar"),
    "era": Entry(EraMember, "Era", random=True),
    "profiles": Entry(ProfilesMember, "Profiles", random=True),
    "offsets": Entry(OffsetsMember, "Offsets", random=True),
    "ac-gcn": Entry(NetworkMember, "AC-GCN", random=True),
    "oe-gcn": Entry(NetworkMember, "OE-GCN", random=True),
    "neuraldater": Entry(NetworkMember, "NeuralDater", random=True),
    "attentive-neuraldater": Entry(NetworkMember, "Attentive NeuralDater", random=True),
    "s-gcn": Entry(NetworkMember, "S-GCN of NeuralDater", random=True),
    "t-gcn": Entry(NetworkMember, "T-GCN of NeuralDater", random=True),
    "burstysim": Entry(BurstySimDater, "BurstySimDater"),
    "maxent": Entry(MaxEnt, "MaxEnt-Joint"),
    "svm": Entry(TfidfSvm, "TF-IDF + SVM"),
}
RELATIVE_MEMBERS: dict[str, type[Member]] = {"ac-gcn": ProfileMember, "oe-gcn": OffsetMember}
"""What these names stand for in a dater of a mixed archive."""
PAPER_MEMBERS = ("ac-gcn", "oe-gcn")
"""The two networks that the paper mixes to make AD3."""

TITLES = {**{name: entry.title for name, entry in MEMBERS.items()}, "ad3": "AD3"}
"""The name for people of each member, and of "ad3", the paper's mixture of its two networks."""


def member_kind(name: str, relative: bool) -> type[Member]:
    """The class of a member, or with `relative` its form for a mixed archive."""
    return (RELATIVE_MEMBERS if relative else {}).get(name, MEMBERS[name].kind)


def needs_annotation(name: str) -> bool:
    """Whether the member of this name reads tags, heads, events or links."""
    return MEMBERS[name].kind.needs_annotation
