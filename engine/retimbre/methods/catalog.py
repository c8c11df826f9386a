"""Which method a render runs, and its settings decided. The window asks too, so this loads no torch."""

from collections.abc import Mapping

from retimbre.backbones.catalog import TUNINGS
from retimbre.presets.format import Learned
from retimbre.settings import GRAM_METHODS, Settings, Tuning, Value, decide

GRAM_TUNINGS = dict.fromkeys(GRAM_METHODS, Tuning(draft_steps=2, standard_steps=6, paper_steps=30))


def method_for(asked: Mapping[str, Value], learned: Learned | None, backbone: str | None = None) -> str:
    """The one in the settings, else diffusion if a backbone is named, else the one that the style was learned for."""
    own = "cyclebegan" if learned and learned.learner == "cyclebegan" and not backbone else "diffusion"
    return str(asked.get("method", own))


def settings_for(
    method: str, backbone: str | None, given: Mapping[str, Value], stored: Mapping[str, Value]
) -> Settings:
    tuning = TUNINGS[backbone or "compact"] if method == "diffusion" else GRAM_TUNINGS.get(method, Tuning())
    return decide({**given, "method": method}, stored, tuning)
