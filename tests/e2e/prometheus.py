"""A real Prometheus on loopback."""
import json
import re
import urllib.error
import urllib.parse

import yaml
from monitoring import opener
from support import wait_for


class Prometheus:
    def __init__(self, spawn, folder, daemons, rule_files=()):
        config = folder / "prometheus.yml"
        config.write_text(yaml.safe_dump({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": list(map(str, rule_files)),
            "scrape_configs": [{"job_name": "memcreep", "static_configs": [
                {"targets": [daemon.address for daemon in daemons]}]}],
        }))
        log = folder / "prometheus.log"
        with log.open("w") as out:
            spawn("prometheus", f"--config.file={config}", "--web.listen-address=127.0.0.1:0",
                  f"--storage.tsdb.path={folder / 'tsdb'}", stderr=out)
        self.address = wait_for(lambda: re.search(r'Listening on" address=(\S+)', log.read_text()),
                                "Prometheus to listen")[1]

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
