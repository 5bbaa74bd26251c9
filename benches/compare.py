#!/usr/bin/env python3
"""Runs plimsoll beside Helm 4 and kubectl on one throwaway control plane, and prints the tables of
docs/internals/performance.md: time, requests and peak memory."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHART = str(ROOT / "benches" / "chart")
SECTIONS = ("charts", "cluster", "scale", "render")
# These take long, and run only when they are named.
ON_REQUEST = ("scale-100k",)
ISOLATED = "PLIMSOLL_BENCH_ISOLATED"


@dataclass
class Sample:
    seconds: float
    mebibytes: float
    requests: int = 0
    failed: int = 0
    cpu_seconds: float = 0

    def __str__(self) -> str:
        requests = f", {self.requests:,} requests" if self.requests else ""
        return f"{self.seconds:.3g} s{requests}, {self.mebibytes:.0f} MiB"


def median(samples: list[Sample]) -> Sample:
    """The median time, with the worst of everything else."""
    return Sample(
        statistics.median(sample.seconds for sample in samples),
        max(sample.mebibytes for sample in samples),
        max(sample.requests for sample in samples),
        max(sample.failed for sample in samples),
        statistics.median(sample.cpu_seconds for sample in samples),
    )


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def release_build() -> str:
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    return str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "plimsoll")


def leave_the_network(plimsoll: str) -> None:
    """Starts the script again in a network namespace of its own, unless this is that second run."""
    if ISOLATED not in os.environ:
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        os.execvpe("unshare", [*unshare, sys.executable, *sys.argv, "--plimsoll", plimsoll], {**os.environ, ISOLATED: "1"})


def measure(command: list[str], status: int = 0) -> Sample:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        _, result, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(result)
        if child.returncode != status:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} exited with {child.returncode}:\n{errors.read().decode()[-2000:]}")
    return Sample(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), cpu_seconds=usage.ru_utime + usage.ru_stime)


def print_table(heading: list[str], rows: list[list[object]]) -> None:
    for row in [heading, ["---"] * len(heading), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


@dataclass
class Bench:
    plimsoll: str
    helm: str
    kubectl: str
    rounds: int
    scratch: Path

    @contextmanager
    def control_plane(self) -> Iterator[None]:
        script, directory = ROOT / "scripts" / "control-plane", self.scratch / "cluster"
        try:
            os.environ["KUBECONFIG"] = output(script, "up", directory)
            output(self.kubectl, "apply", "--server-side", "-f", f"{CHART}/crds")
            output(self.kubectl, "wait", "--for=condition=Established", "-f", f"{CHART}/crds")
            # For its first seconds, the server holds back each create of a new kind.
            time.sleep(6)
            yield
        finally:
            output(script, "down", directory)
            output("rm", "-rf", directory)

    def audited(self, command: list[str], status: int = 0) -> Sample:
        with open(self.scratch / "cluster" / "audit.log") as log:
            log.seek(0, os.SEEK_END)
            sample = measure(command, status)
            # The server logs a request after it has answered.
            time.sleep(0.5)
            for event in map(json.loads, log):
                if event["stage"] == "ResponseComplete":
                    code = event.get("responseStatus", {}).get("code", 200)
                    sample.requests += 1
                    sample.failed += code >= 400 and code != 404
        return sample

    def values(self, count: int, changed: int) -> list[str]:
        return ["--set", f"count={count},changed={changed}"]

    def manifests(self, count: int, changed: int) -> str:
        """kubectl has no templates, so it gets the chart rendered beforehand."""
        path = self.scratch / f"{count}-{changed}.yaml"
        path.write_text(output(self.helm, "template", "bench", CHART, "--include-crds", *self.values(count, changed)))
        return str(path)

    def ours(self, verb: str, namespace: str, count: int, changed: int) -> list[str]:
        return [self.plimsoll, verb, "bench", CHART, "-n", namespace, *self.values(count, changed)]

    def charts(self, directory: Path) -> None:
        rows: list[list[object]] = []
        ratios = []
        for chart in sorted(path.parent for path in directory.glob("*/Chart.yaml")):
            commands = [self.plimsoll, "render"], [self.helm, "template", "--include-crds"]
            rounds = [[measure([*command, "r", str(chart)]) for command in commands] for _ in range(3 * self.rounds)]
            ours, helm = (median(list(samples)) for samples in zip(*rounds))
            ratios.append(helm.seconds / ours.seconds)
            rows.append([chart.name, ours, helm, f"{ratios[-1]:.1f}"])
        rows.append(["median", "", "", f"{statistics.median(ratios):.1f}"])
        print_table(["Chart", "`plimsoll render`", "`helm template`", "Times faster"], rows)

    def cluster(self) -> None:
        count, changed = 1000, 10
        before, after = self.manifests(count, 0), self.manifests(count, changed)
        server_side = ["--server-side", "--force-conflicts", "-f"]
        tools: dict[str, Callable[[str, str, int], list[str]]] = {
            "plimsoll": lambda verb, namespace, n: self.ours(verb, namespace, count, n),
            "helm": lambda _, namespace, n: [self.helm, "upgrade", "--install", "bench", CHART, "-n", namespace, *self.values(count, n)],
            "kubectl": lambda verb, namespace, n: [self.kubectl, verb, "-n", namespace, *server_side, after if n else before],
        }
        works = [("first apply", "apply", 0), ("apply, no change", "apply", 0), ("diff, 1% changed", "diff", changed), ("apply, 1% changed", "apply", changed)]
        samples: dict[tuple[str, str], list[Sample]] = {}
        with self.control_plane():
            for number in range(self.rounds):
                for tool, command in tools.items():
                    namespace = f"{tool}-{number}"
                    output(self.kubectl, "create", "namespace", namespace)
                    for work, verb, n in works:
                        if (tool, verb) != ("helm", "diff"):
                            sample = self.audited(command(verb, namespace, n), status=int(verb == "diff"))
                            samples.setdefault((work, tool), []).append(sample)
        rows: list[list[object]] = []
        for work, _, _ in works:
            ours, *peers = (median(samples[work, tool]) if (work, tool) in samples else None for tool in tools)
            assert ours is not None
            fastest = min(peer.seconds for peer in peers if peer)
            rows.append([work, ours, *(peer or "" for peer in peers), f"{fastest / ours.seconds:.1f}"])
        print_table([f"{count:,} objects", "plimsoll", "Helm", "kubectl", "Times faster than the faster peer"], rows)

    def scale(self) -> None:
        self.ten_times(1000, {"install": False, "upgrade of every object": True}, self.rounds)

    def scale_100k(self) -> None:
        self.ten_times(10000, {"install": False, "apply, no change": False}, rounds=1)

    def ten_times(self, smaller: int, works: dict[str, bool], rounds: int) -> None:
        """`works` are applied in order. Each says whether it changes the objects from their first form."""
        counts = smaller, 10 * smaller
        samples: dict[tuple[str, int], list[Sample]] = {}
        for _ in range(rounds):
            with self.control_plane():
                for count in counts:
                    output(self.kubectl, "create", "namespace", f"n{count}")
                    for work, changes in works.items():
                        sample = self.audited(self.ours("apply", f"n{count}", count, count if changes else 0))
                        samples.setdefault((work, count), []).append(sample)
        rows: list[list[object]] = []
        for work in works:
            small, large = (median(samples[work, count]) for count in counts)
            rows.append([work, small, large, f"{large.seconds / small.seconds:.1f}", large.failed])
        print_table(["`apply`", *(f"{count:,} objects" for count in counts), "Times the time", "Failed requests"], rows)

    def render(self) -> None:
        rows: list[list[object]] = []
        for name, package in ("Helm chart", CHART), ("Jinja package", str(ROOT / "benches" / "package")):
            command = [self.plimsoll, "render", package, "--crds", f"{CHART}/crds"]
            rounds = [[measure([*command, *self.values(count, 0)]) for count in (5000, 50000)] for _ in range(3 * self.rounds)]
            small, large = (median(list(samples)) for samples in zip(*rounds))
            rows.append([name, small, large, f"{large.seconds / small.seconds:.1f}"])
        print_table(["`render`", "5,000 objects", "50,000 objects", "Times the time"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charts", type=Path, help="a directory of unpacked charts; without it they are left out")
    parser.add_argument("--only", choices=SECTIONS + ON_REQUEST, action="append", help="run only this section (repeats)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plimsoll", help="the binary to measure, instead of a new release build")
    arguments = parser.parse_args()
    plimsoll = arguments.plimsoll or release_build()
    helm, kubectl = (output(ROOT / "scripts" / "find-program", name) for name in ("helm", "kubectl"))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["KUBECONFIG"] = f"{scratch}/no-cluster"
        os.environ["KUBECACHEDIR"] = f"{scratch}/cache"
        bench = Bench(plimsoll, helm, kubectl, arguments.rounds, Path(scratch))
        for section in arguments.only or SECTIONS:
            if section != "charts":
                getattr(bench, section.replace("-", "_"))()
            elif arguments.charts:
                bench.charts(arguments.charts)


if __name__ == "__main__":
    main()
