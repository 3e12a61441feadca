"""The members by name."""

from typing import NamedTuple

from .baselines.bursty import BurstySimDater
from .baselines.maxent import MaxEnt
from .baselines.svm import TfidfSvm
from .calendar.member import CalendarMember
from .excerpt_networks.offset_gcn import OffsetGCNMember
from .excerpt_networks.profile_gcn import ProfileGCNMember
from .lexical.member import LexicalMember
from .networks.member import NetworkMember
from .passages import PassagesMember
from .protocol import Member
from .word_networks.era import EraMember
from .word_networks.offsets import OffsetsMember
from .word_networks.profiles import ProfilesMember


class MemberKind(NamedTuple):
    """A member's class, its name for people, and whether its training depends on the seed."""

    kind: type[Member]
    title: str
    random: bool = False


MEMBERS = {
    "lexical": MemberKind(LexicalMember, "Lexical"),
    "passages": MemberKind(PassagesMember, "Passages"),
    "calendar": MemberKind(CalendarMember, "Calendar"),
    "era": MemberKind(EraMember, "Era", random=True),
    "profiles": MemberKind(ProfilesMember, "Profiles", random=True),
    "offsets": MemberKind(OffsetsMember, "Offsets", random=True),
    "ac-gcn": MemberKind(NetworkMember, "AC-GCN", random=True),
    "oe-gcn": MemberKind(NetworkMember, "OE-GCN", random=True),
    "neuraldater": MemberKind(NetworkMember, "NeuralDater", random=True),
    "attentive-neuraldater": MemberKind(NetworkMember, "Attentive NeuralDater", random=True),
    "s-gcn": MemberKind(NetworkMember, "S-GCN of NeuralDater", random=True),
    "t-gcn": MemberKind(NetworkMember, "T-GCN of NeuralDater", random=True),
    "burstysim": MemberKind(BurstySimDater, "BurstySimDater"),
    "maxent": MemberKind(MaxEnt, "MaxEnt-Joint"),
    "svm": MemberKind(TfidfSvm, "TF-IDF + SVM"),
}
STORED_MEMBERS = {
    **MEMBERS,
    "profile-gcn": MemberKind(ProfileGCNMember, "Profile GCN"),
    "offset-gcn": MemberKind(OffsetGCNMember, "Offset GCN"),
}
"""With those that a saved dater can have, but that are not trained from the start."""
PAPER_MEMBERS = ("ac-gcn", "oe-gcn")
"""The two networks that the paper mixes to make AD3."""

TITLES = {**{name: entry.title for name, entry in STORED_MEMBERS.items()}, "ad3": "AD3"}
"""The name for people of each member, and of "ad3", the paper's mixture of its two networks."""


def needs_annotation(name: str) -> bool:
    """Whether the member of this name reads tags, heads, events or links."""
    return MEMBERS[name].kind.needs_annotation
