"""Lists every op of the installed TensorFlow with its attributes, for `test_pinned_server.py`.

When the image changes, run this in an environment that has the image's version of TensorFlow.
"""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.client import pywrap_tf_session as c_api

if __name__ == "__main__":
    ops = OpList.FromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).op
    lines = sorted(" ".join([op.name, *(attr.name for attr in op.attr)]) + "\n" for op in ops)
    path = Path(__file__).with_name("data") / f"ops-{tf.__version__}.txt"
    path.write_text("".join(lines))
