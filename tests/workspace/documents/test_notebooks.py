"""Notebooks, as a client reads, searches and edits them."""

import base64
import copy
import difflib
import json
import random

from chatgpt_codex.workspace.documents import notebook as view
from support import BridgeCase
from workspace.history.helpers import HistoryCase, envelope, update

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 40).decode()
PLOT = {"output_type": "display_data", "metadata": {}, "data": {"image/png": PNG + "\n", "text/plain": ["<Figure>"]}}
LOG = {"output_type": "stream", "name": "stdout", "text": [f"0%\r\x1b[1mstep {n}\x1b[0m\n" for n in range(100)]}


def cell(kind, source, *outputs):
    own = {"execution_count": 1, "outputs": list(outputs)} if kind == "code" else {}
    name = f"id{len(source)}"
    return {"cell_type": kind, "id": name, "metadata": {"tags": [name]}, "source": source.splitlines(True), **own}


CELLS = [
    cell("markdown", f"# Café\n![logo](data:image/png;base64,{PNG})"),
    cell("code", 'def rate():\n    return "1"\n\nplot(rate())', PLOT),
    cell("code", "train()", LOG),
]


def saved(cells, **layout):
    notebook = {"cells": cells, "metadata": {"n": 1.0}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, **{"indent": 1, "sort_keys": True, "ensure_ascii": False, **layout}) + "\n"


class NotebookTest(BridgeCase):
    def setUp(self):
        super().setUp()
        self.write({"a.ipynb": saved(CELLS)})

    def entry(self, **arguments):
        return self.call("read_file", path="a.ipynb", **arguments)["files"][0]

    def test_it_reads_as_cells_with_outputs_clipped_and_plots_as_images(self):
        lines = self.entry()["content"].splitlines()
        self.assertEqual(
            lines[:2] + lines[3:6],
            ["# %% cell 1 [markdown]", "# Café", "# %% cell 2 [code]", "def rate():", '    return "1"'],
        )
        self.assertEqual(lines[8:12], ["#out: [image/png]", "# %% cell 3 [code]", "train()", "#out: step 0"])
        self.assertEqual((lines[21], lines[-1], len(lines)), ("#out: [80 lines left out]", "#out: step 99", 32))
        text, image = self.bridge.mcp("read_file", path="a.ipynb")["content"]
        self.assertEqual((image["mimeType"], image["data"]), ("image/png", PNG))
        self.assertNotIn(PNG[:40], text["text"])
        self.assertEqual(len(self.bridge.mcp("read_file", path="a.ipynb", start_line=10)["content"]), 1)
        self.assertEqual(self.entry(symbol="rate")["content"], 'def rate():\n    return "1"\n')
        self.assertEqual(self.entry(symbol="cell 3")["start_line"], 10)

    def test_search_finds_the_lines_that_are_read_and_no_base64(self):
        found = self.call("search_text", queries=['return "1"', "step 99", PNG[20:40], "cell_type"])
        lines = self.entry()["content"].splitlines()
        self.assertEqual(
            [(match["line"], match["text"]) for match in found["matches"]], [(6, lines[5]), (32, lines[31])]
        )

    def test_a_patch_changes_only_its_own_bytes_in_any_layout_and_is_undone(self):
        patch = update("a.ipynb", "@@ # %% cell 2 [code]", '-    return "1"', '+    return "2"')
        odd = saved(CELLS).replace("plot(", "pl\\u006ft(").replace("1.0", "1.00")
        layouts = [saved(CELLS, indent=None), saved(CELLS, indent="\t", ensure_ascii=True, sort_keys=False)]
        for before in (odd, "\ufeff" + odd.replace("\n", "\r\n"), *layouts):
            self.write({"a.ipynb": before})
            self.call("apply_patch", patch=patch)
            self.assertEqual(self.read("a.ipynb").decode(), before.replace('\\"1\\"', '\\"2\\"'))
            self.assertEqual(self.call("apply_patch", patch=patch)["changed_files"], [])
            self.call("undo_changes")
            self.assertEqual(self.read("a.ipynb").decode(), before)

    def test_writing_back_what_was_read_keeps_it_a_notebook(self):
        entry = self.entry()
        content = entry["content"].replace("train()", "train(2)").replace("Café", "Tea")
        self.call("write_file", path="a.ipynb", content=content, revision=entry["revision"])
        self.assertEqual(
            self.read("a.ipynb").decode(), saved(CELLS).replace("train()", "train(2)").replace("Café", "Tea")
        )
        self.refused("patch_failed", "write_file", path="a.ipynb", content="x = 1\n", overwrite=True)
        self.call("write_file", path="b.Ipynb", content="# %% [markdown]\nHi\n\n# %%\nx = 1\n")
        self.call("apply_patch", patch=envelope("*** Add File: c.ipynb\n+# %% [markdown]\n+Hi\n+# %% [code]\n+x = 1"))
        self.assertEqual([one["source"] for one in json.loads(self.read("b.Ipynb"))["cells"]], [["Hi"], ["x = 1"]])
        self.assertEqual(self.read("b.Ipynb"), self.read("c.ipynb"))

    def test_a_cell_of_no_kind_is_found(self):
        self.write({"a.ipynb": saved([cell("", "text")])})
        self.assertEqual(self.entry(symbol="cell 1")["content"], "# %% cell 1 []\ntext\n")

    def test_a_broken_one_is_the_text_that_it_is(self):
        self.write({"a.ipynb": saved(CELLS[2:]).replace("{\n", "{\n<<<<<<< HEAD\n", 1)})
        self.assertIn("not valid JSON", self.entry()["note"])
        self.assertEqual(self.call("search_text", query="<<<<")["matches"][0]["line"], 2)
        self.call("apply_patch", patch=update("a.ipynb", "-<<<<<<< HEAD"))
        self.assertIn("# %% cell 1 [code]\ntrain()", self.entry()["content"])
        for other in ("[]", '{"cells": [1]}', '{"cells": [{"cell_type": "code", "source": 1}]}', "[" * 100_000):
            self.write({"a.ipynb": other})
            self.assertIn("Not shown as cells", self.entry()["note"])


class CellEditTest(HistoryCase):
    def edited(self, *lines):
        self.write({"a.ipynb": saved(CELLS)})
        self.patch(update("a.ipynb", *lines))
        cells = json.loads(self.read("a.ipynb"))["cells"]
        self.assertEqual(self.read("a.ipynb").decode(), saved(cells))
        return cells

    def test_cells_are_added_removed_and_cleared(self):
        cells = self.edited(" plot(rate())", " #out: [image/png]", "+# %% [code]", "+é = 1", "+")
        new = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": [], "source": ["é = 1"]}
        self.assertEqual(cells, [*CELLS[:2], {**new, "id": cells[2]["id"]}, CELLS[2]])
        self.assertEqual(self.edited("-# %% cell 3 [code]", "-train()"), CELLS[:2])
        self.assertEqual(self.edited("-#out: [image/png]")[1], {**CELLS[1], "outputs": [], "execution_count": None})
        renumbered = self.edited("-# %% cell 3 [code]", "+# %% cell 3 [code]", "+x", "+# %% cell 4 [code]", " train()")
        self.assertEqual((renumbered[2]["source"], renumbered[3]), (["x"], CELLS[2]))

    def test_a_diff_of_its_json_still_applies(self):
        self.assertEqual(self.edited('-    "train()"', '+    "test()"')[2]["source"], ["test()"])

    def test_outputs_cannot_be_rewritten_and_a_miss_shows_cells(self):
        self.write({"a.ipynb": saved(CELLS)})
        for lines in (["-#out: step 0"], [" train()", "+#out: done"]):
            self.assertIn("outputs", self.refused("patch_failed", self.patch, update("a.ipynb", *lines)))
        self.assertIn("11|train()", self.refused("patch_failed", self.patch, update("a.ipynb", "-train(1)")))
        self.refused("patch_failed", self.patch, update("a.ipynb", "-}", "+})"))

    def test_any_change_of_sources_gives_what_jupyter_would_save(self):
        generator, words = random.Random(2), ["", "a", '"q"', "\\n", "\t中", "😀", "]", "\x0c", "#out"]
        for _ in range(60):
            before, after = copy.deepcopy(CELLS), copy.deepcopy(CELLS)
            for one in (*before, *after):
                lines = [*generator.choices(words, k=generator.randint(0, 4)), "end"][: generator.choice((0, 9, 9))]
                one["source"] = [line + "\n" for line in lines[:-1]] + lines[-1:]
            old, new = (view.text_of(view.parse(saved(cells).encode())).split("\n") for cells in (before, after))
            self.write({"a.ipynb": saved(before)})
            diff = difflib.unified_diff(old[:-1], new[:-1], "a.ipynb", "a.ipynb", lineterm="")
            self.patch("\n".join(diff))
            self.assertEqual(self.read("a.ipynb").decode(), saved(after))
