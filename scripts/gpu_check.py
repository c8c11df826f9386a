"""Check, time and train on a GPU, in ten minutes and with no network: `python scripts/gpu_check.py OUT`.

Each step has a process and a time limit of its own, so one that fails or hangs costs the others nothing. Its findings
go into OUT/report.md as soon as it ends, and all that it prints into OUT/<step>.out and OUT/<step>.log meanwhile.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import psutil
import typer

ROOT = Path(__file__).resolve().parents[1]
SPEED_GOALS = {"equal steps": 4, "standard": 10}  # times the baseline's speed
INVERSION_GOAL, MEMORY_GOAL_MB = 5, 4000
LOSS_TOLERANCE = 0.03  # relative. Half precision keeps three decimal digits, and a deep network loses one of them.
SOUND_TOLERANCE = 0.25  # of the change that the model makes
EXPORT_S = 30  # left after training, for the recipe to start and to write its model
LEAST_TRAINING_S = 30

Record = dict[str, Any]
Finding = tuple[str, str, str]
"""What was looked at, the figure, and the verdict: ok or FAILED for a check, met or missed for a goal, or none."""


def measure_agreement(backbone: str, device: str, iterations: int) -> Iterator[Record]:
    """Learn one style on the CPU and on `device`, and render the CPU's on both."""
    import numpy as np
    import torch

    from retimbre import demo
    from retimbre.audio.decode import Clip
    from retimbre.engine import Engine
    from retimbre.methods.diffusion.backbones.graphs import PLAIN_CALLS
    from retimbre.request import RenderRequest, TrainRequest
    from retimbre_evaluation.measures import Features, features_of, mel_distance

    def reed(hertz: float, age: demo.Wave) -> demo.Wave:
        return demo.partials(hertz, age, range(1, 30, 2), lambda n: (1 + 0.3 * np.sin(30 * age + n)) / n)

    def heard(engine: Engine, settings: Record) -> Features:
        named = backbone if settings["method"] == "diffusion" else None
        request = RenderRequest(source=demo.demo_melody(), styles=["cpu"], settings=settings, backbone=named)
        result = engine.stylize(request)
        assert result.audio is not None, "a render without an output returns its audio"
        return features_of(Clip(result.audio, result.rate))

    on_cpu, on_device = Engine("cpu"), Engine(device)
    example = demo.play([(n, 0.9, key) for n, key in enumerate((57, 64, 69, 72, 60, 67))], reed, 6)
    model = on_device.backbone(backbone)
    first_precision, losses = model.dtype, {}
    for name, engine in (("device", on_device), ("cpu", on_cpu)):
        run = engine.train(
            TrainRequest(name=name, clips=[example], backbone=backbone, iterations=iterations, force=True)
        )
        list(run.steps())
        trained = run.save()
        losses[name] = [trained.first_loss, trained.loss]
    yield {"losses": losses}

    draft, is_cuda = heard(on_cpu, {"method": "sampler"}), torch.device(device).type == "cuda"
    renders: dict[str, Record] = {"standard": {}, "paper": {"quality": "paper", "steps": 3}}
    renders |= {"replayed": {"steps": PLAIN_CALLS + 8}} if is_cuda else {}
    for name, settings in renders.items():
        wanted, got = (heard(engine, {"method": "diffusion", **settings}) for engine in (on_cpu, on_device))
        yield {"render": name, "error_db": mel_distance(got, wanted), "change_db": mel_distance(draft, wanted)}
    if is_cuda:
        card = f"{torch.cuda.get_device_name(model.device)}, torch {torch.__version__}"
        yield {
            "card": card,
            "precisions": [str(first_precision), str(model.dtype)],
            "graphs": model.cuda_graphs.disable(),
        }


def judge_agreement(record: Record) -> list[Finding]:
    if "render" in record:
        error, change = record["error_db"], record["change_db"]
        figure = f"{error:.3f} dB from the CPU's, which is {change:.3f} dB from the sampler's"
        return [(f"Render, {record['render']}", figure, _check(error < SOUND_TOLERANCE * change))]
    if "losses" in record:
        (first, last), (cpu_first, cpu_last) = record["losses"]["device"], record["losses"]["cpu"]
        # The two draw other batches, so only the start is the same number. After it, both must learn.
        learns = last < first or cpu_last > (1 - LOSS_TOLERANCE) * cpu_first
        starts_alike = abs(first - cpu_first) <= LOSS_TOLERANCE * cpu_first
        return [
            ("Loss before learning", f"{first:.5f}, and {cpu_first:.5f} on the CPU", _check(starts_alike)),
            ("Loss after learning", f"{last:.5f}, and {cpu_last:.5f} on the CPU", _check(learns)),
        ]
    before, after = record["precisions"]  # an overflow makes a backbone leave half precision
    return [
        ("Card", record["card"], ""),
        ("Precision", f"{before} at first, and {after} at the end", _check(before == after)),
        ("Recorded CUDA graphs", str(record["graphs"]), _check(record["graphs"])),
    ]


def judge_timing(record: Record, *, has_goals: bool) -> list[Finding]:
    """A line of `retimbre bench --json`. The goals are for Riffusion at full size."""

    def goal(words: str, met: bool) -> str:
        return f"{'met' if met else 'missed'}: the goal is {words}" if has_goals else ""

    def speed(what: str, figure: str, ratio: float, wanted: int | None) -> Finding:
        return (
            what,
            f"{figure}, {ratio:.1f} times the baseline",
            goal(f"{wanted} times", ratio >= wanted) if wanted else "",
        )

    if "window_s" in record:
        windows, rates = dict(record["window_s"]), record["inversion_samples_per_s"]
        baseline, samples = windows.pop("baseline"), rates["ours"]
        return [
            *(speed(f"Window, {n}", f"{s:.3f} s", baseline / s, SPEED_GOALS.get(n)) for n, s in windows.items()),
            speed("Inversion", f"{samples:.1f} samples a second", samples / rates["baseline"], INVERSION_GOAL),
        ]
    clip, peak = f"{record['seconds']:g} s of stereo", record["gpu_peak_mb"]
    findings = [(clip, f"{record['warm']['total']:.2f} s warm, {record['cold']['total']:.2f} s cold", "")]
    if peak is not None:
        findings.append(
            (f"GPU memory for {clip}", f"{peak:.0f} MB", goal(f"{MEMORY_GOAL_MB} MB", peak <= MEMORY_GOAL_MB))
        )
    return findings


def _check(passed: bool) -> str:
    return "ok" if passed else "FAILED"


@dataclass
class Session:
    """Runs commands until `deadline`, on `time.monotonic`'s clock, and keeps the report."""

    out: Path
    home: Path
    deadline: float
    failed: bool = False

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def report(self, step: str, findings: Sequence[Finding]) -> None:
        self.failed |= any(verdict == "FAILED" for *_, verdict in findings)
        lines = "".join(f"| {step} | {' | '.join(finding)} |\n" for finding in findings)
        with (self.out / "report.md").open("a", encoding="utf-8") as file:
            file.write(("" if file.tell() else "| Step | What | Figure | Verdict |\n|---|---|---|---|\n") + lines)
        print(lines, end="", flush=True)

    def run(
        self, step: str, words: Sequence[object], limit_s: float, judge: Callable[[Record], list[Finding]] | None = None
    ) -> bool:
        """Run Python with these words. `judge` is given each JSON line that it printed, even if it then failed."""
        printed, started = self.out / f"{step}.out", time.monotonic()
        command = [sys.executable, "-u", *map(str, words)]
        environment = os.environ | {"RETIMBRE_HOME": str(self.home), "HF_HUB_OFFLINE": "1"}
        with printed.open("wb") as stdout, (self.out / f"{step}.log").open("wb") as stderr:
            process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=stdout, stderr=stderr)
            try:
                status = process.wait(max(min(limit_s, self.seconds_left), 0))
                problem = f"exit status {status}" if status else ""
            except subprocess.TimeoutExpired:
                problem = "out of time"
            finally:
                _end_with_children(process)
        lines = printed.read_text("utf-8", "replace").splitlines()
        records = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]
        findings = [finding for record in records for finding in judge(record)] if judge else []
        took = f"{time.monotonic() - started:.0f} s" + (f", {problem}: see {step}.log" if problem else "")
        self.report(step, [*findings, ("Ran", took, _check(not problem))])
        return not problem


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    """A child that outlived its step would hold on to the card's memory."""
    if process.poll() is None:
        parent = psutil.Process(process.pid)
        for member in (*parent.children(recursive=True), parent):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def check_and_time(session: Session, work: Path, device: str, *, small: bool) -> None:
    """Compact goes first, as it is quick. No step may take more than its share of the time."""
    whole, tiny, full = session.seconds_left, work / "tiny", work / "riffusion"

    def agree(name: str, backbone: object) -> None:
        words = [__file__, session.out, "--device", device, "--agreement-of", backbone, *["--small"] * small]
        session.run(f"{name}-against-cpu", words, 0.2 * whole, judge_agreement)

    def bench(name: str, backbone: object, share: float, *, has_goals: bool = False) -> None:
        words = ["-m", "retimbre_bridge", "bench", "--json", "--method", "diffusion", "--backbone", backbone]
        words += ["--device", device, "--seconds", 2 if small else 30]
        session.run(f"{name}-timing", words, share * whole, lambda record: judge_timing(record, has_goals=has_goals))

    bench("compact", "compact", 0.15)
    agree("compact", "compact")
    if session.run("tiny-riffusion-weights", ["tests/fake_riffusion.py", tiny, "--tiny"], 0.1 * whole):
        agree("tiny-riffusion", tiny)
        if small:
            bench("tiny-riffusion", tiny, 0.3)
    if not small and session.run("riffusion-weights", ["tests/fake_riffusion.py", full], 0.15 * whole):
        bench("riffusion", full, 0.3, has_goals=True)


def train_compact(session: Session, work: Path, device: str, options: Sequence[str]) -> None:
    seconds = session.seconds_left - EXPORT_S
    if seconds < LEAST_TRAINING_S:
        session.report("training", [("Ran", "no time was left", "FAILED")])
        return
    words = ["-m", "recipe", work, "--device", device, "--minutes", f"{seconds / 60:.2f}", *options]
    if session.run("training", words, session.seconds_left):
        shutil.copytree(work / "model", session.out / "compact", dirs_exist_ok=True)
        session.report("training", [("Model", "in the folder compact. Try it with --backbone.", "")])


def main(
    out: Annotated[Path, typer.Argument(help="A folder for the report, the logs and the trained Compact.")],
    recipe_options: Annotated[list[str] | None, typer.Argument(help="After --, options for the recipe.")] = None,
    device: str = "cuda",
    minutes: Annotated[float, typer.Option(min=0, help="The time that all of it may take.")] = 9.75,
    work: Annotated[Path | None, typer.Option(help="Keep the recipe's data here, so that a later run goes on.")] = None,
    small: Annotated[bool, typer.Option(help="Try the script itself, with a tiny Riffusion and a few steps.")] = False,
    agreement_of: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Check a GPU against the CPU, time Riffusion's architecture, and train Compact with the time that is left.

    The exit status is 1 if a step or a check fails. A missed goal is only reported.
    """
    if agreement_of:  # a step's own process
        for record in measure_agreement(agreement_of, device, 2 if small else 20):
            print(json.dumps(record))
        return
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        session = Session(out.resolve(), scratch / "home", time.monotonic() + 60 * minutes)
        proof = "import sys, retimbre.system.devices as devices; sys.exit(devices.fault_of(sys.argv[1]))"
        if session.run("device", ["-c", proof, device], session.seconds_left):
            check_and_time(session, scratch, device, small=small)
            options = [*["--groups", "2", "--steps", "2", "--batch", "2"] * small, *(recipe_options or [])]
            train_compact(session, (work or scratch / "recipe").resolve(), device, options)
    raise typer.Exit(session.failed)


if __name__ == "__main__":
    typer.run(main)
