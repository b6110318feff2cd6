"""One step of `cudaenv verify`, named by the first argument. It runs in every Python from 3.6 and every TensorFlow."""

import importlib
import sys
from typing import Any

tf: Any = importlib.import_module("tensorflow")


def count_gpus() -> int:
    experimental = getattr(getattr(tf, "config", None), "experimental", None)
    if experimental is not None and hasattr(experimental, "list_physical_devices"):
        return len(experimental.list_physical_devices("GPU"))
    devices = importlib.import_module("tensorflow.python.client.device_lib").list_local_devices()
    return sum(device.device_type == "GPU" for device in devices)


def compute(device: str) -> Any:
    """A matrix product, which is cuBLAS's work, and a convolution, which is cuDNN's."""
    random = importlib.import_module("numpy").random.RandomState(0)
    shapes = [(64, 64), (2, 16, 16, 8), (3, 3, 8, 8)]
    arrays = [random.uniform(size=shape).astype("float32") for shape in shapes]
    v1 = getattr(tf.compat, "v1", tf)
    with v1.Graph().as_default(), v1.device(device):
        # Constants would be folded on the CPU.
        matrix, images, kernel = inputs = [v1.placeholder("float32", shape) for shape in shapes]
        results = [v1.matmul(matrix, matrix), v1.nn.conv2d(images, kernel, [1, 1, 1, 1], "SAME")]
        with v1.Session(config=v1.ConfigProto(gpu_options=v1.GPUOptions(allow_growth=True))) as session:
            return session.run(results, {tensor: arrays[index] for index, tensor in enumerate(inputs)})


if sys.argv[1] == "gpu" and count_gpus() == 0:
    sys.exit("Num GPUs Available: 0")
if sys.argv[1] == "compute":
    expected = compute("/cpu:0")
    for index, found in enumerate(compute(sys.argv[2])):
        # Recent GPUs multiply with ten bits of precision.
        importlib.import_module("numpy.testing").assert_allclose(found, expected[index], rtol=1e-2)
