"""Files that callers bring and take away, each bound to its owner."""

from appium_mcp.artifacts.ledger import Artifact, ArtifactLimits
from appium_mcp.artifacts.service import Artifacts

__all__ = ["Artifact", "ArtifactLimits", "Artifacts"]
