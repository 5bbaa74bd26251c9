#!/usr/bin/env python3
"""Runs each command on an input of a usual size and on one ten times as large, and prints how much more processor
time it takes. A ratio well above 10 means that something grows faster than the input."""

import argparse
import json
import os
import shlex
import statistics
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from compare import CHART, ROOT, Bench, Sample, measure, output, print_table, release_build

# Caches and sorting make even linear work a little dearer at ten times the size.
TOO_STEEP = 15
HEADING = {"apiVersion": "plimsoll/v1", "kind": "Project", "name": "growth"}

Json = dict[str, object]


@dataclass
class Step:
    """One command. The steps of an input run in order, and each may use what the earlier ones left."""

    name: str
    arguments: str
    status: int = 0


def write(path: str, *documents: object) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n---\n".join(it if isinstance(it, str) else json.dumps(it, indent=1) for it in documents) + "\n")


def chart(*documents: object) -> None:
    write("chart/Chart.yaml", {"apiVersion": "v2", "name": "growth", "version": "1.0.0"})
    write("chart/values.yaml", {"version": 1})
    write("chart/templates/all.yaml", *documents)


def manifest(api_version: str, kind: str, name: str, **fields: object) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def crd(group: str, properties: Json) -> Json:
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"}, "versions": [version]}
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"things.{group}", spec=spec)


def offline(before: str, after: str) -> list[Step]:
    """`before` and `after` name the same releases, with other values."""
    return [
        Step("render", f"render {before}"),
        Step("render --output-dir", f"render {before} --output-dir out"),
        Step("diff --against", f"diff {after} --against out", 1),
        Step("diff --against -o json", f"diff {after} --against out -o json", 1),
        Step("render --output-dir, changed", f"render {after} --output-dir out"),
        Step("render --for argocd", f"render {before} --for argocd"),
        Step("render --for flux", f"render {before} --for flux --output-dir flux --flux-path ./flux"),
        Step("check of the output", "check out"),
    ]


def online(name: str, before: str, after: str) -> list[Step]:
    """`name` is that of the release, or empty for a project."""
    of_one = [Step("get values", f"get values {name}"), Step("rollback", f"rollback {name} 1")]
    return [
        Step("first apply", f"apply {before} --create-namespace"),
        Step("apply, no change", f"apply {before}"),
        Step("diff", f"diff {after}", 1),
        Step("diff --save", f"diff {after} --save plan", 1),
        Step("apply --plan", "apply --plan plan"),
        Step("status", f"status {name}"),
        *(of_one if name else []),
        Step("delete", f"delete {name or '-p .'}"),
    ]


def release(before: str, after: str, has_cluster: bool) -> list[Step]:
    return online("r", f"r {before}", f"r {after}") if has_cluster else offline(f"r {before}", f"r {after}")


def objects(count: int, has_cluster: bool) -> list[Step]:
    before, after = (f"{CHART} --set count={count},changed={changed}" for changed in (0, count))
    return release(before, after, has_cluster)


def values(count: int, has_cluster: bool) -> list[Step]:
    """Half of them go into a ConfigMap, and half into a Secret."""
    chart(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {{ toJson .Values.settings }} }",
        "{apiVersion: v1, kind: Secret, metadata: {name: settings}, stringData: {file: {{ toJson .Values.tokens | quote }} } }",
    )
    for version in 1, 2:
        parts = {part: {f"key{n}": f"{part}-{version}-{n}" for n in range(count // 2)} for part in ("settings", "tokens")}
        write(f"{version}.yaml", parts)
    return release("chart -f 1.yaml", "chart -f 2.yaml", has_cluster)


def secrets(count: int, has_cluster: bool) -> list[Step]:
    """A Deployment repeats each password in a list, whose items all move."""
    for version in 1, 2:
        passwords = [f"password-{version}-{n:08}" for n in range(count)]
        variables = [{"name": f"V{n}", "value": it} for n, it in enumerate(["plain"] * version + passwords)]
        labels = {"app": "a"}
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a", "env": variables}]}}
        workload = manifest("apps/v1", "Deployment", "a", spec={"selector": {"matchLabels": labels}, "template": pod})
        write(f"{version}.yaml", workload, *(manifest("v1", "Secret", f"login-{n}", stringData={"password": it}) for n, it in enumerate(passwords)))
    return release("1.yaml", "2.yaml", has_cluster)


def crd_fields(count: int, has_cluster: bool) -> list[Step]:
    """Each has a rule, and an object that sets it."""
    group = f"fields{count}.example.com"
    thing = manifest(f"{group}/v1", "Thing", "a", spec={f"field{n}": "a" for n in range(count)})
    for version in 1, 2:
        field = {"type": "string", "maxLength": 10 * version, "x-kubernetes-validations": [{"rule": "self != 'b'"}]}
        write(f"{version}.yaml", crd(group, {f"field{n}": field for n in range(count)}), thing)
    # Going back would lower the lengths, which takes consent.
    steps = [step for step in release("1.yaml", "2.yaml", has_cluster) if step.name != "rollback"]
    return steps + ([] if has_cluster else [Step("check --against", "check 2.yaml --against 1.yaml")])


def patches(count: int, _: bool) -> list[Step]:
    """One for each object."""
    widget = "bench.example.com/v1", "Widget"
    write("merge.yaml", *(manifest(*widget, f"widget-{n}", spec={"size": 3}) for n in range(count)))
    operations = json.dumps([{"op": "replace", "path": "/spec/size", "value": 4}])
    write("json.yaml", [{"target": {"kind": "Widget", "name": f"widget-{n}"}, "patch": operations} for n in range(count)])
    return [Step(f"render, {form} patches", f"render r {CHART} --set count={count} --patch {form}.yaml") for form in ("merge", "json")]


def mistakes(count: int, _: bool) -> list[Step]:
    """One in each object, and as many values that nothing reads."""
    chart(*(manifest("v1", "ConfigMap", f"c{n}", dta={"a": "{{ .Values.version }}"}) for n in range(count)))
    write("unused.yaml", {f"key{n}": n for n in range(count)})
    return [Step("render", "render r chart -f unused.yaml", 2), Step("check -o json", "check chart -f unused.yaml -o json", 1)]


def small_chart() -> None:
    name, data = "{{ .Release.Name }}", {"version": "v{{ .Values.version }}"}
    chart(manifest("v1", "ConfigMap", name, data=data), manifest("v1", "Secret", name, stringData={"token": f"token-of-{name}"}))


def releases(count: int, has_cluster: bool) -> list[Step]:
    """All are in one namespace."""
    small_chart()
    for version, path in (1, "plimsoll.yaml"), (2, "next.yaml"):
        listed = {f"r{n}": {"package": "./chart", "values": [{"version": version}]} for n in range(count)}
        write(path, {**HEADING, "name": f"of{count}", "releases": listed})
    return online("", "", "-p next.yaml") if has_cluster else [*offline("", "-p next.yaml"), Step("check", "check")]


def operators(count: int, _: bool) -> list[Step]:
    """Each release brings a CRD, and uses that of the one before it."""
    for n in range(count):
        thing = manifest(f"g{max(n - 1, 0)}.example.com/v1", "Thing", f"t{n}", spec={"size": 1})
        write(f"{n}.yaml", crd(f"g{n}.example.com", {"size": {"type": "integer"}}), thing)
    write("plimsoll.yaml", {**HEADING, "releases": {f"r{n}": {"package": f"{n}.yaml"} for n in range(count)}})
    return [Step("render", "render"), Step("render --for flux", "render --for flux --output-dir flux --flux-path ./flux")]


def environments(count: int, _: bool) -> list[Step]:
    small_chart()
    listed = {f"r{n}": {"package": "./chart"} for n in range(10)}
    write("plimsoll.yaml", {**HEADING, "environments": {f"e{n}": {} for n in range(count)}, "releases": listed})
    return [Step("check", "check --all-environments"), Step("render --output-dir", "render --all-environments --output-dir out")]


def helmfile(count: int, _: bool) -> list[Step]:
    """Each release needs the one before it, and has a templated values file."""
    small_chart()
    write("values.yaml.gotmpl", "version: {{ len .Release.Name }}")
    listed = [{"name": f"r{n}", "chart": "./chart", "values": ["values.yaml.gotmpl"], "needs": [f"r{n - 1}"][:n]} for n in range(count)]
    write("helmfile.yaml", {"releases": listed})
    return [Step("project", "project -p helmfile.yaml"), Step("render", "render -p helmfile.yaml")]


def flux(count: int, _: bool) -> list[Step]:
    """Each HelmRelease depends on the one before it, and takes its values from a ConfigMap."""
    small_chart()
    source = {"kind": "GitRepository", "name": "flux-system"}
    write(".git/HEAD", "")
    stage = manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", spec={"sourceRef": source, "path": "./apps", "targetNamespace": "shop"})
    write("clusters/prod/apps.yaml", stage)
    for n in range(count):
        spec = {
            "chart": {"spec": {"chart": "./chart", "sourceRef": source}},
            "dependsOn": [{"name": f"r{n - 1}"}][:n],
            "valuesFrom": [{"kind": "ConfigMap", "name": f"values-{n}"}],
        }
        settings = manifest("v1", "ConfigMap", f"values-{n}", data={"values.yaml": "version: 2"})
        write(f"apps/{n}.yaml", manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", f"r{n}", spec=spec), settings)
    return [Step("render", "render -p clusters/prod")]


Input = Callable[[int, bool], list[Step]]
# Each with its usual size.
OFFLINE: dict[Input, int] = {
    objects: 1000,
    values: 2000,
    secrets: 500,
    crd_fields: 500,
    patches: 500,
    mistakes: 300,
    releases: 200,
    operators: 200,
    environments: 10,
    helmfile: 200,
    flux: 30,
}
ONLINE: dict[Input, int] = {objects: 100, values: 1000, secrets: 50, crd_fields: 100, releases: 30}
SECTIONS = {it.__name__: (it, size, False) for it, size in OFFLINE.items()}
SECTIONS |= {f"cluster_{it.__name__}": (it, size, True) for it, size in ONLINE.items()}


def run(bench: Bench, section: str, count: int, number: int) -> dict[str, Sample]:
    write_input, _, has_cluster = SECTIONS[section]
    namespace = f"{section}-{count}-{number}".replace("_", "-")
    (bench.scratch / namespace).mkdir()
    os.chdir(bench.scratch / namespace)
    samples = {}
    for step in write_input(count, has_cluster):
        command = [bench.plimsoll, *shlex.split(step.arguments), *(["-n", namespace] if has_cluster else [])]
        samples[step.name] = (bench.audited if has_cluster else measure)(command, step.status)
    return samples


def report(bench: Bench, section: str) -> None:
    _, size, has_cluster = SECTIONS[section]
    rounds = [[run(bench, section, count, number) for count in (size, 10 * size)] for number in range(1 if has_cluster else bench.rounds)]
    rows: list[list[object]] = []
    for name, sample in rounds[0][0].items():
        small, large = (statistics.median(it[name].cpu_seconds for it in sizes) for sizes in zip(*rounds))
        ratio = f"{large / small:.1f}" + (", too steep" if large / small > TOO_STEEP else "")
        requests = [f"{rounds[0][1][name].requests / sample.requests:.1f}"] if has_cluster else []
        rows.append([name, f"{small:.3g} s", f"{large:.3g} s", ratio, *requests])
    print_table([section, f"{size:,}", f"{10 * size:,}", "Times the processor time", *(["Times the requests"] if has_cluster else [])], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SECTIONS, action="append", help="run only this section (repeats)")
    parser.add_argument("--rounds", type=int, default=3, help="for the sections without a cluster")
    parser.add_argument("--plimsoll", type=os.path.abspath, help="the binary to measure, instead of a new release build")
    arguments = parser.parse_args()
    plimsoll = arguments.plimsoll or release_build()
    sections = arguments.only or list(SECTIONS)
    if "flux" in sections:
        os.environ["PATH"] += os.pathsep + os.path.dirname(output(ROOT / "scripts" / "find-program", "kustomize"))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        os.environ |= {"KUBECONFIG": f"{scratch}/no-cluster", "KUBECACHEDIR": f"{scratch}/cache", "PLIMSOLL_PLAN_KEY": "the key of a benchmark"}
        bench = Bench(plimsoll, helm="", kubectl="", rounds=arguments.rounds, scratch=Path(scratch))
        if any(SECTIONS[section][2] for section in sections):
            bench.kubectl = output(ROOT / "scripts" / "find-program", "kubectl")
            stack.enter_context(bench.control_plane())
        for section in sections:
            report(bench, section)


if __name__ == "__main__":
    main()
