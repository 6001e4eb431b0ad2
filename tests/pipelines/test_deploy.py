"""deploy/, checked by each format's own validator and against the commands and metrics that it names."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from isoup.pipelines.cli.main import build
from isoup.pipelines.monitor.prometheus import HELP

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = DEPLOY / "grafana" / "provisioning" / "dashboards" / "isoup.json"


def tool(name, *arguments):
    program = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    if not program:
        pytest.skip(f"needs {name} on PATH")
    result = subprocess.run([program, *map(str, arguments)], cwd=DEPLOY, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_accepted(arguments, variables=()):
    commands = typer.main.get_command(build()).commands
    commands[arguments[0]].make_context(arguments[0], [*arguments[1:]])
    assert set(variables) <= {option.envvar for option in commands["worker"].params}


@pytest.fixture(autouse=True)
def stream_variable(monkeypatch):
    monkeypatch.setenv("ISOUP_STREAM", "s")


def test_dockerfile_passes_hadolint():
    tool("hadolint", "Dockerfile")


def test_compose_file_is_valid_and_publishes_on_loopback_only():
    services = json.loads(tool("docker-compose", "--profile", "sample", "config", "--format", "json"))[
        "services"
    ]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}
    for mount in (mount for each in services.values() for mount in each.get("volumes", ())):
        assert mount["type"] != "bind" or Path(mount["source"]).exists()
    for name in ("worker", "monitor", "serve"):
        assert_accepted(services[name]["command"], services[name]["environment"])
    for line in services["sample"]["command"][0].split("&&"):
        assert_accepted(shlex.split(line)[1:])


def test_kubernetes_manifests_match_the_schema_and_the_commands(tmp_path):
    (built := tmp_path / "all.yaml").write_text(tool("kustomize", "build", "kubernetes"))
    objects = list(yaml.safe_load_all(built.read_text()))
    (variables,) = (each["data"] for each in objects if each["kind"] == "ConfigMap")
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"]
    assert len(pods) == 3
    for pod in pods:
        (container,) = pod["containers"]
        assert_accepted(container["args"], variables)
        assert (
            pod["securityContext"]["runAsNonRoot"] and {"livenessProbe", "readinessProbe"} <= container.keys()
        )
    assert tool("kubernetes-validate", "--strict", built).count("passed for resource") == len(objects)


def test_alerts_fire_for_their_faults_and_only_then():
    tool("promtool", "check", "config", "prometheus/prometheus.yml")
    tool("promtool", "test", "rules", "prometheus/alerts.test.yml")


def test_dashboard_queries_are_promql(tmp_path):
    panels = json.loads(DASHBOARD.read_text().replace("$__rate_interval", "1m"))["panels"]
    rules = [{"record": f"panel{panel['id']}", "expr": panel["targets"][0]["expr"]} for panel in panels]
    (file := tmp_path / "rules.yml").write_text(yaml.dump({"groups": [{"name": "panels", "rules": rules}]}))
    assert f"{len(panels)} rules found" in tool("promtool", "check", "rules", file)


def test_alerts_and_dashboard_use_exactly_the_monitors_metrics():
    text = DASHBOARD.read_text() + (DEPLOY / "prometheus" / "alerts.yml").read_text()
    assert set(re.findall(r"(?<!:)\bisoup_(\w+)", text)) == HELP.keys() - {"decisions_total"}
