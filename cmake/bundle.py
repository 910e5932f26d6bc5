"""Makes the native module self-contained, by copying the libraries that it needs to `_libs/`.

oneDNN and TBB need a newer libstdc++ than many systems have, so that comes along too. Private file
names would not keep it apart from the system's: the loader merges "unique" symbols across the whole
process, and prefers whatever was loaded globally. So every symbol gets a private name as well.
"""

import argparse
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PREFIX = "sporeling_"
# glibc, and the unwinder, of which a process must have only one.
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s)|ld-linux.*)\.so")


def run(*command: object) -> str:
    # Through LD_LIBRARY_PATH, `ldd` could report other libraries than were linked.
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    arguments = [str(part) for part in command]
    return subprocess.check_output(arguments, text=True, env=environment)


def foreign_libraries(module: Path) -> dict[str, Path]:
    """Return what `module` loads, directly or not, by soname."""
    listing = run("ldd", module)
    if "not found" in listing:
        raise SystemExit(f"The module cannot be loaded where it was built:\n{listing}")
    found = re.findall(r"^\s*(\S+) => (.+) \(0x", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not SYSTEM_LIBRARY.match(Path(name).name)}


def exported_symbols(nm: str, library: Path) -> set[str]:
    rows = [line.split() for line in run(nm, "--dynamic", "--defined-only", library).splitlines()]
    # Those of kind A name versions.
    return {name.partition("@")[0] for _, kind, name in rows if kind != "A"}


def notices_in(prefixes: set[Path]) -> dict[str, list[Path]]:
    """Return each project's own notices, from the very packages that the module was built with."""

    def of_conda_package(name: str) -> list[Path]:
        # Conda leaves these in its cache, and does not install them.
        records = (x for prefix in prefixes for x in prefix.glob(f"conda-meta/{name}-[0-9]*.json"))
        folders = (Path(json.loads(x.read_text())["extracted_package_dir"]) for x in records)
        return [file for folder in folders for file in folder.glob("info/licenses/*")]

    of_pybind11 = importlib.metadata.files("pybind11") or []
    return {
        "dnnl": [file for prefix in prefixes for file in prefix.glob("share/doc/dnnl/*")],
        "tbb": of_conda_package("tbb"),
        "libdeflate": of_conda_package("libdeflate"),
        "libjpeg-turbo": of_conda_package("libjpeg-turbo"),
        "protobuf": of_conda_package("libprotobuf"),
        "xsimd": of_conda_package("xsimd"),
        "pybind11": [Path(file.locate()) for file in of_pybind11 if file.name == "LICENSE"],
    }


def bundle(module: Path, patchelf: str, nm: str, strip: str) -> None:
    folder = module.parent / "_libs"
    folder.mkdir(exist_ok=True)
    originals = foreign_libraries(module)
    names = {name: f"lib{PREFIX}{name.removeprefix('lib')}" for name in originals}
    copies = [Path(shutil.copy(originals[old], folder / new)) for old, new in names.items()]
    for project, notices in notices_in({path.parents[1] for path in originals.values()}).items():
        if not notices:
            print(
                f"No notices of {project} were found: do not pass this wheel on.", file=sys.stderr
            )
        (target := folder / "licenses" / project).mkdir(parents=True, exist_ok=True)
        for notice in notices:
            shutil.copy(notice, target)

    files = [module, *copies]
    symbols = set().union(*(exported_symbols(nm, file) for file in files)) - {"PyInit__core"}
    with tempfile.NamedTemporaryFile("w") as renamings:
        renamings.writelines(f"{name} {PREFIX}{name}\n" for name in sorted(symbols))
        renamings.flush()
        for file in files:
            run(strip, "--strip-unneeded", file)
            run(patchelf, "--rename-dynamic-symbols", renamings.name, file)
            for old, new in names.items():
                run(patchelf, "--replace-needed", old, new, file)
            place = "$ORIGIN/_libs" if file == module else "$ORIGIN"
            run(patchelf, "--force-rpath", "--set-rpath", place, file)
    for copy in copies:
        run(patchelf, "--set-soname", copy.name, copy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path)
    for tool in ("patchelf", "nm", "strip"):
        parser.add_argument(f"--{tool}", default=tool)
    bundle(**vars(parser.parse_args()))
