"""Two kinds of labels that would wreck a model if they were taken at their word."""

from dataclasses import dataclass

from isoup.learners.decision import TAGGED, UNTAUGHT
from isoup.learners.rows import SHOWN_STRUCT

FADE = 0.5 ** (1 / 150)
UNSURE = 0.6  # the chance of a wholly right labelset under which an answer is evidence of echoes
MIN_EXPECTED = 12.0  # disagreements
SUSPECT, CLEARED = 0.3, 0.55  # shares of the expected disagreements that are met
NEGLIGIBLE = 0.01  # a score
RECENT_OBJECTS = 50


@dataclass
class Trust:
    expected: float = 0.0  # faded counts of labels that differ from an unsure answer
    met: float = 0.0
    echoing: bool = False
    since_false: int = RECENT_OBJECTS  # labels objects, since one said false

    def only_ever_true(self, labels: dict[str, bool]) -> bool:
        """Whether this object and the last ones say nothing but true."""
        self.since_false = min(self.since_false + 1, RECENT_OBJECTS) if all(labels.values()) else 0
        return self.since_false == RECENT_OBJECTS

    def believes(self, numbers: set[int | None], shown: bytes, draw: float) -> bool:
        """Whether to learn a labelset that follows an answer. `draw` is uniform from 0 to 1.

        While labels agree far more often than the scores expect, most are our own, written back. One that
        agrees is then learnt only with the chance that it is a person's.
        """
        if not shown or SHOWN_STRUCT.unpack_from(shown)[1] & UNTAUGHT:
            return True
        chance, tagged = 1.0, set()
        for label, decision, score in SHOWN_STRUCT.iter_unpack(shown):
            if decision & TAGGED:
                tagged.add(label)
            elif score < NEGLIGIBLE:
                break
            chance *= score if decision & TAGGED else 1 - score
        if chance < UNSURE:
            self.expected, self.met = self.expected * FADE + 1 - chance, self.met * FADE + (tagged != numbers)
            limit = CLEARED if self.echoing else SUSPECT
            self.echoing = self.expected >= MIN_EXPECTED and self.met < limit * self.expected
        if not self.echoing or tagged != numbers:
            return True
        genuine = self.met / self.expected
        return draw < genuine * chance / (genuine * chance + 1 - genuine)
