"""A real Prometheus on loopback."""
import json
import urllib.error
import urllib.parse

import yaml
from monitoring import free_port, opener
from support import wait_for


class Prometheus:
    def __init__(self, spawn, folder, daemons, rule_files=()):
        self.address = f"127.0.0.1:{free_port()}"
        config = folder / "prometheus.yml"
        config.write_text(yaml.safe_dump({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": list(map(str, rule_files)),
            "scrape_configs": [{"job_name": "memcreep", "static_configs": [
                {"targets": [daemon.address for daemon in daemons]}]}],
        }))
        with (folder / "prometheus.log").open("w") as log:
            spawn("prometheus", f"--config.file={config}", f"--web.listen-address={self.address}",
                  f"--storage.tsdb.path={folder / 'tsdb'}", stderr=log)

    def query(self, expression):
        """The labels of each series in the answer; none until the server is up."""
        url = f"http://{self.address}/api/v1/query?query={urllib.parse.quote(expression)}"
        try:
            answer = json.load(opener.open(url, timeout=30))
        except urllib.error.URLError as error:
            assert getattr(error, "code", 503) == 503, (expression, error.read())
            return []
        return [series["metric"] for series in answer["data"]["result"]]

    def await_query(self, expression, seconds=120):
        return wait_for(lambda: self.query(expression), expression, seconds)
