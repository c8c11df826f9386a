"""Python runs this first wherever the environment is that of `serving.holding`.

In a worker process, a render with the held seed then stops once it is stylizing. It goes on reporting its progress, so
it ends when it is cancelled and never by itself. So no test needs a render to be slow.
"""

import os
import sys
import time

if "--multiprocessing-fork" in sys.orig_argv:
    from retimbre.engine import Engine

    real_stylize = Engine.stylize

    def stylize(self, request, progress, *others, **named):
        held = str(request.settings.get("seed")) == os.environ["HELD_SEED"]

        def holding(fraction, stage):
            progress(fraction, stage)
            while held and stage == "stylizing":
                time.sleep(0.02)
                progress(fraction, stage)

        return real_stylize(self, request, holding, *others, **named)

    Engine.stylize = stylize
