"""Builds the C library into the wheel."""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LibraryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        source = Path(self.root, "library").resolve()
        if not (source.parents[1] / "go.mod").exists():
            raise SystemExit("trident-compiler is built from the Go code around its folder\n  fix: in a clone, run pip install ./python or pip wheel ./python")
        if not shutil.which("go"):
            raise SystemExit("building trident-compiler needs Go, which is not on the PATH\n  fix: install it from https://go.dev/dl, or install a wheel")
        environment = os.environ | {"CGO_ENABLED": "1", "GOWORK": str(source / "go.work")}
        compiler = shlex.split(subprocess.check_output(["go", "env", "CC"], cwd=source, env=environment, text=True))[0]
        if not shutil.which(compiler):
            raise SystemExit(f"building trident-compiler needs a C compiler, and {compiler} is not on the PATH\n  fix: install gcc, set CC, or install a wheel")

        self.scratch = tempfile.TemporaryDirectory()
        library = Path(self.scratch.name, "libtrident.so")
        build = ["go", "build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", str(library)]
        subprocess.run(build, cwd=source, env=environment, check=True)
        if version == "editable":
            shutil.move(library, Path(self.root, "src", "trident", library.name))
        else:
            build_data["force_include"][str(library)] = f"trident/{library.name}"
        # ctypes loads the library, so one wheel serves every version of Python.
        build_data["pure_python"], build_data["tag"] = False, "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
