from benchmarks import commands


def test_every_command_and_public_function_is_timed(monkeypatch):
    assert commands.find_untimed() == []
    monkeypatch.setitem(commands.BY_SIZE, "reading", commands.BY_SIZE["reading"][1:])
    assert commands.find_untimed() == ["info ", "info"]
