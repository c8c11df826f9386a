"""Presets as an earlier release's Compact left them."""

import numpy as np

from retimbre.audio.decode import Clip
from retimbre.styles.examples import gather
from retimbre.styles.format import TIMESTEPS, ZONES, Learned, Preset
from sounds import RATE, note


def outdated(name, learner="tve", *, backbone="compact", hertz=220, **fields):
    return Preset(
        name,
        **{"examples": gather([Clip(note(hertz, 1), RATE)])[0], **fields},
        learned=Learned(learner=learner, backbone=backbone, fingerprint="0" * 16, iterations=5, first_loss=1, loss=1),
        embedding=np.ones((TIMESTEPS, 1, 192), np.float32),
        profile=np.ones((ZONES + 2, ZONES), np.float32),
    )
