"""What the launch files round ours have set up. It reads their objects by shape, so no `launch` is imported here."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cluie_ros.base.errors import CluieError
from cluie_ros.node.parameter_files import read_addressed


@dataclass(frozen=True)
class Parent:
    """Launch arguments are global, so a parent's own reach us beside those that are meant for us."""

    meant: frozenset[str] | None = None  # the arguments that are ours; None where that can't be told
    namespace: str = ""  # from PushRosNamespace
    shared: list[Any] = field(default_factory=list)  # from SetParameter, (name, value); and the paths of files

    @classmethod
    def of(cls, configurations: Mapping[str, Any], enclosing: Iterable[Any], text: Callable[[Any], str]) -> "Parent":
        """`enclosing` are the entities that are being visited, from the innermost out. `text` gives a name's text."""
        passed, declared = list[set[str]](), set[str]()
        for entity in enclosing:
            kinds = {kind.__name__ for kind in type(entity).__mro__}
            if "IncludeLaunchDescription" in kinds:
                passed.append({text(name) for name, _ in entity.launch_arguments})
            elif "LaunchDescription" in kinds and passed:
                declared |= {each.name for each in entity.entities if type(each).__name__ == "DeclareLaunchArgument"}
        # One given further out, as on the command line, is ours unless a file on the way has it for its own.
        meant = frozenset(passed[0] | (set[str]().union(*passed) - declared)) if passed else None
        return cls(meant, configurations.get("ros_namespace") or "", list(configurations.get("global_params") or ()))

    def node_namespace(self, own: str) -> str:
        """In full."""
        return "/" + (own if own.startswith("/") else f"{self.namespace.strip('/')}/{own}").strip("/")

    def shared_values(self, node: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for entry in self.shared:
            if isinstance(entry, tuple):
                values[entry[0]] = entry[1]
            else:
                with contextlib.suppress(CluieError):  # it is for other nodes, or the node itself will say why not
                    values |= read_addressed(Path(entry), node).values
        return values
