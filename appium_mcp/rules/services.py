"""What is built at start-up and lent to every door and tool."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from appium_mcp.artifacts.builds import Builds
from appium_mcp.artifacts.files import ArtifactFiles, publish_artifact_place
from appium_mcp.artifacts.ledger import ArtifactLimits
from appium_mcp.artifacts.service import Artifacts, save_recording
from appium_mcp.links import Links
from appium_mcp.rules.acquire.acquisition import Acquisition
from appium_mcp.rules.adb import AdbTunnels
from appium_mcp.rules.admission import Admission
from appium_mcp.rules.alerts import Alerts
from appium_mcp.rules.approvals.service import Approvals
from appium_mcp.rules.eviction import Eviction
from appium_mcp.rules.history.screens import FailureScreens
from appium_mcp.rules.history.service import History
from appium_mcp.rules.hosts import HostLinks, HostStreams
from appium_mcp.rules.record.recorder import Traces
from appium_mcp.rules.runs.evidence import RunEvidence
from appium_mcp.rules.runs.reporting import RunReporting
from appium_mcp.rules.runs.search import RunSearch
from appium_mcp.rules.runs.suspects import Suspects
from appium_mcp.rules.secrets import Secrets, StoredSecrets, Vault
from appium_mcp.rules.tasks import Tasks
from appium_mcp.rules.teams import Teams
from appium_mcp.rules.use import SessionUse
from appium_mcp.settings import Settings
from appium_mcp_auth.plugin import AppiumAuthPlugin
from appium_mcp_base.hooks import Hooks
from appium_mcp_devices.capabilities.requested import Defaults
from appium_mcp_devices.commands.pictures import ImageWorkers
from appium_mcp_devices.inventory.sources import InventoryFile, InventorySource
from appium_mcp_devices.joined_hosts import JoinedHosts, WithJoinedHosts
from appium_mcp_devices.lab.health_checks import Checkups
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_devices.lab.pool.queue import QueuePolicy
from appium_mcp_devices.webdriver import Timeouts
from appium_mcp_store import key_part, make_store


class Services:
    def __init__(
        self,
        settings: Settings,
        auth: AppiumAuthPlugin,
        plugins: Sequence[Hooks],
        inventory: InventorySource,
        defaults: Defaults,
        clock: Callable[[], float],
        max_connections: int,
        environment: Mapping[str, str],
    ) -> None:
        self.settings = settings
        self.auth = auth
        self.clock = clock
        self.store = store = make_store(settings.home, settings.store, clock)
        timeouts = Timeouts(
            command=settings.command_timeout_ms / 1000,
            start=settings.start_timeout_ms / 1000,
            reaction=settings.reaction_ms / 1000,
            idle=settings.idle_timeout_ms / 1000,
            session=settings.max_session_ms / 1000,
        )
        self.secrets = Secrets(
            StoredSecrets(store, settings.home, settings.secrets_key),
            Vault(environment, clock),
            lambda lease_id: self.lab.devices.is_leased_under(lease_id),
        )
        joined = JoinedHosts(store, clock)
        streams = HostStreams(store, joined, lambda: settings.replica_origin)
        self.lab: Lab = Lab(
            store,
            WithJoinedHosts(inventory, joined),
            defaults,
            timeouts,
            clock,
            dial=streams.dial,
            device_list=_shared_list(settings, inventory),
            queue_policy=QueuePolicy(settings.queue, max_connected=max_connections // 2),
            enforce_ownership=auth.config.enforce_ownership,
            typed_secrets=self.secrets.typed_in,
        )
        self.checkups = Checkups(self.lab, environment)
        self.tasks = Tasks(self.lab)
        self.image_workers = ImageWorkers()
        self.teams = Teams(store)
        self.links = Links(
            store,
            clock,
            lambda key, secret: auth.authenticator.still_works(key, secret),
            self.teams.member_among,
        )
        limits = ArtifactLimits(
            max_bytes=settings.artifact_max_mb << 20,
            quota_bytes=settings.artifact_quota_mb << 20,
            ttl_seconds=settings.artifact_ttl_ms / 1000,
        )
        folder, bucket = settings.home / "artifacts", None
        if settings.artifact_store:
            from appium_mcp.artifacts.bucket import Bucket

            bucket = Bucket(settings.artifact_store, environment)
        files = ArtifactFiles(store, folder, limits, clock, self.lab.replica, bucket)
        self.artifacts = Artifacts(files, self.links, self.public_url, settings.app_urls)
        self.builds = Builds(self.artifacts)
        self.traces = Traces(store, self.artifacts, clock, timeouts.session, self.secrets.known_in)
        self.lab.on_end.append(self.traces.session_ended)
        self.history = History(store, settings.history_days, clock, self.lab, self.traces)
        self.failure_screens = FailureScreens(
            self.artifacts, self.lab, self.image_workers, self.traces.hidden_text, settings
        )
        self.run_search = RunSearch(store, settings.history_days, clock)
        self.suspects = Suspects(store)
        self.run_reporting = RunReporting(self.lab, self.run_search, self.suspects)
        self.run_evidence = RunEvidence(
            self.artifacts, self.failure_screens, self.secrets, settings.history_days
        )
        self.lab.before_reset.append(partial(save_recording, self.artifacts))
        self.admission = admission = Admission(auth, plugins, settings, self.teams, clock)
        self.approvals = Approvals(admission, self.lab, self.public_url)
        self.acquisition = Acquisition(admission, self.lab, self.tasks, self.builds)
        self.eviction = Eviction(auth, self.lab, self.teams)
        self.hosts = HostLinks(admission, self.lab, joined, streams)
        self.adb = AdbTunnels(admission, self.lab, self.secrets, streams, environment)
        self.alerts = Alerts(admission, self.lab, joined, self.approvals, self.suspects)
        self.run_reporting.on_end.append(self.alerts.run_ended)
        self.session_use = SessionUse(admission, self.lab, self.traces, self.failure_screens)

    async def publish_artifact_place(self) -> None:
        if self.settings.store:  # Processes on one SQLite file have one state folder.
            await publish_artifact_place(self.artifacts.files, self.settings.artifact_store)

    def public_url(self) -> str:
        return self.settings.origin


def _shared_list(settings: Settings, inventory: InventorySource) -> str | None:
    """Replicas have one inventory. Processes that share only a SQLite file may each have another,
    and what a process discovers depends on its own environment."""
    if not isinstance(inventory, InventoryFile):
        return None
    return "inventory" if settings.store else key_part(str(inventory.path.absolute()))
