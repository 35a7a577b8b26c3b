"""The `meta` device as a stand-in for a GPU, with a GPU's rules enforced on every operation.

Meta tensors have shapes and no values. On their own, many meta kernels accept a CPU tensor that
CUDA would refuse, such as the other operand of a matmul, a convolution or a gather.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
DEVICE = torch.device("meta")


class PretendGpu(TorchDispatchMode):
    """Asserts that each operation's tensors are on one device, and lists the transfers.

    A value that is read back from the device is 1.
    """

    def __init__(self, has_float64=True):
        super().__init__()
        self.has_float64 = has_float64
        self.transfers = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        result = self._run(operation, args, kwargs)
        for tensor in tensors_in(result):
            is_refused = tensor.is_meta and tensor.dtype == torch.float64 and not self.has_float64
            assert not is_refused, f"{operation} puts float64 on the device"
        return result

    def _run(self, operation, args, kwargs):
        if operation is aten._local_scalar_dense.default and args[0].is_meta:
            self.transfers.append(operation)
            return torch.ones((), dtype=args[0].dtype).item()
        if operation is aten._to_copy.default:
            source = args[0]
            if kwargs.get("device", source.device) != source.device:
                self.transfers.append(operation)
                if source.is_meta:
                    return torch.ones(source.shape, dtype=kwargs.get("dtype", source.dtype))
        elif operation is aten.copy_.default:
            if args[0].device != args[1].device and args[1].dim() > 0:
                self.transfers.append(operation)
        else:
            # CUDA takes a CPU tensor with no dimensions as a plain number.
            tensors = [each for each in tensors_in((args, kwargs)) if each.dim() or each.is_meta]
            devices = {tensor.device.type for tensor in tensors}
            assert len(devices) <= 1, f"{operation} mixes devices"
        if operation is aten._fused_sgd_.default:  # it has no meta kernel, and returns nothing
            return None
        return operation(*args, **kwargs)


def tensors_in(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]
