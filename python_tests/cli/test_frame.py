import errno
import json
import warnings

import pytest

import temporal_fast
from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.cli import _commands, _date, _info
from temporal_fast.training import ModelFormat

from ..training.launching import python
from .running import run

COMMAND_LINES = [
    *([command] for command in _commands.COMMANDS),
    *([family, name] for family, names in _commands.SUBCOMMANDS.items() for name in names),
]


@pytest.mark.parametrize("words", [[], *COMMAND_LINES], ids=" ".join)
def test_help(words):
    result = run(*words, "--help")
    assert (result.code, result.err) == (0, "")
    assert result.out.startswith(" ".join(["usage: temporal-fast", *words]))


def test_no_help_loads_torch():
    script = (
        "import sys; from temporal_fast.cli import main\n"
        f"for words in {COMMAND_LINES}: main([*words, '--help'])\n"
        "sys.exit('torch' in sys.modules)"
    )
    result = python("-c", script)
    assert (result.returncode, result.stderr) == (0, "")


def test_start_up_imports_only_the_standard_library():
    script = (
        "import sys; before = set(sys.modules); from temporal_fast.cli import main\n"
        "main(['--version']); main(['info', '--help'])\n"
        "packages = {name.partition('.')[0] for name in set(sys.modules) - before}\n"
        "print(*packages - sys.stdlib_module_names, file=sys.stderr)"
    )
    assert python("-c", script).stderr == "temporal_fast\n"


def test_version_through_python_m():
    result = python("-m", "temporal_fast", "--version")
    assert result.stdout == f"temporal-fast {temporal_fast.__version__}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "required: COMMAND"),
        (["dat"], "invalid choice: 'dat'"),
        (["train"], "required: MODEL"),
        (["train", "bert"], "invalid choice: 'bert'"),
        (["date"], "required: FILE"),
        (["date", "a.txt", "--over"], "unrecognized arguments: --over"),
        (["date", "a.txt", "--not-before", "then"], "--not-before"),
    ],
)
def test_a_wrong_command_line_is_one_line(words, message):
    result = run(*words)
    assert result.code == 2 and message in result.error and result.error.endswith("--help)")


def test_options_may_stand_between_files():
    args = _commands.parse(["date", "a", "--keep-columns", "x, y", "b", "--keep-columns", "z"]).args
    assert (args.files, args.keep_columns) == (["a", "b"], ["x", "y", "z"])
    assert _commands.parse(["date", "--", "-a"])[1].files == ["-a"]


def failing(monkeypatch, error):
    def fail(args):
        raise error

    monkeypatch.setattr(_info, "run", fail)
    return run("info")


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (InputError("a\x1b[2J.txt: bad\n  twice\r!"), r"a\x1b[2J.txt: bad twice\r!"),
        (OSError(errno.ENOSPC, "No space left", "out.csv"), "out.csv: No space left"),
        (MemoryError(), "out of memory"),
        (KeyError("x"), "unexpected KeyError: 'x' (TEMPORAL_FAST_TRACEBACK=1 shows where)"),
    ],
)
def test_errors_are_one_safe_line(monkeypatch, error, line):
    monkeypatch.delenv("TEMPORAL_FAST_TRACEBACK", raising=False)
    result = failing(monkeypatch, error)
    assert (result.code, result.out, result.error) == (1, "", line)


@pytest.mark.parametrize(
    ("keyword", "shown"),
    [
        ("`overwrite=True`", "--overwrite"),
        ("`encoding=`", "--encoding"),
        ("`output=`", "--output"),
        ('`on_error="skip"`', "--on-error skip"),
        ("`format='html'`", "--input-format html"),
        ("`allow_empty=True`", "--keep-empty"),
        ("`overwrite=False`", "`overwrite=False`"),
        ("`epochs=`", "`epochs=`"),
    ],
)
def test_keywords_become_the_flags_that_the_command_has(monkeypatch, keyword, shown):
    def fail(args):
        warnings.warn(f"try {keyword}", TemporalFastWarning, stacklevel=1)
        raise InputError(f"pass {keyword}.")

    monkeypatch.setattr(_date, "run", fail)
    assert run("date", "a.txt").err.splitlines() == [
        f"temporal-fast: warning: try {shown}",
        f"temporal-fast: error: pass {shown}.",
    ]


def test_a_traceback_can_be_asked_for(monkeypatch):
    monkeypatch.setenv("TEMPORAL_FAST_TRACEBACK", "1")
    with pytest.raises(KeyError):
        failing(monkeypatch, KeyError("x"))


def test_a_warning_is_one_line_once_and_only_the_main_process_speaks(monkeypatch):
    def speak(args):
        for _ in range(2):
            warnings.warn("take\ncare", TemporalFastWarning, stacklevel=1)
        print("result")

    monkeypatch.setattr(_info, "run", speak)
    assert run("info") == (0, "result\n", "temporal-fast: warning: take care\n")
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert run("info") == (0, "", "")


@pytest.mark.parametrize("kind", ["ad3", "annotator", "status"])
def test_evaluate_goes_by_the_kind_of_model(tmp_path, kind):
    ModelFormat(kind).save(tmp_path / "model", {}, {})
    module, args, _ = _commands.parse(["evaluate", "a.txt", f"--model={tmp_path / 'model'}"])
    assert module.__name__.endswith(f"_evaluate.{kind}") and args.model == str(tmp_path / "model")


def test_evaluate_defaults_to_the_dater_and_refuses_unknown_kinds(tmp_path):
    assert _commands.parse(["evaluate", "a.txt"])[0].__name__.endswith("_evaluate.ad3")
    ModelFormat("mine").save(tmp_path / "model", {}, {})
    assert "kind 'mine'" in run("evaluate", "a.txt", "--model", tmp_path / "model").error


def test_info_gives_versions_backends_and_reasons(monkeypatch):
    report = temporal_fast.ops.backend_report()
    found = json.loads(run("info", "--format", "json").out)
    assert found["ops"] == report["ops"] and found["versions"]["temporal_fast"]
    report["ops"]["bilstm"]["cpu"] = {"backend": "reference", "reason": "the library is missing"}
    monkeypatch.setattr(temporal_fast.ops, "backend_report", lambda: report)
    lines = [" ".join(line.split()) for line in run("info").out.splitlines()]
    assert "bilstm cpu reference the library is missing" in lines
    assert f"torch {found['versions']['torch']}" in lines
    assert any(line.startswith(f"instruction set {report['instruction_set']}") for line in lines)
