"""Sets the scene for the stand-in NVML in tests/fakes."""
import os

from support import BUILD


class FakeNvml:
    def __init__(self, folder):
        self.path = folder / "nvml"

    def set(self, *lines):
        self.path.with_suffix(".new").write_text("\n".join(lines))
        self.path.with_suffix(".new").rename(self.path)

    def environment(self, entry_bytes=24):
        return {**os.environ, "FAKE_NVML": str(self.path),
                "LD_LIBRARY_PATH": str(BUILD / f"tests/fakes/nvml-{entry_bytes}")}
