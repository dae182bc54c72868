import json
import os
import re

import pytest
import yaml

from tests.launch.stand_ins import AWKWARD

LAUNCH = ("tfjob.py", "--image=image", "--workers=2", "--ps=1", "--evaluator", "--gpus=1")
EVERY_OPTION = (*LAUNCH, "--claim=runs", "--service-account=me", "--namespace=team")


def expanded(argument):
    """As the kubelet does it, with every variable defined."""
    return re.sub(r"\$\$|\$\(.*?\)", lambda m: "$" if m[0] == "$$" else "EXPANDED", argument)


def test_every_pod_gets_the_flags_after_kubernetes_expands_them(machine):
    machine.install("kubectl", "note(stdin=sys.stdin.buffer.read().decode())")
    dry = machine.run(*EVERY_OPTION, "--dry-run")
    assert machine.run(*EVERY_OPTION).returncode == 0
    (call,) = machine.calls("kubectl")
    assert call["words"] == ["create", "--filename=-", "--namespace=team"]
    assert json.loads(call["stdin"]) == yaml.safe_load(dry.stdout)
    roles = json.loads(call["stdin"])["spec"]["tfReplicaSpecs"]
    sizes = {role: spec["replicas"] for role, spec in roles.items()}
    assert sizes == {"Chief": 1, "Worker": 2, "PS": 1, "Evaluator": 1}
    for role, spec in roles.items():
        (container,) = spec["template"]["spec"]["containers"]
        assert (container["name"], spec["restartPolicy"]) == ("tensorflow", "OnFailure")
        assert list(map(expanded, container["args"])) == AWKWARD
        has_gpu = "nvidia.com/gpu" in container["resources"]["limits"]
        assert has_gpu == (role in ("Chief", "Worker"))


def closed(schema):
    """Kubernetes drops a field that it does not know, so here one is an error."""
    if not isinstance(schema, dict):
        return schema
    schema = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **schema} if "properties" in schema else schema


def test_it_fits_the_published_schema(machine):
    jsonschema = pytest.importorskip("jsonschema")
    if not os.environ.get("ZOO_TFJOB_CRD"):
        pytest.skip("needs the path of kubeflow.org_tfjobs.yaml in ZOO_TFJOB_CRD")
    with open(os.environ["ZOO_TFJOB_CRD"], encoding="utf-8") as file:
        (version,) = yaml.safe_load(file)["spec"]["versions"]
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))
    manifest = json.loads(machine.run(*EVERY_OPTION, "--dry-run").stdout)
    validator.validate(manifest)
    manifest["spec"]["tfReplicaSpecs"]["PS"]["template"]["spec"]["volume"] = []
    assert not validator.is_valid(manifest)


def test_kubeflows_own_client_keeps_every_field(machine):
    training = pytest.importorskip("kubeflow.training")
    from kubeflow.training.api_client import ApiClient

    text = machine.run(*EVERY_OPTION, "--dry-run").stdout
    client = ApiClient()
    response = type("Response", (), {"data": text})
    parsed = client.deserialize(response, training.KubeflowOrgV1TFJob)
    assert client.sanitize_for_serialization(parsed) == json.loads(text)


def test_the_pods_of_a_search_run_zoo_search(machine):
    text = machine.run("tfjob.py", "--image=image", "--workers=1", "--search", "--dry-run").stdout
    for spec in yaml.safe_load(text)["spec"]["tfReplicaSpecs"].values():
        (container,) = spec["template"]["spec"]["containers"]
        words = [*container["command"], *map(expanded, container["args"])]
        assert words == ["tini", "--", "python", "-m", "zoo", "search", *AWKWARD]
