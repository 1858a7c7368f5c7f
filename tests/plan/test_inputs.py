import codecs
import json
from pathlib import Path

import pytest
import yaml

from tests.support.manifests import buffer, deployment, node, pod, pod_template

OBJECTS = [node("a", cpu="4"), pod(nodeName="a"), pod_template(), buffer(template="shape", replicas=5)]
LIST = {"apiVersion": "v1", "items": OBJECTS, "kind": "List"}
TYPED_LISTS = [
    {
        "apiVersion": each["apiVersion"],
        "items": [{key: value for key, value in each.items() if key not in ("apiVersion", "kind")}],
        "kind": f"{each['kind']}List",
    }
    for each in OBJECTS
]
UNRELATED = "apiVersion: example.com/v1\nitems: [1, {a: b}]\nkind: Menu\nwhen: 2026-13-45\nsign: =\n"
FORMS = {
    "documents": yaml.safe_dump_all(OBJECTS),
    "helm": "".join(f"---\n# Source: é.yaml\n---\n{yaml.safe_dump(each)}" for each in OBJECTS) + "---\n",
    "unrelated": f"{UNRELATED}---\n{yaml.safe_dump_all(OBJECTS)}",
    "flow": yaml.safe_dump(LIST, default_flow_style=True),
    "yaml-list": yaml.safe_dump(LIST),
    "yaml-sequence": yaml.safe_dump(OBJECTS),
    "yaml-typed-lists": yaml.safe_dump_all(TYPED_LISTS),
    "yaml-kind-first": yaml.safe_dump_all([{"kind": "", **each} for each in TYPED_LISTS], sort_keys=False),
    "json-list": json.dumps(LIST, indent=4),
    "json-tabs": json.dumps(LIST, indent="\t"),
    "json-array": json.dumps(OBJECTS),
    "json-nested-lists": json.dumps(LIST | {"items": TYPED_LISTS}),
    "json-concatenated": "".join(map(json.dumps, TYPED_LISTS)),
    "json-lines": "\n".join(map(json.dumps, OBJECTS)),
    "json-documents": "\n---\n".join(map(json.dumps, OBJECTS)),
}
ENCODINGS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


def write(name, *manifests):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(manifests))


def stored(manifest, uid, created="2026-01-01T00:00:00Z", **metadata):
    return manifest | {
        "metadata": manifest["metadata"] | {"uid": uid, "creationTimestamp": created, **metadata}
    }


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answer(plan, form, encoding):
    row = plan(ENCODINGS[encoding](FORMS[form])).buffers["spare"]

    assert (row["replicas"], row["ready_replicas"]) == (5, 3)


@pytest.mark.parametrize(
    "form",
    [lambda each: f"---\n{yaml.safe_dump(each)}", lambda each: f"{yaml.safe_dump(each)}---\n", json.dumps],
)
def test_files_with_byte_order_marks_can_be_joined(plan, form):
    row = plan(b"".join(f"{form(each)}\n".encode("utf-8-sig") for each in OBJECTS)).buffers["spare"]

    assert (row["replicas"], row["ready_replicas"]) == (5, 3)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_what_helm_prints_about_a_pulled_chart_is_skipped(plan, newline):
    preamble = f"Pulled: registry.example/charts/shop:1.2.3\nDigest: sha256:{'0a' * 32}\n"
    printed = preamble + yaml.safe_dump_all(OBJECTS, explicit_start=True)
    row = plan(printed.replace("\n", newline).encode()).buffers["spare"]

    assert (row["replicas"], row["ready_replicas"]) == (5, 3)


def test_hand_written_yaml(plan):
    run = plan("""
apiVersion: v1
kind: PodTemplate
metadata: {name: shape, creationTimestamp: 2026-01-01T00:00:00Z, labels: {day: 2026-01-01, at: 12:30, 80: a}}
template:
  metadata:
  spec:
    containers:
      - &main {name: a, resources: {requests: {cpu: 0.25, memory: 1e6}}}
      - {name: b, <<: *main}
---
apiVersion: autoscaling.x-k8s.io/v1alpha1
kind: CapacityBuffer
metadata: {name: !!str 7}
spec: {podTemplateRef: {name: shape}, limits: {cpu: 1.5}}
""")

    row = run.buffers["7"]
    assert (row["namespace"], row["replicas"], row["chunk"]) == (
        "default",
        3,
        {"cpu": "500m", "memory": "2M"},
    )


def test_a_folder_is_read_in_path_order_without_hidden_or_other_files(command):
    write("all/a.yaml", pod_template(), buffer(template="shape", replicas=1))
    write("all/b/c.JSON", buffer(template="shape", replicas=2))
    write("all/.github/ci.yml", {"on": "push"})
    write("all/kustomization.yaml", {"resources": ["a.yaml"]})
    write("all/notes.txt", "text")

    assert command("-f", "all", "-o", "json").buffers["spare"]["replicas"] == 2


@pytest.mark.parametrize(
    "arguments", ["-f 1 -f 2 -f 3", "-f 1 2 3", "-f 1 2 -f 3", "-f1 2 --check --filename=2 3"]
)
def test_the_last_file_wins(command, arguments):
    for size in (1, 2, 3):
        write(str(size), pod_template(), buffer(template="shape", replicas=size))

    assert command(*arguments.split(), "-o", "json").buffers["spare"]["replicas"] == 3


def test_a_manifest_over_a_dump_keeps_its_pods(plan):
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app", "uid": "d", "controller": True}
    dump = [
        stored(deployment(replicas=1), "d") | {"status": {"replicas": 1}},
        stored(pod(cpu="3"), "p", ownerReferences=[owner]),
    ]

    row = plan([*dump, deployment(replicas=10), buffer(deployment="app", percentage=50)]).buffers["spare"]

    assert (row["replicas"], row["chunk"]) == (5, {"cpu": "3"})


def test_a_manifest_over_a_dump_keeps_its_age(plan):
    old, new = (buffer(name, template="shape", replicas=4) for name in ("z-old", "a-new"))
    dump = [node("a", cpu="4"), pod_template(), stored(old, "1"), stored(new, "2", "2026-02-01T00:00:00Z")]

    rows = plan([*dump, old]).buffers

    assert (rows["z-old"]["ready_replicas"], rows["a-new"]["ready_replicas"]) == (4, 0)


def test_a_raised_quota_keeps_its_usage(plan):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}}
    live = stored(quota, "q") | {"status": {"hard": {"cpu": 4}, "used": {"cpu": 3}}}

    run = plan(
        [live, quota | {"spec": {"hard": {"cpu": 8}}}, *OBJECTS[2:3], buffer(template="shape", replicas=9)]
    )

    assert run.buffers["spare"]["replicas"] == 5


def test_a_renamed_copy_of_a_dumped_object_is_another_object(plan):
    nodes = [stored(node(name, cpu="2"), "same") for name in "ab"]

    assert plan([*nodes, *OBJECTS[2:]]).buffers["spare"]["ready_replicas"] == 4


def test_an_empty_input_has_an_empty_plan_and_passes_no_check(plan):
    assert plan("# nothing\n").json == {"buffers": [], "hpas": [], "findings": []}
    assert plan("", "--check").code == 2
