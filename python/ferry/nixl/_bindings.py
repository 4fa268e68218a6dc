"""The names of NIXL's compiled module."""

# ruff: noqa: F403
from ferry.nixl._descriptors import nixlRegDList as nixlRegDList
from ferry.nixl._descriptors import nixlRemoteDList as nixlRemoteDList
from ferry.nixl._descriptors import nixlXferDList as nixlXferDList
from ferry.nixl._enums import *
from ferry.nixl._errors import *
from ferry.nixl._raw import nixlAgent as nixlAgent
from ferry.nixl._raw import nixlAgentConfig as nixlAgentConfig
from ferry.nixl._raw import nixlXferTelemetry as nixlXferTelemetry
