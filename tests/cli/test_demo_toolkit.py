from click.testing import CliRunner

from ggs.cli.demo import command


def test_the_demo_tells_the_right_samplers_from_the_wrong_one():
    result = CliRunner().invoke(command, ["toolkit"])
    assert result.exit_code == 0
    errors = [float(part.split(",")[0]) for part in result.output.split("off by ")[1:]]
    assert [error < 1e-10 for error in errors] == [True, True, False]
    assert "FAILED" in result.output
