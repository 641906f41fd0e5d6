"""Exports a timm model to resnet18/, for `ImageExtractor`. It needs timm, torch and onnxscript."""

from pathlib import Path

import timm
import torch

model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
Path("resnet18").mkdir()
timm.models._hub.save_config_for_hf(model, "resnet18/config.json")
example = (torch.zeros(2, 3, 224, 224),)
torch.onnx.export(
    model, example, "resnet18/model.onnx", dynamic_shapes=[{0: "batch"}], external_data=False
)
