"""The package as it is built and installed, and the documents' links."""

import re
import shutil
import sys
import tarfile
from xml.etree import ElementTree

import numpy as np
import pytest

import cluie_ros
from cluie_ros.io.image_files.images import read_image, write_image
from cluie_ros.kernels.native.library import instruction_set

from support import tools
from support.commands import without
from support.images import scene
from support.tools import ROOT


@pytest.mark.builds
def test_a_wheel_from_the_source_archive_works_elsewhere_with_no_torch(tmp_path):
    unwanted = shutil.ignore_patterns(".*", "build", "runs", "shared", "*.so", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=unwanted)
    tools.run(sys.executable, "-c", "from setuptools.build_meta import build_sdist; build_sdist('..')", cwd=source)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        assert any(name.endswith("plugins/cpu/simd.h") for name in archive.getnames())
    pip = (
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
    )
    in_use = {"CLUIE_BUILD": instruction_set()}  # test_builds.py runs the others
    tools.run(*pip, "--prefix", tmp_path / "prefix", next(tmp_path.glob("*.tar.gz")), env=in_use)
    for name in (
        "lib/cluie_ros/enhancer",
        "share/cluie_ros/launch/enhance.launch.py",
        "share/cluie_ros/plugins/cuda/wkv.cu",
    ):
        assert (tmp_path / "prefix" / name).is_file()
    (installed,) = tmp_path.glob("prefix/**/cluie_ros/weights")
    env = {"PYTHONPATH": installed.parents[1]}
    assert str(installed) in tools.run(*without("torch"), "doctor", "--only", "weights", env=env, cwd=tmp_path)
    write_image(tmp_path / "in.png", scene())
    tools.run(*without("torch", "safetensors"), "enhance", "in.png", "-o", "out.png", env=env, cwd=tmp_path)
    assert np.array_equal(read_image(tmp_path / "out.png"), cluie_ros.Enhancer().enhance(scene()))


def test_one_version_and_the_weights_terms_everywhere():
    manifest = ElementTree.parse(ROOT / "package.xml")
    assert manifest.findtext("version") == cluie_ros.__version__
    assert tools.run(sys.executable, "setup.py", "--version", cwd=ROOT).split()[-1] == cluie_ros.__version__
    assert "g++-static" in [each.text for each in manifest.iter("buildtool_depend")]
    for name in ("package.xml", "README.md", "docs/model-card.md"):
        assert "non-commercial" in (ROOT / name).read_text()


def test_every_page_that_is_linked_or_named_exists():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    linked = {page.parent / link for page in pages for link in re.findall(r"]\((?!http)([^)#]+)", page.read_text())}
    sources = [*(ROOT / "cluie_ros").rglob("*.py"), *(ROOT / "config").iterdir()]
    named = {ROOT / name for file in sources for name in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert set(pages[1:]) <= linked
    assert [path for path in linked | named if not path.exists()] == []


def test_every_declared_lower_bound_is_the_one_that_is_tested():
    declared = re.search(r'install_requires=(.*)"score"', (ROOT / "setup.py").read_text(), re.DOTALL)[1]
    bounds = dict(re.findall(r'"([\w-]+)(?:>=([\d.]+))?[^"]*"[],]', declared))
    oldest = (ROOT / "requirements/oldest.txt").read_text().replace("opencv-contrib-", "opencv-")
    assert bounds == dict(re.findall(r"^([\w-]+)==(.*)$", oldest, re.M))
    assert set(re.findall(r"^\w[\w-]*$", (ROOT / "requirements/newest.txt").read_text(), re.M)) == set(bounds)


def test_only_one_module_makes_calls_that_some_system_lacks():
    calls = r"sched_\w+|prctl|os\.nice|SIGHUP|pthread_sigmask|pass_fds|CDLL\(None|fadvise|MSG_DONTWAIT|sys\.platform"
    found = [file.name for file in (ROOT / "cluie_ros").rglob("*.py") if re.search(calls, file.read_text())]
    assert found == ["system.py"]
