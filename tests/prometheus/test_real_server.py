"""The way of docs/capacity.md, through a real Prometheus that holds a simulated fleet."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families

from calibration.fleet import fleet
from growthcast.model.errors import DataError
from growthcast.training.reading import open_table

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="needs prometheus and promtool on PATH, as from Debian's package; .ci/run fetches them",
)

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy" / "prometheus"
DAY = 86_400


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def disks():
    """Moved to end in the past hour."""
    simulated = fleet(each=2, seed=9005)
    seconds = (simulated.readings["time"] - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
    simulated.readings["time"] = seconds - seconds.max() + int(time.time()) // 3600 * 3600
    return simulated


def openmetrics(readings):
    free = readings["size"] - readings["used"]
    for metric, values in {"size": readings["size"], "avail": free}.items():
        for volume, second, value in zip(readings["volume"], readings["time"], values, strict=True):
            labels = f'instance="{volume}",job="node",fstype="ext4",mountpoint="/srv/\\"é\\""'
            yield f"node_filesystem_{metric}_bytes{{{labels}}} {value} {second}\n"
    yield "# EOF\n"


@pytest.fixture(scope="module")
def url(disks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    (folder / "fleet.txt").write_text("".join(openmetrics(disks.readings)), encoding="utf-8")
    (folder / "prometheus.yml").write_text("")
    backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h"]
    promtool(*backfill, folder / "fleet.txt", folder / "data")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    command = ["prometheus", f"--web.listen-address={host}", "--config.file=prometheus.yml"]
    command += ["--storage.tsdb.path=data", "--storage.tsdb.retention.time=1y"]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            patience = urllib3.Retry(300, backoff_factor=1, backoff_max=0.1, status_forcelist=[503])
            urllib3.request("GET", f"http://{host}/-/ready", retries=patience)
            yield f"http://{host}"
        finally:
            server.kill()


def test_every_reading_comes_back_past_the_limit_of_one_reply(url, disks):
    query = "node_filesystem_size_bytes - node_filesystem_avail_bytes"
    table = open_table(url, query=query, since="61d", step="6m")
    (chunk,) = table.chunks()
    found = zip(np.take(table.series, chunk.series), chunk.time, chunk.value, strict=True)
    expected = disks.readings[["volume", "time", "used"]].itertuples(index=False, name=None)
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize(
    ("query", "message"),
    [("sum(", "parse error"), ("up[1h]", "range vector"), ("no_such_metric", "has no series")],
)
def test_the_servers_refusals_are_passed_on(url, query, message):
    with pytest.raises(DataError, match=message):
        open_table(url, query=query)


def manual(url):
    page = (ROOT / "docs" / "capacity.md").read_text().replace("\\\n", "")
    for line in re.findall("(?m)^growthcast (.*?)(?: > .*)?$", page):
        yield shlex.split(line.replace("http://localhost:9090", url))


def as_test_series(gauges, volumes, days):
    """promtool's clock starts at zero, so dates are counted from now."""
    for family in text_string_to_metric_families(gauges):
        for name, labels, value, *_ in family.samples:
            if labels["instance"] in volumes:
                value -= time.time() * name.endswith("timestamp_seconds")
                pairs = ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items())
                cells = " ".join([f"{value:f}".replace("inf", "Inf")] * (days * 288 + 1))
                yield {"series": f"{name}{{{pairs}}}", "values": cells}


def expect(expression, at, samples):
    samples = [{"labels": labels, "value": 1} for labels in samples]
    return {"expr": expression, "eval_time": at, "exp_samples": samples}


def firing(alert, at, volumes):
    alerts = f'count by (instance) (ALERTS{{alertname="{alert}", alertstate="firing"}})'
    return expect(alerts, at, [f'{{instance="{name}"}}' if name else "{}" for name in volumes])


def test_the_manual_leads_to_alerts_for_the_volumes_that_fill(url, disks, cli, tmp_path):
    for arguments in manual(url):
        done = cli(*arguments)
        assert done.returncode == 0, done
    promtool("check", "metrics", text=done.stdout)

    # Only the volumes whose true future is far from each threshold.
    days, peak = disks.truth["days"], disks.future.max() / disks.truth["size"]
    urgent, soon = days.index[days < 4], days.index[days.between(10, 15)]
    safe = peak.index[peak < 0.85]
    assert min(len(urgent), len(soon), len(safe)) > 0
    panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    queries = [each["expr"].replace("$model", "disks") for p in panels for each in p["targets"]]
    checks = [
        firing("CapacityLikelyReachedIn30Days", "2h", [*urgent, *soon]),
        firing("CapacityReachedIn7Days", "2h", urgent),
        firing("CapacityNotForecast", "3d", []),
        firing("CapacityForecastsOutOfDate", "1d", []),
        firing("CapacityForecastsOutOfDate", "3d", [""]),
        *(expect(f"group({query})", "2h", ["{}"]) for query in queries),
    ]
    series = [*as_test_series(done.stdout, {*urgent, *soon, *safe}, days=3)]
    run_rules(tmp_path, {"input_series": series, "promql_expr_test": checks})


def test_missing_forecasts_raise_alerts_too(tmp_path):
    unanswered = 'growthcast_status{instance="db", mountpoint="/", status="no capacity"}'
    labels = {"instance": "db", "mountpoint": "/", "status": "no capacity", "severity": "info"}
    words = {"summary": "db / has no forecast: no capacity."}
    alert = {"alertname": "CapacityNotForecast", "eval_time": "49h"}
    test = {
        "input_series": [{"series": unanswered, "values": "1+0x600"}],
        "promql_expr_test": [firing("CapacityForecastsOutOfDate", "2h", [""])],
        "alert_rule_test": [
            alert | {"exp_alerts": [{"exp_labels": labels, "exp_annotations": words}]}
        ],
    }
    run_rules(tmp_path, test)


def run_rules(folder, test):
    suite = {"rule_files": [str(DEPLOY / "alerts.yaml")], "evaluation_interval": "1h"}
    (folder / "test.yaml").write_text(yaml.dump(suite | {"tests": [test | {"interval": "5m"}]}))
    promtool("test", "rules", folder / "test.yaml")
