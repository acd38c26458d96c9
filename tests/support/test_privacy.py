import pytest

from pipeline.support.privacy import for_others, note_secrets, portable_location, without_secrets


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("get https://ann:p@ss@host/a.tar.gz now", "get https://host/a.tar.gz now"),
        ("redis://:word@cache:6379|read-only", "redis://cache:6379|read-only"),
        ("'https://host/a?X-Amz-Signature=0123456789&v=1'", "'https://host/a'"),
        ("https://host/a?0123456789abcdef", "https://host/a"),
        ("ssh://ann:word@host/a", "ssh://host/a"),
        *((same, same) for same in ("ssh://git@host/a", "https://host/a?ref=release-2.6&w=1", "a@b.org")),
    ],
)
def test_an_address_keeps_all_but_its_secret(text, shown):
    assert without_secrets(text) == shown


def test_a_secret_of_a_setting_is_hidden_outside_a_url_too():
    note_secrets({"env": {"SITE_TOKEN": "planted-one", "PROXY": "http://ann:planted%2Ftwo@host"}})
    note_secrets({"TOKENIZERS_PARALLELISM": "unchanged", "SOME_KEY": "/etc/some.key", "A_TOKEN": "torch"})
    assert without_secrets("planted-one planted/two") == "*** ***"
    assert without_secrets("unchanged /etc/some.key torch") == "unchanged /etc/some.key torch"


def test_the_builders_folders_become_names(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    (tmp_path / "fork.yaml").touch()
    text = f"-I{tmp_path}/home/builds {tmp_path}/suites/a.py /home/ann /home/anne https://host/home/ann"
    assert (
        for_others(text) == "-I$TORCHFORK_HOME/builds $PROJECT/suites/a.py ~ /home/anne https://host/home/ann"
    )
    places = [f"{tmp_path}/src", f"{tmp_path.parent}/torch", "/home/ann/torch", "/scratch/ann/torch"]
    assert [portable_location(each, tmp_path, or_name=True) for each in places] == [
        "src",
        "../torch",
        "~/torch",
        "torch",
    ]
