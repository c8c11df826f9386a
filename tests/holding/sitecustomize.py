"""Python runs this first wherever the environment is that of `serving.holding`.

In a worker process, a render with the held seed then stops once it is stylizing. It goes on reporting its progress, so
it ends when it is cancelled and never by itself. So no test needs a render to be slow. A render of a file called
`brief` also goes on once that file is deleted.
"""

import os
import sys
import time
from pathlib import Path

if "--multiprocessing-fork" in sys.orig_argv:
    from retimbre.engine import Engine

    real_stylize = Engine.stylize

    def has_gone(source):
        return isinstance(source, str | Path) and Path(source).stem == "brief" and not Path(source).exists()

    def stylize(self, request, progress, *others, **named):
        held = str(request.settings.get("seed")) == os.environ["HELD_SEED"]

        def holding(fraction, stage):
            progress(fraction, stage)
            while held and stage == "stylizing" and not has_gone(request.source):
                time.sleep(0.02)
                progress(fraction, stage)

        return real_stylize(self, request, holding, *others, **named)

    Engine.stylize = stylize
