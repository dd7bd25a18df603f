"""The package in a real colcon workspace. `make test-kilted` has colcon."""

import shutil
import sys
from pathlib import Path

import pytest

from cluie_ros.io.image_files.images import read_image, write_image

from support import tools
from support.images import gap, scene


@pytest.mark.parametrize("options", [[], ["--symlink-install"]], ids=["copied", "linked"])
def test_colcon_builds_a_package_that_works(options, tmp_path, monkeypatch):
    pytest.importorskip("colcon_ros", reason="needs colcon, which `make test-kilted` installs")
    unwanted = shutil.ignore_patterns(".*", "build", "runs", "shared", "*.so", "*.egg-info", "__pycache__")
    shutil.copytree(tools.ROOT, tmp_path / "src/cluie_ros", ignore=unwanted)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    colcon = Path(sys.executable).with_name("colcon")
    tools.run(colcon, "build", *options, cwd=tmp_path, env={"CLUIE_BUILD": "baseline", "COLCON_HOME": tmp_path})

    def sourced(*command, status=0):
        return tools.run("bash", "-c", '. install/setup.bash; exec "$@"', "-", *command, cwd=tmp_path, status=status)

    prefix = tmp_path / "install/cluie_ros"
    for name in ("launch/enhance.launch.py", "config/default.yaml", "plugins/cuda/wkv.cu", "package.xml"):
        assert (prefix / "share/cluie_ros" / name).is_file()
    assert (prefix / "lib/cluie_ros/enhancer").stat().st_mode & 0o100
    write_image(tmp_path / "in.png", scene())
    assert str(tmp_path) in sourced("cluie", "doctor", "--only", "weights")
    sourced("cluie", "enhance", "in.png", "-o", "out.png", "--weights", "open", "--size", 64)
    assert gap(read_image(tmp_path / "out.png"), scene()) > 20
    assert "--precision" in sourced(sys.executable, "src/cluie_ros/export/build_engine.py", "--help")
