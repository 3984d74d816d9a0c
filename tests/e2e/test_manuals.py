"""--help, --version, the man pages and shell completion that are made from them, and the manual's links."""
import os
import pty
import re
import select
import subprocess

import pytest

import cuda
import harness

COMMANDS = ["record", "top", "pause", "resume", "report", "compare", "sweep", "check", "export", "prof",
            "stat", "list", "doctor", "selftest"]
INVOCATIONS = {"gpuprof": [harness.GPUPROF], "uprofile": [harness.UPROFILE],
               **{f"gpuprof-{name}": [harness.GPUPROF, name] for name in COMMANDS}}
COMPLETE_IN_BASH = """
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_gpuprof
printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    folder = tmp_path_factory.mktemp("share")
    harness.run(["python3", "-B", "scripts/manuals/generate.py", harness.BUILD / "bin", folder], harness.ROOT)
    return folder


@pytest.mark.parametrize("name", INVOCATIONS)
def test_help_has_examples_and_version_is_known(name):
    text = harness.run([*INVOCATIONS[name], "--help"]).stdout
    assert text.startswith(f"Usage: {name.replace('-', ' ')}")
    assert name.replace("-", " ") in text.partition("\nExamples:\n")[2]
    assert re.fullmatch(r"gpuprof \d+\.\d+\.\d+\n", harness.run([*INVOCATIONS[name], "--version"]).stdout)


@pytest.mark.parametrize("name", INVOCATIONS)
def test_the_manual_page_holds_all_of_the_help(share, name):
    done = harness.run([cuda.tool("man"), "--warnings=w", "--local-file", share / f"man/man1/{name}.1"],
                       env={"MANWIDTH": "200", "LC_ALL": "C.UTF-8"})
    if "has been minimized" in done.stdout:
        pytest.skip("man is a stub on this system")
    assert done.stderr == ""
    page = " ".join(done.stdout.lower().split())
    for line in harness.run([*INVOCATIONS[name], "--help"]).stdout.lower().splitlines():
        assert " ".join(re.sub(r"^\s*(usage|or):|:$", "", line).split()) in page


@pytest.mark.parametrize("typed, offered", [
    ("gpuprof ", COMMANDS),
    ("gpuprof help c", ["compare", "check"]),
    ("gpuprof check --ju", ["--junit"]),
    ("gpuprof report --phase s", ["startup", "steady"]),
    ("gpuprof report --phase = t", ["teardown"]),
    ("gpuprof export -f p", ["pprof"]),
    ("gpuprof record --sampler t", ["timer"]),
    ("gpuprof check --rules ", []),
    ("gpuprof record -- ./app --ou", []),
    ("uprofile -ea", ["-each"]),
])
def test_bash_completes(share, typed, offered):
    script = share / "bash-completion/completions/gpuprof"
    assert harness.run(["bash", "-c", COMPLETE_IN_BASH, script, *typed.split(" ")]).stdout.split() == offered


def read_until(terminal, marker):
    seen = b""
    while marker not in seen:
        assert select.select([terminal], [], [], 30)[0], f"zsh did not print {marker}, but {seen}"
        seen += os.read(terminal, 4096)


def test_zsh_completes(share, tmp_path):
    (tmp_path / ".zshrc").write_text(f"""
        fpath=({share}/zsh/site-functions $fpath)
        autoload -U compinit && compinit -u -D
        PS1='ready> '
        gpuprof() {{ print -r -- "<$*>" }}
    """)
    terminal, inner = pty.openpty()
    with subprocess.Popen([cuda.tool("zsh"), "-d", "-i"], stdin=inner, stdout=inner, stderr=inner,
                          cwd=tmp_path, env={"ZDOTDIR": tmp_path, "TERM": "vt100"},
                          start_new_session=True) as shell:
        try:
            read_until(terminal, b"ready> ")
            os.write(terminal, b"gpuprof exp\t--form\tpp\t--phase tea\t\n")
            read_until(terminal, b"<export --format=pprof --phase teardown>")
        finally:
            shell.kill()
            os.close(terminal)
            os.close(inner)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / path).resolve() if path else page, anchor


def test_the_index_lists_every_page_and_every_link_leads_somewhere():
    index = (harness.ROOT / "docs/README.md").resolve()
    pages = set(index.parent.rglob("*.md"))
    assert pages - {target for target, _ in links(index)} == {index}
    for page in [harness.ROOT / "README.md", *pages]:
        for target, anchor in links(page):
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, target, anchor)
