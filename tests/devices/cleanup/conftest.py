from tests.tools.device.conftest import any_lab, held, real  # noqa: F401
