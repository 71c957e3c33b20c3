"""Usage: build_wheel.py FOLDER

Builds the sdist, and from it a wheel with its libraries and their licences inside. FOLDER gets
them only if the wheel passes every check. Run by `make wheel`, in the environment that it makes.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
PREFIX = Path(sys.prefix)
CONDA_COMPILER = PREFIX / "bin" / f"{platform.machine()}-conda-linux-gnu-gcc"
# What _DEFAULT_SOURCE stands for, which glibc knows only from 2.19 on.
DEFAULT_SOURCE = "-D_BSD_SOURCE -D_SVID_SOURCE -D_POSIX_C_SOURCE=200809L"
REQUIRED_LIBRARIES = ("libjpeg", "libdeflate", "libwebp", "libzstd")
# The licence of libjpeg asks for these words.
JPEG_CREDIT = "This software is based in part on the work of the Independent JPEG Group.\n"


def run(module: str, *arguments: str | Path, **settings: str) -> str:
    """Runs a Python module, and shows what it said only if it fails."""
    path = f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-B", "-m", module, *arguments]
    result = subprocess.run(
        command, env={**os.environ, "PATH": path, **settings}, capture_output=True, text=True
    )
    if result.returncode:
        sys.exit(f"{result.stdout}{result.stderr}{module} failed")
    return result.stdout


def only(folder: Path, pattern: str) -> Path:
    [path] = folder.glob(pattern)
    return path


def toolchain(scratch: Path) -> dict[str, str]:
    """The settings that choose conda-forge's compiler and libraries, where those are installed."""
    if not CONDA_COMPILER.exists():
        print("Without micromamba's compiler, the wheel may need a glibc as new as this system's")
        return {}
    # That compiler's own rules write its folder into all that it links; GCC's built-in ones do not.
    rules = scratch / "specs"
    rules.write_bytes(subprocess.check_output([CONDA_COMPILER, "-dumpspecs"]))
    return {
        "CC": str(CONDA_COMPILER),
        "CFLAGS": f"{DEFAULT_SOURCE} -Werror=implicit-function-declaration",
        "LDFLAGS": f"-specs={rules}",
        "CMAKE_PREFIX_PATH": str(PREFIX),
    }


def build(scratch: Path) -> Path:
    """Leaves the sdist in `scratch`, and returns the folder of the unpacked wheel."""
    options = ["--no-isolation", "--config-setting=cmake.define.CMAKE_SKIP_RPATH=ON"]
    settings = {"TMPDIR": str(scratch), **toolchain(scratch)}
    run("build", *options, "--outdir", scratch, REPOSITORY, **settings)
    repair = ["repair", "--strip", f"--wheel-dir={scratch / 'repaired'}"]
    libraries = str(PREFIX / "lib")
    run("auditwheel", *repair, only(scratch, "*.whl"), AUDITWHEEL_LD_LIBRARY_PATH=libraries)
    run("wheel", "unpack", "--dest", scratch / "unpacked", only(scratch, "repaired/*.whl"))
    return only(scratch, "unpacked/*")


def conda_licences(library: str) -> tuple[str, list[Path]]:
    for record in PREFIX.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if f"lib/{library}" in package["files"]:
            files = Path(package["extracted_package_dir"], "info", "licenses").glob("*")
            return f"{package['name']}-{package['version']}", list(files)
    return "", []


def debian_licences(library: str) -> tuple[str, list[Path]]:
    if not shutil.which("dpkg-query"):
        return "", []
    search = ["dpkg-query", "--search", f"*/{library}"]
    package = subprocess.run(search, capture_output=True, text=True).stdout.partition(":")[0]
    return package, list(Path("/usr/share/doc", package).glob("copyright"))


def add_licences(wheel: Path) -> None:
    """Takes each library's licence from the package that the library came from."""
    find = conda_licences if CONDA_COMPILER.exists() else debian_licences
    folder = only(wheel, "*.dist-info") / "licenses"
    notice = "The libraries in stoker.libs, and the folders here that hold their licences:\n\n"
    for library in sorted(wheel.glob("stoker.libs/*")):
        # auditwheel has put a hash into the name.
        package, files = find(re.sub(r"-[0-9a-f]{8}(?=\.so)", "", library.name))
        if not files:
            sys.exit(
                f"Found no licence for {library.name}. "
                f"Remove {PREFIX}, and run `make wheel` again with micromamba on PATH."
            )
        (folder / package).mkdir(exist_ok=True)
        for file in files:
            shutil.copyfile(file, folder / package / file.name)
        notice += f"    {library.name}: {package}\n"
    (folder / "NOTICE").write_text(f"{notice}\n{JPEG_CREDIT}")


def check_libraries(wheel: Path) -> None:
    for name in REQUIRED_LIBRARIES:
        if not any(wheel.glob(f"stoker.libs/{name}-*")):
            sys.exit(f"The wheel lacks {name}. Install it with its headers.")
    # Only the code that chooses among SIMD levels reads this variable.
    if b"JSIMD_FORCENONE" not in only(wheel, "stoker.libs/libjpeg-*").read_bytes():
        sys.exit("This libjpeg-turbo was built without SIMD. Install one that has it.")


def check_cuda(wheel: Path) -> None:
    gpu = json.loads(run("stoker", "info", "--json", PYTHONPATH=str(wheel)))["gpu"]
    if not shutil.which("nvcc"):
        print('There is no nvcc on PATH, so the wheel may lack device="cuda"')
    elif not gpu["built_with_nvjpeg"]:
        lacking = "nvjpeg.h" if gpu["built_with_cuda"] else "CUDA 12 or later"
        sys.exit(f"There is an nvcc, but the build did not find {lacking}.")


def check_paths(wheel: Path, folders: list[Path]) -> None:
    for file in filter(Path.is_file, wheel.rglob("*")):
        content = file.read_bytes()
        for folder in folders:
            if re.search(rb"(?<![\w./])" + re.escape(bytes(folder)) + b"/", content):
                sys.exit(f"{file.relative_to(wheel)} names {folder}, a folder of this machine.")


def main(destination: Path) -> None:
    print("Building the sdist, and the wheel from it", flush=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        wheel = build(scratch)
        check_libraries(wheel)
        check_cuda(wheel)
        add_licences(wheel)
        check_paths(wheel, [REPOSITORY, PREFIX, scratch])

        destination.mkdir(parents=True, exist_ok=True)
        for earlier in destination.glob("stoker-*"):
            earlier.unlink()
        shutil.copy(only(scratch, "*.tar.gz"), destination)
        run("wheel", "pack", "--dest-dir", destination, wheel)
    print(*sorted(destination.glob("stoker-*")), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
