#!/usr/bin/env python3
"""Edits the values of kube-prometheus-stack through `plimsoll lsp`, and prints the time from an edit to its diagnostics
beside that of `helm template`, and the server's memory over many edits."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compare import ROOT, measure, output, print_table, release_build

VALUES = """\
prometheus:
  prometheusSpec:
    replicas: 2
    retention: {n}d
    logLevel: info
alertmanager:
  alertmanagerSpec:
    replicas: 3
grafana:
  replicas: 1
"""
VALUES_FILE = "values-bench.yaml"
TEMPLATE_FILE = "templates/prometheus/service.yaml"


@dataclass
class Edit:
    name: str
    file: str
    # `{n}` is a number that no earlier edit had, so that no result can be reused.
    text: str
    # The codes of the errors and warnings that the file must get.
    codes: list[str]


class Server:
    def __init__(self, plimsoll: str, chart: Path) -> None:
        self.process = subprocess.Popen([plimsoll, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.chart, self.version, self.open = chart, 0, ""
        self.send({"id": 1, "method": "initialize", "params": {"capabilities": {}, "rootUri": chart.as_uri()}})
        self.receive()

    def send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        length = int(self.process.stdout.readline().split(b":")[1])
        self.process.stdout.readline()
        return json.loads(self.process.stdout.read(length))

    def edit(self, edit: Edit) -> float:
        """The seconds until its diagnostics came."""
        self.version += 1
        uri, text = (self.chart / edit.file).as_uri(), edit.text.replace("{n}", str(self.version))
        document = {"uri": uri, "version": self.version}
        if self.open not in ("", uri):
            self.send({"method": "textDocument/didClose", "params": {"textDocument": {"uri": self.open}}})
        start = time.perf_counter()
        if self.open == uri:
            self.send({"method": "textDocument/didChange", "params": {"textDocument": document, "contentChanges": [{"text": text}]}})
        else:
            self.send({"method": "textDocument/didOpen", "params": {"textDocument": {**document, "languageId": "yaml", "text": text}}})
        self.open = uri
        while (published := self.receive()["params"]).get("version") != self.version:
            pass
        seconds = time.perf_counter() - start
        if [found["code"] for found in published["diagnostics"] if found["severity"] <= 2] != edit.codes:
            sys.exit(f"{edit.name}: expected {edit.codes}, and got {published['diagnostics']}")
        return seconds

    def mebibytes(self) -> float:
        return int(output("ps", "-o", "rss=", "-p", str(self.process.pid))) / 1024

    def stop(self) -> None:
        self.send({"id": 2, "method": "shutdown"})
        self.send({"method": "exit"})
        self.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path, help="the unpacked chart kube-prometheus-stack, which is not changed")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--edits", type=int, default=1000, help="how many to watch the memory over")
    parser.add_argument("--plimsoll", help="the binary to measure, instead of a new release build")
    arguments = parser.parse_args()
    plimsoll = arguments.plimsoll or release_build()
    helm, chart = output(ROOT / "scripts" / "find-program", "helm"), arguments.chart.resolve()
    edits = [
        Edit("a valid value", VALUES_FILE, VALUES, []),
        Edit("a value that the CRD refuses", VALUES_FILE, VALUES.replace("info", "inform"), ["enum"]),
        Edit("a misspelt key", VALUES_FILE, VALUES.replace("logLevel", "logLevl"), ["unused-value"]),
        Edit("broken YAML", VALUES_FILE, VALUES + "a: [", ["yaml-syntax"]),
        Edit("a template", TEMPLATE_FILE, (chart / TEMPLATE_FILE).read_text() + "# {n}\n", []),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["KUBECONFIG"] = f"{scratch}/no-cluster"
        values = Path(scratch, VALUES_FILE)
        values.write_text(VALUES.replace("{n}", "10"))
        server = Server(plimsoll, chart)
        times = {"opening the file": [server.edit(edits[0])]}
        helm_times = []
        for _ in range(arguments.rounds):
            helm_times.append(measure([helm, "template", str(chart), "-f", str(values)]).seconds)
            for edit in edits:
                # The first may also open the file.
                server.edit(edit)
                times.setdefault(edit.name, []).append(server.edit(edit))
    theirs = statistics.median(helm_times)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    rows: list[list[object]] = [[name, f"{ours * 1000:.0f} ms", f"{ours / theirs:.2f}"] for name, ours in medians.items()]
    print_table(["Edit", "Time to its diagnostics", f"Share of one `helm template` ({theirs * 1000:.0f} ms)"], rows)

    memory = []
    for number in range(1, arguments.edits + 1):
        server.edit(edits[number % len(edits)])
        if number % max(arguments.edits // 5, 1) == 0:
            memory.append((number, server.mebibytes()))
    server.stop()
    print_table(["Edits", *(f"{number:,}" for number, _ in memory)], [["Resident memory", *(f"{size:.0f} MiB" for _, size in memory)]])


if __name__ == "__main__":
    main()
