"""Hands the native modules to CMake; everything else is in pyproject.toml."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class CMakeBuild(build_ext):
    def run(self) -> None:
        if self.editable_mode:
            return  # scripts/build does it, incrementally.
        package = Path(self.get_ext_fullpath("hans_npu._core")).parent.resolve()
        # pip builds in the source tree, where a module of another CANN run mode may be left.
        for earlier in package.glob("*.so"):
            earlier.unlink()
        configure = [
            *("cmake", "-S", str(Path(__file__).parent.resolve()), "-B", self.build_temp),
            "-GNinja",
            f"-DHANS_NPU_PACKAGE_DIR={package}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        # --fresh: an earlier isolated build cached paths into an environment that is gone.
        subprocess.run([*configure, "--fresh"], check=True)
        subprocess.run(["cmake", "--build", self.build_temp], check=True)


setup(ext_modules=[Extension("hans_npu._core", sources=[])], cmdclass={"build_ext": CMakeBuild})
