"""Real models for the extractors' tests, from the Hugging Face hub or its cache."""

import shutil

import pytest
from huggingface_hub import snapshot_download
from onnx import TensorProto, helper, numpy_helper, save
from safetensors.numpy import load_file


def download(name, *files):
    try:
        return snapshot_download(name, allow_patterns=files)
    except Exception as error:
        pytest.skip(f"the hub did not give {name}: {type(error).__name__}")


def export_resnet18(folder):
    """timm's ResNet-18 up to its last feature map, built node by node to need no PyTorch."""
    source = download("timm/resnet18.a1_in1k", "config.json", "model.safetensors")
    weights = load_file(f"{source}/model.safetensors")
    nodes = []

    def node(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolve(x, convolution, norm, stride):
        padding = weights[f"{convolution}.weight"].shape[-1] // 2
        x = node("Conv", x, f"{convolution}.weight", strides=[stride] * 2, pads=[padding] * 4)
        parameters = ("weight", "bias", "running_mean", "running_var")
        return node("BatchNormalization", x, *(f"{norm}.{name}" for name in parameters))

    x = node("Relu", convolve("pixels", "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{number}" for layer in range(1, 5) for number in range(2)):
        halves = f"{block}.downsample.0.weight" in weights
        y = node("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", 2 if halves else 1))
        y = convolve(y, f"{block}.conv2", f"{block}.bn2", 1)
        if halves:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = node("Relu", node("Add", x, y))

    used = {name for one in nodes for name in one.input}
    tensors = [numpy_helper.from_array(weights[name], name) for name in weights if name in used]
    shape = ["batch", 3, "height", "width"]
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, shape)
    features = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "resnet18", [pixels], [features], tensors)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    save(model, folder / "model.onnx")
    shutil.copy(f"{source}/config.json", folder)
    return folder
