from tests.device_tools.conftest import any_lab, held, real  # noqa: F401
