"""People, not tracks: who is the same person within one video, and what they are called."""

from asdcli.people.person import Person, load_people

__all__ = ["Person", "load_people"]
