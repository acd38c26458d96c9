from tests.maintain.shop import KERNEL, changed

LINES = """\
  taken: {torch: 2.5.0, source: {git: ../upstream, ref: v2.5.0}}
  broken: {torch: 2.6.0, source: {git: ../upstream, ref: v2.6.0}}
  far: {torch: 2.7.0, source: {git: "https://git.invalid/torch", ref: v2.7.0}}
sets:"""


def test_the_table_shows_what_landing_gives(shop):
    shop.release("2.5.0", {"kernel.cpp": changed(KERNEL, "= 10;", "= 100;")})
    shop.release("2.6.0", {"kernel.cpp": changed(KERNEL, "= 10;", "= f();")})
    shop.rewrite("fork.yaml", "sets:", LINES)
    shop.rewrite("patches/fixes/set.yaml", "setup.patch", "setup.patch\n    torch: '!=2.5.0'")
    rows = [line.split() for line in shop.text("status").splitlines()]
    assert rows[0] == ["line", "main", "taken", "broken", "far"]
    assert ["fixes", "v1", "applied", "upstreamed", "conflict", "not-tried"] in rows
    assert ["setup", "applied", "-", "applied", "not-tried"] in rows

    output = shop.run("status", "--line", "main")
    assert [line["commit"] for line in output["lines"]] == [shop.fork()["commit"]]
    assert output["sets"][0]["patches"][0]["lines"]["main"]["file"] == "kernel.patch"
