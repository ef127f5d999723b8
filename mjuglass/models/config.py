"""The architecture settings that a model's name does not determine."""

from pydantic import Field

from mjuglass.core import ConfigModel, Size


class Architecture(ConfigModel):
    """The backbone and the dimensions of a network. The defaults are the paper's.

    The field names are keys of recipes, `model.json` and `run.json`, so they must not change.

    Attributes:
        backbone: The name of a timm model.
        dilated: Whether the backbone is dilated to the output stride that the head was designed
            for. Otherwise its stride is 32.
        decoder_channels: The channel count of the head.
        width: The width of the network's input in pixels.
        height: The height of the network's input in pixels.
    """

    backbone: str = "resnet50.a1_in1k"
    dilated: bool = True
    decoder_channels: int = Field(default=256, ge=4, le=4096)
    width: int = Field(default=640, ge=32, le=4096)
    height: int = Field(default=480, ge=32, le=4096)

    @property
    def input_size(self) -> Size:
        """The size to which frames are resized for the network."""
        return Size(self.width, self.height)
