"""Damaged notebooks, Office files and PDFs, as a client reads, searches and patches them."""

import collections
import io
import json
import re
import zipfile

from endurance.damage import Damaging
from support import BridgeCase, need_program, posix_only
from support.endurance import envelope, report, size, update
from workspace.documents.test_notebooks import CELLS, saved
from workspace.documents.test_office import DOCUMENT, SLIDES, WORKBOOK
from workspace.documents.test_pdf import pdf

OFFICE = {"a.docx": DOCUMENT, "a.xlsx": WORKBOOK, "a.pptx": SLIDES}
XML_VALUES = [b"", b"9" * 30, b"9" * 5000, "²".encode(), *b"0 1 -1 1e999 nan 1e15 x ../.. / A0 ZZZZZZZ1 %9 [h]".split()]


class DocumentTest(Damaging, BridgeCase):
    def setUp(self):
        super().setUp()
        self.outcomes = collections.Counter()

    def tearDown(self):
        report(dict(self.outcomes))

    def ask(self, tool, data, **arguments):
        answer = self.bridge.request("/" + tool, arguments)
        self.assertLess(answer.status, 500, data)
        return answer

    def look_at(self, name, data):
        """It is shown, or the answer says why not."""
        self.write({name: data})
        [entry] = self.call("read_file", path=name)["files"]
        self.assertTrue(entry["content"] or entry["note"], data)
        self.outcomes["shown" if entry["content"] else "described"] += 1
        tool, arguments = self.random.choice([("read_file", {"symbol": "*"}), ("search_text", {"query": "a"})])
        self.ask(tool, data, path=name, **arguments)

    def damage_xml(self, xml):
        """It mostly stays well-formed: one value or text is another, or an element has another name."""
        if self.random.random() < 0.3:
            old, new = self.random.choices(re.findall(rb"<(\w+)", xml), k=2)
            return re.sub(rb"(</?)%b\b" % old, rb"\g<1>" + new, xml)
        found = self.random.choice(list(re.finditer(rb'(?<==")[^"]*|(?<=>)[^<]+', xml)) or [re.match(b"", xml)])
        return xml[: found.start()] + self.random.choice([*XML_VALUES, self.damage(found[0])]) + xml[found.end() :]

    def damage_parts(self, data):
        file = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
            parts = {name: old.read(name) for name in old.namelist()}
            for name in self.random.choices(list(parts), list(map(len, parts.values())), k=self.random.randint(1, 3)):
                parts[name] = self.damage_xml(parts[name] or b"<x/>")
            for name, xml in parts.items():
                new.writestr(name, xml)
        return file.getvalue()

    def test_office_files(self):
        for number in range(size(90, 20_000)):
            name = self.random.choice(list(OFFICE))
            self.look_at(name, (self.damage_parts if number % 5 else self.damage)(OFFICE[name]))
        self.assertEqual(set(self.outcomes), {"shown", "described"})

    def test_a_patch_to_a_notebook_changes_its_one_line_or_nothing(self):
        patch, notebook = envelope(update("a.ipynb", "train()", "test()")), json.loads(saved(CELLS))
        notebook["cells"][2]["outputs"][0]["text"][3:] = []
        notebook["cells"][1]["outputs"].append({"output_type": "error", "ename": "E", "traceback": ["line 1"]})
        whole = re.sub(r"[\w+/]{300,}", "A" * 200, json.dumps(notebook, indent=1)).encode()
        for number in range(size(60, 20_000)):
            data = json.dumps(self.scrambled(json.loads(whole), 0.02)).encode() if number % 2 else self.damage(whole)
            self.look_at("a.ipynb", data)
            if self.ask("apply_patch", data, patch=patch).status == 200:
                self.outcomes["patched"] += 1
                before, after = (text.decode(errors="replace") for text in (data, self.read("a.ipynb")))
                self.assertEqual(json.loads(after), json.loads(before.replace("train()", "test()")))
            else:
                self.assertEqual(self.read("a.ipynb"), data)
        self.assertTrue(0 < self.outcomes["patched"] < number, self.outcomes)

    @posix_only
    def test_pdfs(self):
        need_program("pdftotext")
        for _ in range(size(6, 1000)):
            self.look_at("a.pdf", self.damage(pdf("Hello", "World").encode()))
        self.assertIn("shown", self.outcomes)
        self.assertEqual(list(self.state.rglob("input.pdf")), [])
