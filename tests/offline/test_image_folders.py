"""Folders of images, through the command line."""

import json

from tests.producer.test_extractors import resnet, save_glyphs  # noqa: F401
from tests.support.samples import MONITOR


def test_folders_of_images_are_checked_and_published(site, resnet, tmp_path):  # noqa: F811
    digits = tmp_path / "digits"
    letters = tmp_path / "letters"
    save_glyphs(digits, "mnist", 0, 200)
    save_glyphs(letters, "notmnist", 0, 60)
    assert "give --extractor" in site.run("check", digits, letters).stderr
    outcome = site.run("check", digits, letters, "--extractor", resnet, "--json")
    assert json.loads(outcome.stdout)["finding_status"] == "FINDING"
    policy = tmp_path / "policy.toml"
    site.json("policy", "init", digits, "--extractor", resnet, "--monitor", MONITOR, "--to", policy)
    assert site.json("policy", "publish", policy)["reference_rows"] == 200
