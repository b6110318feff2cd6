"""Trains a convolutional model and an LSTM on the CPU, and saves and reloads each as .h5."""

import os
import tempfile

# The simulated driver runs no kernels.
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import numpy as np
import tensorflow as tf

layers = tf.keras.layers


def check(name, stack, shape):
    inputs = np.random.RandomState(0).normal(size=(64,) + shape).astype("float32")
    targets = 2 + inputs.reshape(64, -1).mean(axis=1, keepdims=True)
    first = last = layers.Input(shape=shape)
    for layer in stack:
        last = layer(last)
    model = tf.keras.Model(first, layers.Dense(1)(last))
    model.compile(optimizer="sgd", loss=tf.keras.losses.MeanSquaredError())
    losses = model.fit(inputs, targets, epochs=5, batch_size=16, verbose=0).history["loss"]
    assert losses[-1] < losses[0], losses

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.h5")
        model.save(path)
        reloaded = tf.keras.models.load_model(path, compile=False)
    np.testing.assert_allclose(reloaded.predict(inputs, verbose=0), model.predict(inputs, verbose=0), atol=1e-5)
    print(f"TensorFlow {tf.__version__}: trained, saved and reloaded {name}")


check("a convolutional model", [layers.Conv2D(2, 3), layers.Flatten()], (6, 6, 1))
check("an LSTM", [layers.LSTM(4)], (5, 3))
