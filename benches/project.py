#!/usr/bin/env python3
"""Runs a project of real charts with plimsoll and with helmfile, and prints the project tables of
docs/internals/performance.md. It needs Linux: everything runs in a network namespace that has only loopback, since
other people's charts may reach for the network."""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from compare import ROOT, Bench, Sample, leave_the_network, measure, median, output, print_table, release_build

SECTIONS = ("render", "apply", "scale")

Values = dict[str, object]
# No Pod runs here, so a chart with a hook or a webhook has it turned off.
PLATFORM: dict[str, Values] = {
    "cert-manager": {"crds": {"enabled": True}, "startupapicheck": {"enabled": False}},
    "ingress-nginx": {"controller": {"admissionWebhooks": {"enabled": False}}},
    "bitnami-postgresql": {},
    "argo-cd": {"redisSecretInit": {"enabled": False}},
    "argoproj-argo-events": {},
    "argoproj-argo-rollouts": {},
    "awx-operator": {},
    "bitnami-apache": {},
    "bitnami-external-dns": {},
    "bitnami-kafka": {},
    "bitnami-keycloak": {},
    "bitnami-mariadb": {"auth": {"rootPassword": "benchmark"}},
    "bitnami-memcached": {},
    "bitnami-mongodb": {},
    "bitnami-nats": {},
    "bitnami-rabbitmq": {},
    "bitnami-redis": {},
    "bitnami-sealed-secrets": {},
    "bitnami-zookeeper": {},
    "cloudnative-pg": {},
    "descheduler": {},
    "grafana-alloy": {},
    "grafana-community-grafana": {},
    "grafana-community-tempo": {},
    "grafana-promtail": {},
    "prometheus": {},
    "prometheus-community-prometheus-blackbox-exporter": {},
    "prometheus-community-prometheus-operator-crds": {},
    "strimzi-kafka-operator": {},
    "traefik": {},
}
# These name every cluster-wide object after the release, so that one cluster can hold any number of them.
REPEATABLE = (
    "bitnami-postgresql",
    "bitnami-apache",
    "bitnami-mariadb",
    "bitnami-memcached",
    "bitnami-rabbitmq",
    "bitnami-redis",
    "grafana-community-grafana",
    "grafana-community-tempo",
    "grafana-promtail",
    "prometheus",
)


@dataclass
class ProjectBench:
    bench: Bench
    helmfile: str
    charts: Path
    releases: int

    def write(self, name: str, charts: list[str]) -> tuple[list[str], list[str]]:
        """The same releases for both tools, each in its own namespace. Returns the arguments that name them."""
        directory = self.bench.scratch / name
        directory.mkdir(exist_ok=True)
        releases = {f"r{number}": (str(self.charts / chart), [PLATFORM[chart]]) for number, chart in enumerate(charts)}
        ours = {key: {"package": chart, "namespace": key, "values": values} for key, (chart, values) in releases.items()}
        theirs = [{"name": key, "chart": chart, "namespace": key, "values": values} for key, (chart, values) in releases.items()]
        project = {"apiVersion": "plimsoll/v1", "kind": "Project", "name": name, "defaults": {"createNamespace": True}}
        (directory / "plimsoll.yaml").write_text(json.dumps({**project, "releases": ours}, indent=1))
        # The charts hold their dependencies, so helmfile is spared `helm dependency build`.
        (directory / "helmfile.yaml").write_text(f"helmDefaults: {{skipDeps: true}}\nreleases: {json.dumps(theirs)}\n")
        helmfile = [self.helmfile, "--helm-binary", self.bench.helm, "--file", str(directory / "helmfile.yaml")]
        return ["-p", str(directory)], helmfile

    def platform(self) -> tuple[list[str], list[str]]:
        return self.write("platform", list(PLATFORM)[: self.releases])

    @contextmanager
    def empty_cluster(self) -> Iterator[None]:
        script, directory = ROOT / "scripts" / "control-plane", self.bench.scratch / "cluster"
        try:
            os.environ["KUBECONFIG"] = output(script, "up", directory)
            yield
        finally:
            output(script, "down", directory)
            output("rm", "-rf", directory)

    def compare(self, rows: list[tuple[str, Sample, Sample]]) -> None:
        heading = [f"{self.releases} releases", "plimsoll", "helmfile", "Times faster"]
        print_table(heading, [[work, ours, theirs, f"{theirs.seconds / ours.seconds:.1f}"] for work, ours, theirs in rows])

    def render(self) -> None:
        project, helmfile = self.platform()
        commands = [self.bench.plimsoll, "render", *project], [*helmfile, "template", "--include-crds"]
        rounds = [[measure(command) for command in commands] for _ in range(self.bench.rounds)]
        ours, theirs = (median(list(samples)) for samples in zip(*rounds))
        self.compare([("render", ours, theirs)])

    def apply(self) -> None:
        """The releases have cluster-wide objects, so each tool gets a cluster of its own."""
        project, helmfile = self.platform()
        first, again = [], []
        for command in [self.bench.plimsoll, "apply", *project], [*helmfile, "sync"]:
            with self.empty_cluster():
                first.append(self.bench.audited(command))
                again.append(median([self.bench.audited(command) for _ in range(self.bench.rounds)]))
        self.compare([("first apply", *first), ("apply, no change", *again)])

    def scale(self) -> None:
        counts, samples = (self.releases, 10 * self.releases), []
        charts = REPEATABLE[: self.releases]
        for count in counts:
            project, _ = self.write(f"scale-{count}", [charts[number % len(charts)] for number in range(count)])
            render, apply = ([self.bench.plimsoll, verb, *project] for verb in ("render", "apply"))
            rendered = median([measure(render) for _ in range(self.bench.rounds)])
            with self.empty_cluster():
                first = self.bench.audited(apply)
                samples.append([rendered, first, median([self.bench.audited(apply) for _ in range(self.bench.rounds)])])
        works = zip(("render", "first apply", "apply, no change"), *samples)
        rows: list[list[object]] = [[work, small, large, f"{large.seconds / small.seconds:.1f}"] for work, small, large in works]
        print_table(["plimsoll", *(f"{count} releases" for count in counts), "Times the time"], rows)


def find_program(name: str) -> str:
    return output(ROOT / "scripts" / "find-program", name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charts", type=Path, required=True, help="a directory with the unpacked charts of PLATFORM")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="run only this section (repeats)")
    parser.add_argument("--releases", type=int, default=len(PLATFORM), choices=range(1, len(PLATFORM) + 1), metavar="N")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plimsoll", help="the binary to measure, instead of a new release build")
    arguments = parser.parse_args()
    helm, helmfile, *_ = map(find_program, ("helm", "helmfile", "kube-apiserver", "etcd"))
    plimsoll = arguments.plimsoll or release_build()
    leave_the_network(plimsoll)
    output("ip", "link", "set", "lo", "up")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["KUBECONFIG"] = f"{scratch}/no-cluster"
        for name in "KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "HELMFILE_CACHE_HOME":
            os.environ[name] = f"{scratch}/{name.lower()}"
        bench = Bench(plimsoll, helm, kubectl="", rounds=arguments.rounds, scratch=Path(scratch))
        project = ProjectBench(bench, helmfile, arguments.charts.resolve(), arguments.releases)
        for section in arguments.only or SECTIONS:
            getattr(project, section)()


if __name__ == "__main__":
    main()
