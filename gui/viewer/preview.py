"""A read-only view of a scan and a mask that belong to no project."""

from collections.abc import Mapping, Sequence

import numpy as np
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QVBoxLayout, QWidget

from engine.imaging import Labels, Volume, resample_mask, resample_scan
from engine.project import Channel, DisplaySettings, Label
from gui.viewer.views.channel_picker import ChannelPicker
from gui.viewer.views.channels import shown_channels
from gui.viewer.views.navigation import NavigateTool
from gui.viewer.views.overlays import Overlay
from gui.viewer.views.readout import Readout
from gui.viewer.views.state import ViewState, starting_voxel
from gui.viewer.views.view_grid import ViewGrid


class ScanPreview(QWidget):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.state = ViewState(self, NavigateTool())
        self.views = ViewGrid(self.state)
        self._readout = Readout(self.state)
        mask_switch = QCheckBox("Mask")
        mask_switch.setChecked(True)
        mask_switch.toggled.connect(self.state.show_overlays)
        footer = QHBoxLayout()
        footer.addWidget(self._readout, 1)
        footer.addWidget(mask_switch)
        footer.addWidget(ChannelPicker(self.state))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.views, 1)
        layout.addLayout(footer)

    def show_volumes(
        self, channels: Mapping[str, Volume], mask: Volume | None, labels: Sequence[Label]
    ) -> None:
        """Shows a scan and its mask on the first channel's grid.

        Volumes on other grids are resampled on the GUI thread, so pass large ones already on it.
        """
        if not channels:
            self.state.clear()
            return
        grid = next(iter(channels.values())).grid
        records = [Channel(name=name, grid=grid) for name in channels]
        shown = shown_channels(records, [resample_scan(volume, grid) for volume in channels.values()])
        voxels: Labels = np.broadcast_to(np.uint8(0), shown[0].voxels.shape)
        if mask:
            voxels = resample_mask(mask, grid).to_ras().voxels
        self.state.show_scan(grid.to_ras(), shown, starting_voxel(voxels), {})
        colours = {label.value: label.colour for label in labels}
        self.state.set_overlay(
            "mask", Overlay.coloured(lambda box: voxels[box], colours, DisplaySettings().opacity)
        )
        self._readout.describe_labels(lambda: voxels, {label.value: label.name for label in labels})
