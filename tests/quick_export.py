"""Exports without the signatures that take seconds to trace, for tests that never call them."""

from unittest.mock import patch

from growthcast.model.signatures import Signatures
from growthcast.model.store.export import write_saved_model

KEPT = ("serving_default", "growth_rate", "doubling_time", "summary", "describe")


def _write(signatures, examples, version):
    with patch.object(Signatures, "inputs", {name: signatures.inputs[name] for name in KEPT}):
        write_saved_model(signatures, examples, version)


def quick_export():
    return patch("growthcast.training.publish.write_saved_model", _write)
