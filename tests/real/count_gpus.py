"""Prints how many GPUs TensorFlow finds."""

import re
import subprocess
import sys

import tensorflow as tf

if hasattr(tf, "config") and hasattr(tf.config.experimental, "list_physical_devices"):
    print(len(tf.config.experimental.list_physical_devices("GPU")))
else:
    # Up to 1.13, listing also starts the CUDA runtime, which the simulated driver cannot serve.
    # TensorFlow logs the GPUs that it accepts just before that.
    listing = "from tensorflow.python.client import device_lib; device_lib.list_local_devices()"
    log = subprocess.run([sys.executable, "-c", listing], stderr=subprocess.PIPE, check=False).stderr.decode()
    sys.stderr.write(log)
    accepted = re.search(r"Adding visible gpu devices: (.+)", log)
    print(len(accepted.group(1).split(",")) if accepted else 0)
