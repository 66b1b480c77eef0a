"""Seeded damage to valid input."""

from support.endurance import chance, size

SPLINTERS = [b"", b"\0", b"\r", b"\n", b"\r\n", b"\xff", b"\xed\xa0\x80", b"\\ud83d", b"%", b"%00", b"%ff", b"&", b"="]
SPLINTERS += [b"-1", b"9" * 30, *rb"""1e999 null [] {} " ' \ [ [! ** @@ ../ # : ;""".split(), b"*** "]
VALUES = [None, True, 0, -1, 1.5, 2**70, "", "x", "\0", "\ud83d", [], [[]], {}, {"a": None}]


class Damaging:
    """For a test case."""

    def setUp(self):
        super().setUp()
        self.random = chance(self.id())

    def damage(self, data):
        for _ in range(self.random.randint(1, 3)):
            start = self.random.randrange(len(data) + 1)
            end = start + self.random.choice([0, 0, 1, 3, 20])
            data = data[:start] + self.random.choice([*SPLINTERS, data[start:end] * 20]) + data[end:]
        return data

    def damaged(self, *samples):
        return (self.damage(self.random.choice(samples)) for _ in range(size(200, 20_000)))

    def scrambled(self, value, share=0.08):
        """JSON with a `share` of its values replaced."""
        if self.random.random() < share:
            return self.random.choice(VALUES)
        if isinstance(value, dict):
            return {key: self.scrambled(item, share) for key, item in value.items()}
        return [self.scrambled(item, share) for item in value] if isinstance(value, list) else value
