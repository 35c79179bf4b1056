"""Images made without Docker, from this machine's copies of what deploy/Dockerfile installs."""

import compileall
import hashlib
import importlib.metadata
import importlib.util
import json
import os
import re
import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from tests.kubernetes.machine import Failed, run, write

ROOT = Path(__file__).parents[2]
TABYARD, PAUSE = "localhost/tabyard:trial", "localhost/pause:trial"

_BASE = ("coreutils", "dash", "libc-bin")
# Packages' scripts make these, so no package lists them.
_GENERATED = ("/etc/fonts", "/etc/ssl/certs", "/var/cache/fontconfig")
_LINKS = ("/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache")
_UNREAD = re.compile(r"/usr/share/(doc|man|locale|info)/")
_VENV = "opt/tabyard"


def build_pause(folder):
    (folder / "root").mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), folder / "root")
    run("tar", "-cf", folder / "layer.tar", "-C", folder / "root", ".")
    return _pack(folder, PAUSE, {"Cmd": ["/busybox", "sleep", "2147483647"]})


def build_tabyard(folder, downloads):
    """`downloads` holds the Debian packages that this machine lacks."""
    version = "{}.{}".format(*sys.version_info)
    if Path("/usr/bin/python3").resolve().name != f"python{version}":
        raise Failed(
            f"The image takes Debian's Python and this environment's packages, which are for {version}."
        )
    own, layer, site = folder / "root", folder / "layer.tar", f"{_VENV}/lib/python{version}/site-packages"
    files = _debian_files([*_BASE, *(ROOT / "deploy/packages.txt").read_text().split()])
    _write_own_files(own, site)
    for package in downloads.glob("*.deb"):
        run("dpkg", "--extract", package, own)
    listed = ("--no-recursion", "--verbatim-files-from", "--files-from", "-")
    run("tar", "-cf", layer, "-C", "/", *listed, input=_lines(files, "/"))
    installed = sysconfig.get_path("purelib")
    run(
        *("tar", "-rf", layer, "-C", installed, f"--transform=s,^,{site}/,S", *listed),
        input=_lines(_python_files(), installed),
    )
    run("tar", "-rf", layer, "-C", own, *(each.name for each in own.iterdir()))
    return _pack(folder, TABYARD, _dockerfile_config())


def _dockerfile_config():
    last_stage = (ROOT / "deploy/Dockerfile").read_text().rpartition("\nFROM ")[2].replace("\\\n", "")
    said = dict(re.findall(r"^(ENV|USER|ENTRYPOINT|CMD) (.*)", last_stage, re.MULTILINE))
    return {
        "Env": said["ENV"].split(),
        "User": said["USER"],
        "Entrypoint": json.loads(said["ENTRYPOINT"]),
        "Cmd": json.loads(said["CMD"]),
    }


def _write_own_files(root, site):
    write(root / "etc/passwd", "root:x:0:0::/root:/bin/sh\ntabyard:x:10001:10001::/data:/bin/sh\n")
    write(root / "etc/group", "root:x:0:\ntabyard:x:10001:\n")
    run("/usr/bin/python3", "-m", "venv", "--without-pip", root / _VENV)
    program = f"#!/{_VENV}/bin/python\nfrom tabyard.cli.main import main\nmain()\n"
    write(root / _VENV / "bin/tabyard", program).chmod(0o755)
    shutil.copytree(ROOT / "src/tabyard", root / site / "tabyard")
    compileall.compile_dir(root / site, quiet=1)


def _debian_files(wanted):
    """The files of those that are installed, and of all that they depend on."""
    fields = "${db:Status-Status}\t${Package}\t${Provides}\t${Pre-Depends},${Depends}\n"
    needs, providers = {}, {}
    for line in run("dpkg-query", "--show", "--showformat", fields).splitlines():
        status, name, provides, depends = re.sub(r" \(.*?\)|:any| ", "", line).split("\t")
        if status == "installed":
            needs[name] = [choice.split("|") for choice in depends.split(",") if choice]
            providers = dict.fromkeys(provides.split(","), name) | providers | {name: name}
    found, queue = set(), [name for name in wanted if name in needs]
    while queue:
        if (name := queue.pop()) not in found:
            found.add(name)
            queue += [next(providers[each] for each in choice if each in providers) for choice in needs[name]]
    files = {Path(line) for line in run("dpkg-query", "--listfiles", *found).splitlines() if line[:1] == "/"}
    files |= {path for folder in _GENERATED for path in Path(folder).rglob("*")} | set(map(Path, _LINKS))
    real = {parent: parent.resolve() for parent in {path.parent for path in files}}
    return {real[path.parent] / path.name for path in files if not _UNREAD.match(str(path))}


def _python_files():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    direct = [*project["dependencies"], *project["optional-dependencies"]["agent"]]
    metadata = importlib.metadata.distribution("tabyard")
    files = {Path(file.locate()) for file in metadata.files if file.name == "METADATA"}
    seen, queue = set(), list(map(Requirement, direct))
    while queue:
        wanted = queue.pop()
        for extra in {"", *wanted.extras}:
            if (wanted.name, extra) in seen:
                continue
            seen.add((wanted.name, extra))
            package = importlib.metadata.distribution(wanted.name)
            files.update(Path(file.locate()) for file in package.files if file.parts[0] != "..")
            for needed in map(Requirement, package.requires or ()):
                if not needed.marker or needed.marker.evaluate({"extra": extra}):
                    queue.append(needed)
    return files


def _lines(files, base):
    compiled = {Path(importlib.util.cache_from_source(path)) for path in files if path.suffix == ".py"}
    present = (path for path in sorted(map(str, files | compiled)) if os.path.lexists(path))
    return "".join(f"{path.removeprefix(base).lstrip('/')}\n" for path in present if path != base)


def _pack(folder, tag, config):
    with (folder / "layer.tar").open("rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}"]}
    architecture = run("dpkg", "--print-architecture").strip()
    platform = {"architecture": architecture, "os": "linux"}
    write(folder / "config.json", platform | {"config": config, "rootfs": rootfs})
    write(folder / "manifest.json", [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}])
    parts = ("manifest.json", "config.json", "layer.tar")
    run("tar", "-cf", folder / "image.tar", "-C", folder, "--remove-files", *parts)
    return folder / "image.tar"
