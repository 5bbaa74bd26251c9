#!/usr/bin/env python3
"""Runs plimsoll beside Helm 4 through a proxy that delays and counts every byte, and prints the network tables of
docs/internals/performance.md: round trips, and what other people's objects cost."""

import argparse
import asyncio
import json
import os
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from compare import ROOT, Bench, Sample, measure, median, output, print_table, release_build

SECTIONS = ("latency", "secrets", "neighbours")
CHART = str(ROOT / "benches" / "small-chart")


class DelayingProxy:
    """Passes TCP on to one port of loopback. It accepts at once, so TCP's own handshake is not delayed."""

    def __init__(self, port: int) -> None:
        self.upstream = port
        self.round_trip = 0.0
        self.transferred = 0
        loop = asyncio.new_event_loop()
        self.server = loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1", 0))
        self.port: int = self.server.sockets[0].getsockname()[1]
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.upstream)
        await asyncio.gather(self.relay(from_client, to_server), self.relay(from_server, to_client))

    async def relay(self, source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        now = asyncio.get_running_loop().time
        # Bounded, as a TCP window is.
        under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(16)

        async def receive() -> None:
            data = None
            while data != b"":
                try:
                    data = await source.read(1 << 16)
                except ConnectionError:
                    data = b""
                await under_way.put((now() + self.round_trip / 2, data))

        receiver = asyncio.create_task(receive())
        try:
            while True:
                due, data = await under_way.get()
                await asyncio.sleep(due - now())
                if not data:
                    break
                target.write(data)
                await target.drain()
                self.transferred += len(data)
        except ConnectionError:
            pass
        finally:
            receiver.cancel()
            target.close()


class NetworkBench:
    def __init__(self, bench: Bench, round_trip: float) -> None:
        self.bench, self.round_trip = bench, round_trip
        direct = Path(os.environ["KUBECONFIG"])
        server = (direct.parent / "server").read_text().strip()
        self.proxy = DelayingProxy(urlsplit(server).port or 443)
        self.kubeconfig = bench.scratch / "through-the-proxy"
        self.kubeconfig.write_text(direct.read_text().replace(server, f"https://127.0.0.1:{self.proxy.port}"))
        self.kubeconfig.chmod(0o600)

    def namespace(self, name: str) -> list[str]:
        output(self.bench.kubectl, "create", "namespace", name)
        return ["-n", name, "--kubeconfig", str(self.kubeconfig)]

    def manifests(self, name: str, kind: str, names: Iterable[str], size: int = 8) -> str:
        path = self.bench.scratch / f"{name}.yaml"
        with path.open("w") as file:
            for each in names:
                manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": each}, "data": {"key": "x" * size}}
                print("---", json.dumps(manifest), sep="\n", file=file)
        return str(path)

    def repeated(self, command: list[str]) -> tuple[Sample, float]:
        """With the mebibytes that one run transfers."""
        self.proxy.round_trip, self.proxy.transferred = 0, 0
        sample = median([self.bench.audited(command) for _ in range(self.bench.rounds)])
        return sample, self.proxy.transferred / self.bench.rounds / 2**20

    def latency(self) -> None:
        """The round trips of a run are the time that a doubled delay adds to it, divided by the delay. A comparison
        with no delay at all would miss those during which the client is busy anyway."""
        tools = {"plimsoll": [self.bench.plimsoll, "apply"], "helm": [self.bench.helm, "upgrade", "--install"]}
        works = {"install": "hello", "no change": "hello", "one change": "goodbye"}
        samples: dict[tuple[str, str, float], list[Sample]] = {}
        for number in range(self.bench.rounds):
            for tool, command in tools.items():
                for place, delay in ("near", self.round_trip), ("far", 2 * self.round_trip):
                    self.proxy.round_trip = delay
                    run = [*command, "web", CHART, *self.namespace(f"{tool}-{place}-{number}")]
                    for work, greeting in works.items():
                        samples.setdefault((work, tool, delay), []).append(measure([*run, "--set", f"greeting={greeting}"]))

        def cell(work: str, tool: str) -> str:
            near, far = (median(samples[work, tool, delay]).seconds for delay in (self.round_trip, 2 * self.round_trip))
            return f"{(far - near) / self.round_trip:.1f} round trips, {near:.2f} s"

        rows: list[list[object]] = [[work, *(cell(work, tool) for tool in tools)] for work in works]
        print_table([f"5 objects at {self.round_trip * 1000:.0f} ms", "plimsoll", "Helm"], rows)

    def secrets(self) -> None:
        ours = self.manifests("secrets", "Secret", (f"ours-{n}" for n in range(500)))
        command = [self.bench.plimsoll, "apply", "secrets", ours, *self.namespace("secrets")]
        self.proxy.round_trip = 0
        measure(command)
        alone, _ = self.repeated(command)
        others = self.manifests("others", "Secret", (f"other-{n}" for n in range(200)))
        output(self.bench.kubectl, "create", "-n", "secrets", "-f", others)
        print_table(["`apply`, no change", "Alone", "Among 200 others"], [["500 Secrets", alone, self.repeated(command)[0]]])

    def neighbours(self) -> None:
        rows: list[list[object]] = []
        large = self.manifests("large", "ConfigMap", (f"dashboard-{n}" for n in range(200)), size=200_000)
        for count in 4, 100:
            ours = self.manifests("ours", "ConfigMap", (f"ours-{n}" for n in range(count)))
            command = [self.bench.plimsoll, "apply", "maps", ours, *self.namespace(f"maps-{count}")]
            self.proxy.round_trip = 0
            measure(command)
            alone = self.repeated(command)
            output(self.bench.kubectl, "create", "-n", f"maps-{count}", "-f", large)
            among = self.repeated(command)
            cells = [f"{sample}, {transferred:.2f} MiB transferred" for sample, transferred in (alone, among)]
            rows.append([f"{count} ConfigMaps", *cells, f"{among[0].mebibytes / alone[0].mebibytes:.2f}"])
        print_table(["`apply`, no change", "Alone", "Among 200 of 200 KB", "Times the memory"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SECTIONS, action="append", help="run only this section (repeats)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--delay", type=float, default=50, help="milliseconds for a round trip; raise it on a busy machine")
    parser.add_argument("--plimsoll", help="the binary to measure, instead of a new release build")
    arguments = parser.parse_args()
    plimsoll = arguments.plimsoll or release_build()
    helm, kubectl = (output(ROOT / "scripts" / "find-program", name) for name in ("helm", "kubectl"))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["KUBECACHEDIR"] = f"{scratch}/cache"
        bench = Bench(plimsoll, helm, kubectl, arguments.rounds, Path(scratch))
        with bench.control_plane():
            network = NetworkBench(bench, arguments.delay / 1000)
            for section in arguments.only or SECTIONS:
                getattr(network, section)()


if __name__ == "__main__":
    main()
