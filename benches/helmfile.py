#!/usr/bin/env python3
"""Renders the helmfile of MinBZK/mijn-bureau-infra with plimsoll and with helmfile, and prints the times. It needs Linux:
everything runs in a network namespace with no network, since other people's helmfiles may reach for it."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import ROOT, leave_the_network, measure, median, output, print_table, release_build

FILE = "helmfile.yaml.gotmpl"
FLAGS = ["-e", "demo"]


def vendor(plimsoll: str, checkout: Path) -> None:
    """Gives the charts their file:// dependencies, those of `common` first since the others hold them."""
    charts = [path.parent for path in checkout.glob("helmfile/apps/*/charts/*/Chart.yaml") if "file://" in path.read_text()]
    for chart in sorted(charts, key=lambda chart: chart.parent.parent.name != "common"):
        (chart / "Chart.lock").unlink(missing_ok=True)
        subprocess.run([plimsoll, "vendor", chart], check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of the repository, which is not changed")
    parser.add_argument("--rounds", type=int, default=3, help="0 only compares the objects")
    parser.add_argument("--plimsoll", help="the binary to measure, instead of a new release build")
    arguments = parser.parse_args()
    helm, helmfile = (output(ROOT / "scripts" / "find-program", name) for name in ("helm", "helmfile"))
    plimsoll = arguments.plimsoll or release_build()
    leave_the_network(plimsoll)
    with tempfile.TemporaryDirectory() as directory:
        scratch, original = Path(directory), arguments.checkout.resolve()
        os.environ.setdefault("KUBECONFIG", f"{scratch}/no-cluster")
        os.environ["MIJNBUREAU_MASTER_PASSWORD"] = "benchmark"
        # helmfile gets its dependencies ready made. plimsoll resolves them in place, within its time.
        vendored = Path(shutil.copytree(original, scratch / "vendored", symlinks=True, ignore=shutil.ignore_patterns(".git")))
        vendor(plimsoll, vendored)
        if not arguments.rounds:
            compare = [str(ROOT / "scripts" / "compare-helmfile"), "--plimsoll", plimsoll, "objects"]
            sys.exit(subprocess.run([*compare, str(vendored / FILE), *FLAGS]).returncode)
        (scratch / "helm").symlink_to(helm)
        os.environ.update(PATH=str(scratch), HOME=str(scratch))
        commands = (
            [plimsoll, "render", "-p", str(original / FILE), *FLAGS],
            [helmfile, "template", "-f", str(vendored / FILE), "--skip-deps", "--include-crds", *FLAGS],
        )
        ours, theirs = (median([measure(command) for _ in range(arguments.rounds)]) for command in commands)
    print_table(["Work", "plimsoll", "helmfile", "Times faster"], [["render", ours, theirs, f"{theirs.seconds / ours.seconds:.1f}"]])


if __name__ == "__main__":
    main()
