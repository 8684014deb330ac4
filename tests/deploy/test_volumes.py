"""The image's file system is read-only, so each deployment must mount what the server writes."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
MODEL_CACHE = re.search(r"HF_HOME=(\S+)", (ROOT / "Dockerfile").read_text())[1]


@pytest.mark.parametrize("file", ["likewise.yaml", "replicas.yaml"])
def test_a_pod_can_write_the_model_cache(file):
    workload, *_ = yaml.safe_load_all((ROOT / "deploy" / "kubernetes" / file).read_text())
    pod = workload["spec"]["template"]["spec"]
    [mount] = [m for m in pod["containers"][0]["volumeMounts"] if m["mountPath"] == MODEL_CACHE]
    assert not mount.get("readOnly") and {"name": mount["name"], "emptyDir": {}} in pod["volumes"]


@pytest.mark.parametrize("file", ["compose.yaml", "compose.replicas.yaml"])
def test_a_container_can_write_the_model_cache(file):
    project = yaml.safe_load((ROOT / "deploy" / file).read_text())
    mounts = project["services"]["likewise"]["volumes"]
    assert any(f"{volume}:{MODEL_CACHE}" in mounts for volume in project["volumes"])
