"""The benchmark's figures as tables, each with its ratio."""

import itertools
from typing import TYPE_CHECKING, Any

from cluie_ros.base.console.table import print_table
from cluie_ros.base.timing import Timing
from cluie_ros.tools.bench.builds import Gain
from cluie_ros.tools.bench.frames import CLAHE, CLEANED, COPY, JPEG, JPEG_PLANES, STREAM
from cluie_ros.tools.bench.network import FLOOR, ONE_THREAD, OPEN, NetworkFigures
from cluie_ros.tools.bench.peers import PEERS
from cluie_ros.tools.bench.stream import Showing, StreamSoak

if TYPE_CHECKING:  # these need ROS
    from cluie_ros.tools.bench.node import NodeFigures
    from cluie_ros.tools.bench.soak import Lap


def _beside(title: str, columns: dict[str, dict[str, Timing]], unit: str) -> None:
    def cells(times: dict[str, Timing], name: str) -> list[str]:
        return [str(times[name]), f"{times[name].median / times[unit].median:.2f}"] if name in times else ["", ""]

    names = dict.fromkeys(name for times in columns.values() for name in times)
    rows = [[name, *(cell for times in columns.values() for cell in cells(times, name))] for name in names]
    print()
    print_table([title, *(cell for column in columns for cell in (f"{column}, ms", f"/ {unit}"))], rows)


def show_network(figures: NetworkFigures) -> None:
    _beside("network", {f"{size}x{size}": times for size, times in figures.times.items()}, FLOOR)
    rates = ", ".join(f"{library} {rate:.0f}" for library, rate in figures.gflops.items())
    print(f"A floor is a layout's arithmetic at the cores' FP32 peak. GFLOP/s of the peak, and of libraries: {rates}.")
    for name, reason in figures.absent.items():
        print(f"Not {name}: {reason}.")
    for size, times in figures.times.items():
        rivals = [ONE_THREAD] if ONE_THREAD in times else []
        rivals += sorted(times.keys() & PEERS.keys(), key=lambda name: times[name].median)[:1]
        if leads := [f"{times[name].median / times['cpu'].median:.2f} times as fast as {name}" for name in rivals]:
            print(f"At {size}, cpu is {', and '.join(leads)}.")
        if OPEN in times:
            print(
                f"At {size}, open runs {times['cpu'].median / times[OPEN].median:.2f} times as fast as these weights."
            )
    for small, large in itertools.pairwise(figures.times):
        growth = figures.times[large]["cpu"].median / figures.times[small]["cpu"].median
        print(f"{large} takes {growth:.2f} times as long as {small}, for {(large / small) ** 2:.2f} times the pixels.")
    shares = list(figures.shares.values())
    rows = [[part, *(f"{each[part]:.0%}" for each in shares)] for part in shares[0]]
    rows.append(["working memory, MB", *(f"{megabytes:.0f}" for megabytes in figures.megabytes.values())])
    print()
    print_table(["inside cpu", *(f"{size}x{size}" for size in figures.shares)], rows)


def show_frames(figures: dict[str, dict[str, Timing]]) -> None:
    _beside("a frame", figures, COPY)
    leads = (f"{times[CLAHE].median / times[STREAM].median:.1f} at {name}" for name, times in figures.items())
    print(f"A step, with colour and detail, is so many times as fast as CLAHE: {', '.join(leads)}.")
    costs = (f"{times[CLEANED].median / times[STREAM].median:.2f} at {name}" for name, times in figures.items())
    print(f"With snow and denoise, a step takes so many times as long: {', '.join(costs)}.")
    gains = (f"{times[JPEG].median / times[JPEG_PLANES].median:.2f} at {name}" for name, times in figures.items())
    print(f"As YUV, a JPEG camera's frame is so many times as fast: {', '.join(gains)}.")


def show_transcode(figures: dict[str, Timing], frame: str) -> None:
    _beside("a video file", {frame: figures}, next(iter(figures)))


def show_files(costs: list[dict[str, Any]]) -> None:
    rows = [
        [cost["job"], f"{cost['seconds']:.1f}", cost["floor"], f"{cost['seconds'] / cost['floor_seconds']:.2f}"]
        for cost in costs
    ]
    print()
    print_table(["files", "processor seconds", "floor", "/ floor"], rows)


def show_builds(gains: dict[str, Gain]) -> None:
    rows = [[name, f"{gain.median:.3f}", f"{gain.low:.3f} to {gain.high:.3f}"] for name, gain in gains.items()]
    print()
    print_table(["against the other build", "times as fast", "95% interval"], rows)


def _cells(showing: Showing) -> list[str]:
    return [f"{showing.shown} of {showing.sent}", str(showing.delay), f"{showing.megabytes:.0f}"]


def show_stream(figures: dict[str, Showing], frame: str) -> None:
    rows = [[name, *_cells(each), f"{each.cores:.2f}"] for name, each in figures.items()]
    print()
    print_table([f"RTP, {frame} at 30 Hz", "frames", "latency, ms", "MB", "cores"], rows)
    relay, ours = figures.values()
    print(
        f"`cluie stream` gives {ours.shown / relay.shown:.1%} of the relay's frames, at "
        f"{ours.delay.median / relay.delay.median:.2f} times its latency and {ours.cores / relay.cores:.2f} times its "
        "processor time."
    )


def show_stream_soak(figures: StreamSoak) -> None:
    rows = [
        [str(number), *_cells(lap), str(relay.delay), f"{lap.delay.median / relay.delay.median:.2f}"]
        for number, (lap, relay) in enumerate(zip(figures.laps, figures.relay_laps, strict=True), 1)
    ]
    print()
    print_table(["stream soak lap", "frames", "latency, ms", "MB", "the relay's, ms", "ratio"], rows)
    ending = f"SIGTERM ended it in {figures.seconds_to_end:.2f} s, with status {figures.status}"
    print(f"{ending}. The recording holds {figures.recorded} frames.")


def show_node(figures: "NodeFigures") -> None:
    rows = [
        [
            name,
            f"{each.received} of {each.sent}",
            str(each.latency),
            f"{each.latency_95 * 1e3:.1f}",
            f"{each.slowest_percent * 1e3:.1f}",
            f"{each.cores:.2f}, {each.cores_still:.2f}",
            f"{each.latency_by_turn[0] * 1e3:.1f}, {each.latency_by_turn[-1] * 1e3:.1f}",
            f"{each.megabytes_by_turn[0]:.0f}, {each.megabytes_by_turn[-1]:.0f}, {max(each.megabytes_by_turn):.0f}",
        ]
        for name, each in (("relay", figures.relay), ("node", figures.node))
    ]
    print()
    titles = "frames", "latency, ms", "95%", "99%", "cores moving, still", "first, last turn", "MB first, last, peak"
    print_table([f"{figures.frame} at 30 Hz", *titles], rows)
    node, relay = figures.node, figures.relay
    renewal = f"{figures.corrections_a_second:.1f} times a second"
    print(
        f"The node, on {figures.backend}, gives {node.received / relay.received:.1%} of the relay's frames, at "
        f"{node.latency.median / relay.latency.median:.2f} times its latency "
        f"({node.latency_95 / relay.latency_95:.2f} at the 95th percentile).\nIt takes {node.cores / relay.cores:.2f} "
        f"times the relay's processor time in a moving view, and {node.cores_still / relay.cores_still:.2f} in a still "
        f"one.\nThe correction is renewed {renewal}. "
        f"The first enhanced frame comes {figures.start_up.median:.2f} s after the start."
    )


def show_soak(laps: "list[Lap]") -> None:
    rows = [
        [
            str(number),
            f"{lap.received} of {lap.sent}",
            *(f"{seconds * 1e3:.1f}" if seconds else "none" for seconds in (lap.latency, lap.slowest_percent)),
            *(f"{figure:.0f}" for figure in (lap.megabytes, lap.corrections, lap.worker_failures)),
        ]
        for number, lap in enumerate(laps, 1)
    ]
    print()
    print_table(["soak lap", "frames", "latency, ms", "99%", "MB", "corrections", "worker failures"], rows)
