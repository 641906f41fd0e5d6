import json

from tests.producer.test_extractors import resnet, save_glyphs  # noqa: F401
from tests.support.samples import MONITOR


def test_folders_of_images_are_checked_and_published(site, resnet, tmp_path):  # noqa: F811
    save_glyphs(tmp_path / "digits", "mnist", 0, 200)
    save_glyphs(tmp_path / "letters", "notmnist", 0, 60)
    assert "give --extractor" in site.run("check", tmp_path / "digits", tmp_path / "letters").stderr
    outcome = site.run(
        "check", tmp_path / "digits", tmp_path / "letters", "--extractor", resnet, "--json"
    )
    assert json.loads(outcome.stdout)["finding_status"] == "FINDING"
    policy = tmp_path / "policy.toml"
    site.json(
        "policy",
        "init",
        tmp_path / "digits",
        "--extractor",
        resnet,
        "--monitor",
        MONITOR,
        "--to",
        policy,
    )
    assert site.json("policy", "publish", policy)["reference_rows"] == 200
