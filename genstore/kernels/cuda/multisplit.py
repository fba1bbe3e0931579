"""Multisplit on a device of either back end."""

from typing import NamedTuple

import numpy as np

from genstore.kernels.cuda.devices import CudaDevices
from genstore.kernels.cuda.source import WARP, Kernel, LaunchError
from genstore.kernels.devices import multisplit as twin
from genstore.kernels.devices.seam import Buffer, Devices

COUNT_PARTS = Kernel("multisplit.cu", "count_parts")
SCATTER_PARTS = Kernel("multisplit.cu", "scatter_parts")
_TILE_LENGTH = 1024


class _Tiling(NamedTuple):
    parts: Buffer
    length: int
    part_count: int
    tile_length: int
    tile_count: int


def multisplit(
    devices: Devices, parts: Buffer, count: int, *arrays: Buffer
) -> tuple[list[Buffer], Buffer]:
    """Each array in the stable order of `parts` (uint8, below `count`), and the parts' sizes.

    Elements have 1, 2, 4, 8 or 16 bytes. The sizes (int64) stay on the device, so that the host
    can set every device to work before it waits for any.
    """
    device = parts.device
    if not isinstance(devices, CudaDevices):
        split, sizes = twin.multisplit(parts.array, count, *(array.array for array in arrays))
        return [devices.upload(device, array) for array in split], devices.upload(device, sizes)
    tiles = -(-len(parts) // _TILE_LENGTH)
    tiling = _Tiling(parts, len(parts), count, _TILE_LENGTH, tiles)
    counts = devices.allocate(device, count * tiles, np.uint32)
    starts = devices.allocate(device, count * tiles + 1, np.int64)
    totals = devices.allocate(device, count, np.uint64)
    devices.fill(totals, 0)
    devices.launch(COUNT_PARTS, tiles * WARP, tiling, counts, totals)
    devices.scan(counts, starts)
    targets = []
    for array in arrays:
        width = array.dtype.itemsize
        if len(array) != len(parts) or width not in (1, 2, 4, 8, 16):
            raise LaunchError(f"cannot split {len(array)} {array.dtype} by {len(parts)} parts")
        targets.append(devices.allocate(device, len(array), array.dtype))
        source, target = array.view(np.uint8), targets[-1].view(np.uint8)
        devices.launch(SCATTER_PARTS, tiles * WARP, tiling, starts, source, target, width)
    return targets, totals.view(np.int64)
