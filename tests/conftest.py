import logging
import os

import pytest

# The engine reads this when it loads. It then fails a call that waits for a compute token while it holds one.
os.environ["LANCE_GO_CHECK_TOKENS"] = "1"
# No test may ask a cloud's metadata service for credentials.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "GCE_METADATA_HOST": "127.0.0.1:9"}


@pytest.fixture
def events(caplog):
    """events(name) gives that logger's events since the last call, and forgets the rest."""
    caplog.set_level(logging.INFO, logger="lance_go")

    def drain(name):
        found = [record.event for record in caplog.records if record.name == f"lance_go.{name}"]
        caplog.clear()
        return found

    return drain


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    is_worker = hasattr(session.config, "workerinput")
    if os.environ.get("LANCE_GO_FAIL_SKIPS") and not is_worker and reporter.stats.get("skipped"):
        reporter.write_line("\nLANCE_GO_FAIL_SKIPS is set, and tests were skipped", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def jieba_home(tmp_path_factory, monkeypatch):
    """A folder of language models, with a small default dictionary for jieba."""
    home = tmp_path_factory.mktemp("models")
    (home / "jieba/default").mkdir(parents=True)
    words = (
        "我们 使用 索引 缓存 索引缓存 文件 系统 文件系统 升级 中华 人民 共和 中华人民 了 来到 3.5"
    )
    lines = [f"{word} {10 * rank} n\n" for rank, word in enumerate(words.split(), 1)]
    (home / "jieba/default/dict.txt").write_text("".join(lines), "utf-8")
    monkeypatch.setenv("LANCE_LANGUAGE_MODEL_HOME", str(home))
    return home
