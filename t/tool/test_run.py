"""memtrack run, with commands that are no servers."""

import shutil
import subprocess

import pytest

from support import paths


def run(*words, tool=paths.TOOL, **options):
    return subprocess.run([tool, "run", *words], capture_output=True, text=True, timeout=60,
                          **options)


@pytest.mark.parametrize("command", [
    ["sh", "-c", "read word; echo $word; exit 3"],
    ["/usr/bin/python3", "-c", "print(input()); raise SystemExit(3)"],
    ["ruby", "-w", "-e", "puts gets; exit 3"]], ids=lambda command: command[0])
def test_an_unknown_program_runs_unharmed_and_is_told_so(command):
    done = run("--", *command, input="hello\n")
    assert (done.returncode, done.stdout) == (3, "hello\n")
    assert done.stderr == (f"memtrack: {command[0]} is not gunicorn, uvicorn, uWSGI, "
                           "puma or unicorn, so its requests are "
                           "not measured unless it starts one of them\n")


def test_python_has_the_path_that_it_would_have_had():
    command = ["/usr/bin/python3", "-c", "import sys, sitecustomize as s; print(sys.path, s)"]
    assert run(*command).stdout == subprocess.check_output(command, text=True)


def test_the_command_takes_its_place_and_keeps_its_own_options():
    process = subprocess.Popen([paths.TOOL, "run", "sh", "-c", "echo $$ $0", "--help"], text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.communicate(timeout=60)[0] == f"{process.pid} --help\n"


def test_a_missing_socket_is_named(tmp_path):
    done = run("--socket", f"{tmp_path}/a.sock", "--", "echo", "puma")
    assert done.stdout == "puma\n" and f"there is no socket at {tmp_path}/a.sock" in done.stderr


def test_a_relative_socket_is_made_absolute(tmp_path):
    done = run("--socket", "a.sock", "--", "printenv", "MEMTRACK_SOCKET", cwd=tmp_path)
    assert done.stdout == f"{tmp_path}/a.sock\n"


def test_the_command_runs_although_the_agent_cannot(tmp_path):
    folder = tmp_path / "a:b"
    shutil.copytree(paths.BUILD / ".libs/agent", folder / ".libs/agent")
    done = run("echo", "puma", tool=shutil.copy(paths.TOOL, folder))
    assert (done.returncode, done.stdout) == (0, "puma\n")
    assert "nothing is measured" in done.stderr


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "no command to run"),
    (["--socket", "/" + "x" * 200, "true"], 2, "--socket takes a path of 1 to 107 bytes"),
    (["--", "no-such-puma"], 127, "cannot run no-such-puma: No such file"),
    (["--", "/etc/passwd"], 126, "cannot run /etc/passwd: Permission denied")])
def test_a_mistake_is_named(words, status, message):
    done = run(*words)
    assert done.returncode == status and message in done.stderr
