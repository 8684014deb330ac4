"""What a plug-in imports. Unlike the rest of this package, these names are public and stable."""

from likewise_server.measures.measure import Measure, measure
from likewise_server.measures.scales import Scaled

__all__ = ["Measure", "Scaled", "measure"]
