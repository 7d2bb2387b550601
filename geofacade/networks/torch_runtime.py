"""Networks on CUDA, through torch, in batches."""

import threading
from pathlib import Path

import torch
from torch import nn

from geofacade.arrays import Array
from geofacade.networks.model_file import load_network
from geofacade.networks.spec import ModelSpec


class TorchRuntime:
    """One batch at a time on the device, while the other workers decode theirs."""

    batch_size = 8

    @classmethod
    def from_file(cls, path: Path, device: str, *, half: bool) -> TorchRuntime:
        """Load a checkpoint, or a model file that geofacade wrote."""
        return cls(*load_network(path), device, half=half)

    def __init__(self, network: nn.Module, spec: ModelSpec, device: str, *, half: bool) -> None:
        self.spec = spec
        self._device, self._dtype = torch.device(device), torch.float16 if half else torch.float32
        self._network = network.to(self._device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._lock = threading.Lock()
        self.description = f"{device} {'f16' if half else 'f32'}"

    def __call__(self, pictures: Array) -> list[Array]:
        with self._lock, torch.inference_mode():
            images = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2).to(self._dtype) / 255
            outputs = self._network(images)
            outputs = outputs if isinstance(outputs, tuple) else (outputs,)
            return [output.float().contiguous().cpu().numpy() for output in outputs]
