"""What every model offers."""

from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.trace import Trace

Images = Float[Tensor, "batch channel y x"]
Logits = Float[Tensor, "batch class"]


class Classifier(nn.Module):
    """Images in [0, 1] to logits. `forward` records its internals when it is given a Trace."""

    def forward(self, images: Images, trace: Trace | None = None) -> Logits:
        raise NotImplementedError

    @property
    def class_layer(self) -> nn.Module:
        """The last layer, which can be retrained alone."""
        raise NotImplementedError

    def trace(self, images: Images) -> Trace:
        trace = Trace()
        trace.logits = self(images, trace)
        return trace
