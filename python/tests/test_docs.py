"""Runs the manual's Python examples."""

import contextlib
import re
from pathlib import Path

import ferry

ROOT = Path(__file__).parents[2]


def examples(page):
    text = (ROOT / page).read_text()
    blocks = re.finditer(r"^```python\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return [compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec") for block in blocks]


def test_every_page_with_examples_is_tested():
    pages = [str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]]
    assert {page for page in pages if examples(page)} == {"README.md", "docs/python.md"}


def test_the_readme():
    (example,) = examples("README.md")
    names = {}
    exec(example, names)
    assert names["mine"] == b"ddddbbbb"


def test_the_python_page():
    transfers, routes, _needs_a_gpu, waiting = examples("docs/python.md")
    names = {}
    exec(transfers, names)
    with names["prefill"], names["decode"]:
        assert names["mine"][:, 0].tolist() == [7, 2, 900]
        assert names["prefill"].next_notification(timeout=5).data == b"done"
        exec(routes, names)
        names.update(mine=names["region"], key=names["prefill"].register(bytearray(names["mine"].nbytes)).key)
        with contextlib.suppress(ferry.CancelledError):  # the read may end before it is cancelled
            exec(waiting, names)


def test_the_names_for_nixls_users_exist():
    table = (ROOT / "docs/nixl.md").read_text().partition("## Call by call")[2]
    column = "".join(line.split("|")[3] for line in table.splitlines() if line.startswith("|"))
    cited = re.findall(r"`(\w+)\.(\w+)`", column)
    with ferry.Agent() as agent:
        region = agent.alloc(1)
        transfer = agent.self.transfer("read", region, agent.alloc(1))
        owners = dict(ferry=ferry, agent=agent, peer=agent.self, region=region, transfer=transfer)
        owners.update(pending=ferry.Pending, bucket=ferry.Bucket)
        assert cited and [name for owner, name in cited if not hasattr(owners[owner], name)] == []
