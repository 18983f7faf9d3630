"""From the files and folders that were named to the flows to run, by Maestro's config.yaml."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

from appium_mcp.flows import checking
from appium_mcp.flows.checking import Config, keys_of, line_of, suggestion
from appium_mcp.flows.flow import Flow
from appium_mcp.flows.reader import file_content, read_flow_file
from appium_mcp.flows.values import split_tags
from appium_mcp.flows.yaml_tree import FlowError, YamlMapping, read_documents

_CONFIG_NAMES = ("config.yaml", "config.yml")
_MOST_FILES_LOOKED_AT = 500
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}
_ANY_FLOW = re.compile(r"[*/]+(\.ya?ml)?")
"""A pattern that names nothing has nothing to misspell."""


@dataclass(frozen=True)
class FlowSequence:
    """Flows that run in order on one phone. Most are alone in theirs."""

    flows: list[Flow]
    continue_on_failure: bool = True


@dataclass
class Workspace:
    sequences: list[FlowSequence] = field(default_factory=list)
    unreadable: list[FlowError] = field(default_factory=list)
    refused_flows: int = 0
    """How many of those are flows. The rest are mistakes in choosing them."""
    remarks: list[str] = field(default_factory=list)
    """On what has no effect here, and on flows that nothing runs."""
    capabilities: dict[str, bool] = field(default_factory=dict)
    """For each session of the run."""
    output_folder: Path | None = None

    @property
    def flows(self) -> list[Flow]:
        return [flow for sequence in self.sequences for flow in sequence.flows]


@dataclass(frozen=True)
class _ConfigFile:
    path: Path
    written: YamlMapping = field(default_factory=YamlMapping)
    config: Config = field(default_factory=Config)

    def where(self, *path: str) -> str:
        return f"{self.path}:{line_of(self.written, path, 1)}"


@dataclass(frozen=True)
class _Candidate:
    name: str
    tags: set[str] | None
    """In lower case. None where not even the header can be read."""
    flow: Flow | FlowError


def read_workspace(
    paths: Sequence[Path],
    include_tags: Sequence[str] = (),
    exclude_tags: Sequence[str] = (),
    config: Path | None = None,
) -> Workspace:
    """`config` takes the place of each folder's own."""
    workspace, seen, all_tags = Workspace(), set[Path](), set[str]()
    not_chosen: list[Path] = []
    included: set[str] = set()
    for path in paths:
        try:
            own = _read_config(config) if config else _config_in(path)
            files = _flow_files(path, own) if path.is_dir() else [path]
        except FlowError as error:
            workspace.unreadable.append(error)
            continue
        candidates = {file.absolute(): _candidate(file) for file in files}
        tags = {tag for each in candidates.values() for tag in each.tags or ()}
        all_tags |= tags
        included |= {name for each in candidates.values() for name in _files_of(each.flow)}
        if path.is_dir() and "flows" not in own.written:
            not_chosen += islice(filter(_is_yaml, path.glob("*/**/*")), _MOST_FILES_LOOKED_AT)
        _apply_config(workspace, own, tags, {each.name for each in candidates.values()})
        wanted = _lowered([*include_tags, *own.config.include_tags])
        unwanted = _lowered([*exclude_tags, *own.config.exclude_tags])
        flows = []
        for file, each in candidates.items():
            # What the tags leave out may use any command: that is how a team sets it aside.
            if file not in seen and (each.tags is None or _is_chosen(each.tags, wanted, unwanted)):
                seen.add(file)
                if isinstance(each.flow, FlowError):
                    workspace.unreadable.append(each.flow)
                    workspace.refused_flows += 1
                else:
                    flows.append(each.flow)
        order = own.config.execution_order
        names = dict.fromkeys(order.flows_order)
        if ordered := [flow for name in names for flow in flows if flow.name == name]:
            workspace.sequences.append(FlowSequence(ordered, order.continue_on_failure))
        rest = (flow for flow in flows if flow.name not in order.flows_order)
        workspace.sequences.extend(FlowSequence([flow]) for flow in rest)
    if not workspace.unreadable:
        for flag, given in (("--include-tags", include_tags), ("--exclude-tags", exclude_tags)):
            unknown = (tag for tag in given if _plain(tag) not in all_tags)
            workspace.unreadable += (FlowError(_no_such_tag(flag, t, all_tags)) for t in unknown)
        workspace.remarks += _on_flows_that_nothing_runs(not_chosen, included)
    workspace.sequences = _with_unique_names(workspace)
    return workspace


def _files_of(flow: Flow | FlowError) -> set[str]:
    """Its own, and those that it includes."""
    steps = flow.every_step() if isinstance(flow, Flow) else ()
    return set(map(os.path.realpath, {step.file for step in steps}))


def _on_flows_that_nothing_runs(files: list[Path], included: set[str]) -> Iterator[str]:
    others = (each for each in files if os.path.realpath(each) not in included)
    if left := sorted(each for each in others if len(_documents_or_none(each)) > 1):
        more = f" and {len(left) - 1} more" if left[1:] else ""
        yield (
            f"Nothing runs {left[0]}{more}. Flows in subfolders count only if config.yaml lists "
            'them, as `flows: ["**"]` does.'
        )


def _with_unique_names(workspace: Workspace) -> list[FlowSequence]:
    """CI systems and the history know a test by its name, so one would hide the other's failure."""
    uses = Counter(flow.name for flow in workspace.flows)

    def named(flow: Flow) -> Flow:
        return replace(flow, name=f"{flow.name} ({flow.file})") if uses[flow.name] > 1 else flow

    return [replace(each, flows=list(map(named, each.flows))) for each in workspace.sequences]


def _apply_config(
    workspace: Workspace, own: _ConfigFile, tags: Collection[str], names: Collection[str]
) -> None:
    config, problems = own.config, list[str]()
    for key, given in (("includeTags", config.include_tags), ("excludeTags", config.exclude_tags)):
        for tag in (each for each in given if _plain(each) not in tags):
            # A standing rule, such as for `wip`, may have nothing to leave out today.
            is_mistake = key == "includeTags" or get_close_matches(_plain(tag), tags, 1, 0.75)
            told = _no_such_tag(f"{own.where(key, tag)}: {key}", tag, tags)
            (problems if is_mistake else workspace.remarks).append(told)
    for name, times in Counter(config.execution_order.flows_order).items():
        where = own.where("executionOrder", "flowsOrder", name)
        if times > 1:
            workspace.remarks.append(f"{where}: flowsOrder repeats {name}, which runs only once.")
        if name not in names:
            advice = suggestion(Path(name).stem, names)
            problems.append(f"{where}: flowsOrder names {name}, and no flow has that name.{advice}")
    workspace.unreadable += map(FlowError, problems)
    workspace.remarks += (
        f"{own.where(key)}: {key} has no effect here."
        for key in own.written
        if key not in keys_of(Config)
    )
    if config.platform.android.disable_animations:
        workspace.capabilities["appium:disableWindowAnimation"] = True
    if config.platform.ios.disable_animations:
        workspace.capabilities["appium:reduceMotion"] = True
    if config.test_output_dir:
        workspace.output_folder = workspace.output_folder or Path(config.test_output_dir)


def _no_such_tag(subject: str, tag: str, tags: Collection[str]) -> str:
    return f"{subject} names {tag}, and no flow has that tag.{suggestion(_plain(tag), tags)}"


def _lowered(tags: Sequence[str]) -> set[str]:
    return set(map(_plain, tags))


def _plain(tag: str) -> str:
    return tag.lower().removeprefix("@")


def _is_chosen(tags: set[str], wanted: set[str], unwanted: set[str]) -> bool:
    return (not wanted or bool(tags & wanted)) and not tags & unwanted


def _candidate(file: Path) -> _Candidate:
    try:
        flow = read_flow_file(file)
    except FlowError as error:
        header = next(iter(_documents_or_none(file)), None)
        if not isinstance(header, dict):
            return _Candidate(file.stem, None, error)
        tags = split_tags(header.get("tags") or [])
        known = _lowered(list(map(str, tags))) if isinstance(tags, list) else None
        return _Candidate(str(header.get("name") or file.stem), known, error)
    return _Candidate(flow.name, _lowered(flow.tags), flow)


def _documents_or_none(file: Path) -> list[Any]:
    try:
        return read_documents(file_content(file), str(file))
    except FlowError:
        return []


def _config_in(folder: Path) -> _ConfigFile:
    found = sorted(each for each in folder.glob("*") if each.name.lower() in _CONFIG_NAMES)
    if not found:
        for each in sorted(filter(_is_yaml, folder.glob("*"))):
            if _is_meant_as_config(each):
                raise FlowError(
                    f"{each}:1: Only config.yaml is read, so this would have no effect. Rename it, "
                    "or name it with --config."
                )
        return _ConfigFile(folder)
    path, *others = found
    if others:
        raise FlowError(f"{others[0]}:1: {path.name} is there too, and only one counts. Keep one.")
    return _read_config(path)


def _is_meant_as_config(file: Path) -> bool:
    """One with a longer name, such as config-ci.yaml, is for the runs that name it."""
    stem = file.stem.lower().strip("._ ")
    is_misspelt = get_close_matches(stem, ["config"], 1, 0.83) and len(stem) <= len("configs")
    is_usual = stem in ("configuration", "maestro", "maestro.config", "workspace")
    return bool(is_misspelt or is_usual) and not _is_flow(file)


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not path.is_dir()


def _read_config(path: Path) -> _ConfigFile:
    written, *more = read_documents(file_content(path), str(path)) or [YamlMapping()]
    if not isinstance(written, YamlMapping) or any(more):
        raise FlowError(f"{path}:1: It must be one set of keys such as `flows:`, with no `---`.")
    problems = list(checking.mistaken_config_keys(written))
    written.drop_blanks()
    if problems := problems + list(checking.option_problems(Config, written, 1)):
        raise FlowError(*(f"{path}:{line}: {problem}" for line, problem in problems))
    try:
        return _ConfigFile(path, written, Config.model_validate(written))
    except ValueError:
        raise FlowError(f"{path}:1: It cannot hold ${{…}} where it does.") from None


def _flow_files(folder: Path, own: _ConfigFile) -> list[Path]:
    globs = own.config.flows
    names = [
        path.relative_to(folder).as_posix()
        for path in folder.glob("*" if globs == ["*"] else "**/*")
        if _is_yaml(path)
    ]
    chosen, left_out, problems = set[str](), set[str](), []
    for glob in globs:
        where, pattern = own.where("flows", glob), glob.removeprefix("!").removeprefix("./")
        try:
            matched = set(filter(_glob(pattern).fullmatch, names))
        except re.error:
            raise FlowError(f"{where}: {glob} has an unpaired brace or a wrong range.") from None
        (left_out if glob.startswith("!") else chosen).update(matched)
        if not matched and not _ANY_FLOW.fullmatch(pattern):
            advice = suggestion(pattern, _globs_for(names)) or " Correct it, or delete it."
            problems.append(f"{where}: {glob} matches no file.{advice}")
    if problems:
        raise FlowError(*problems)
    if files := [folder / name for name in sorted(chosen - left_out) if _is_flow(folder / name)]:
        return files
    if all(glob.startswith("!") for glob in globs):
        raise FlowError(f'{own.where("flows")}: flows chooses nothing. Begin it with "*" or "**".')
    raise FlowError(
        f"{folder}: It has no flows. Those in its subfolders count only if its config.yaml "
        'lists them, as `flows: ["**"]` does.'
    )


def _is_flow(file: Path) -> bool:
    """A folder may hold other configurations, such as one for CI, under any name."""
    match _documents_or_none(file):
        case [dict() as only] if only.keys() & keys_of(Config) and "appId" not in only:
            return False
    return file.name.lower() not in _CONFIG_NAMES


def _globs_for(names: list[str]) -> Iterator[str]:
    yield from names
    yield from {f"{name.rpartition('/')[0]}/*" for name in names if "/" in name}


def _glob(pattern: str) -> re.Pattern[str]:
    """Java's, in which only ** crosses a slash. As people expect, **/ may also be no folder."""
    spelt, braces = "", 0
    for part in re.findall(r"\*\*/?|\[!?[\w-]+\]|.", pattern):
        braces += (part == "{") - (part == "}")
        if part == "," and braces:
            spelt += "|"
        elif part.startswith("[") and len(part) > 1:
            spelt += part.replace("[!", "[^/")
        else:
            spelt += _GLOB_PARTS.get(part, re.escape(part))
    return re.compile(spelt)
