"""TensorFlow and Keras, imported with the settings that growthcast needs.

Importing this module takes seconds, so code that must start quickly imports it late or never.
"""

import os

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN has no float64 kernels to offer, and announces itself whatever the log level.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

import keras
import tensorflow as tf

if keras.backend.backend() != "tensorflow":
    raise ImportError(
        f"growthcast needs Keras on TensorFlow, but its backend is {keras.backend.backend()!r}. "
        "Set KERAS_BACKEND=tensorflow."
    )

__all__ = ["keras", "tf"]
