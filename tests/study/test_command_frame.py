import os
import signal
import subprocess
import sys
import textwrap
import warnings

import pytest

from svcca._cli import compare, main


def python(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=120, **options)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (ValueError("bad"), "bad"),
        (ImportError("install it"), "install it"),
        (MemoryError(), "out of memory"),
        (OSError(28, "No space left on device", "out/a"), "out/a: No space left on device"),
    ],
)
def test_mistakes_become_one_line(cli, monkeypatch, error, message):
    def fail(args):
        raise error

    monkeypatch.setattr(compare, "run", fail)
    assert cli("compare", "x", status=2).err == f"svcca: error: {message}\n"


def test_faults_of_our_own_keep_their_traceback(monkeypatch):
    monkeypatch.setattr(compare, "run", lambda args: {}["key"])
    with pytest.raises(KeyError):
        main(["compare", "x"])


def test_repeated_warning_is_one_plain_line(cli, monkeypatch):
    monkeypatch.setattr(compare, "run", lambda _: [warnings.warn("hm", stacklevel=1) for _ in "ab"])
    assert cli("compare", "x").err == "svcca: warning: hm\n"


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["--version"], 0, "svcca "),
        (["compare", "--help"], 0, "--groups TABLE"),
        ([], 2, "COMMAND"),
        (["demo", "--variance", "99"], 2, "at most 1"),
        (["demo", "--rank", "0"], 2, "from 1 up"),
        (["demo", "--measure", "other"], 2, "pwcca"),
    ],
)
def test_usage(capsys, arguments, status, text):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == status
    assert text in capsys.readouterr()[status // 2]


def test_ctrl_c_exits_at_once_and_leaves_no_partial_file(tmp_path):
    code = """
        import pathlib, signal, sys, threading
        from svcca._cli import compare, main
        from svcca._base.files import atomic_write

        def run(args):
            threading.Thread(target=threading.Event().wait).start()
            with atomic_write(pathlib.Path(sys.argv[1], "file")):
                signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        compare.run = run
        main(["compare", "x"])
    """
    done = python(code, tmp_path)
    assert (done.returncode, done.stderr.strip()) == (130, "svcca: interrupted")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes and limits")
def test_closed_pipe_and_a_low_limit_on_open_files_lose_nothing(save, sets, tmp_path):
    code = """
        import resource, runpy
        import svcca._cli._outputs
        svcca._cli._outputs.can_draw = lambda: False
        resource.setrlimit(resource.RLIMIT_NOFILE, (24, 1024))
        runpy.run_module("svcca", run_name="__main__")
    """
    folder = save({f"s{i}": sets["abcd"[i % 4]] for i in range(30)})
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        done = python(code, "compare", folder, "-o", tmp_path / "out", stdout=closed)
    assert (done.returncode, done.stderr) == (141, "")
    assert (tmp_path / "out/report.html").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("start", "quiet"), [("-m svcca", True), ("bin/svcca", True), ("mine.py", False)]
)
def test_ctrl_c_while_numpy_loads_is_quiet_in_the_command_alone(tmp_path, start, quiet):
    (tmp_path / "bin").mkdir()
    for script in ("bin/svcca", "mine.py"):
        (tmp_path / script).write_text("from svcca._cli import main; main()")
    for folder in (tmp_path, tmp_path / "bin"):
        (folder / "numpy.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    done = subprocess.run(
        [sys.executable, *start.split(), "demo"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert ((done.returncode, done.stderr.strip()) == (130, "svcca: interrupted")) == quiet
    assert ("KeyboardInterrupt" in done.stderr) != quiet
