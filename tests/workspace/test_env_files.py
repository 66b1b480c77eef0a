import base64
import random
import subprocess
import unittest

from chatgpt_codex.workspace.env_files import masked_copy, secret_values
from support import posix_only

# Each stands for one way to write a key. {s} and {t} are secrets, and {b} is one in base64.
FORMS = (
    "{k}={s}",
    "export {k}={s}",
    "  {k} = {s} # {t}",
    '{k}="{s}"',
    "{k}='{s} # {t}'",
    '{k}="{s}\\"\n{t}=1\nPORT=80"',
    "{k}='{s}\n{t}={t}\n' # {t}",
    "{k}=`{s}\n{t}=true`",
    "{k}={s}\\\n{t}=1",
    "# OLD={s}\n{k}={t}",
    "# C:\\\n{k}='{s}\n{t}=1'",
    "{k}={s} # C:\\",
    "{k}=postgres://app:{s}@localhost/{t}",
    "{k}=http://localhost:3000/{s}",
    '{k}="-----BEGIN KEY-----\n{b}\n-----END KEY-----"',
)
ODD_FORMS = (
    "{k}=-----BEGIN KEY-----\n{b}\n-----END KEY-----",
    '{k}=x"{s}\n{t}=1"',
    "{k}=$(cat <<END\n{s}=1\nEND\n)",
    "{k}={s}\n{b}",
    '{k}={{"a": "{s}",\n{t}=0\n}}',
    "{k}='{s}\\'",
    '{k}="{s}\n{t}=1',
)


def copy_of(text, name=".env", template=""):
    copy = masked_copy(name, text.encode(), [template.encode()])
    return copy.content.decode(), copy.withheld


class MaskedCopies(unittest.TestCase):
    def test_harmless_values_and_those_of_the_template_stay(self):
        kept = 'PORT=3000\nDEBUG=true\nexport NODE_ENV=development\nAPI=http://localhost:8000/api\nA=\nNAME="My App"\n'
        hidden = ("PIN=1234", "DB_PASSWORD=test", "ACCOUNT=12345", "HOOK=https://example.com/a", "TITLE=Other")
        keys = tuple(line.partition("=")[0] for line in hidden)
        self.assertEqual(
            copy_of(kept + "\n".join(hidden), template="NAME='My App'\nTITLE=Mine"),
            (kept + "".join(f"{key}=withheld-secret\n" for key in keys), keys),
        )

    def test_an_npmrc_keeps_its_registries_and_loses_its_credentials(self):
        kept = "registry=https://npm.example.com/\n@app:registry=https://npm.example.com/app/\nsave-exact=true\n"
        self.assertEqual(
            copy_of(kept + "//npm.example.com/T0ken/:_authToken=abc\n; old=abc\n", ".npmrc"), (kept, ("_authToken",))
        )

    def test_no_secret_survives_and_no_plainly_written_key_is_lost(self):
        chance = random.Random(15)
        for _ in range(1500):
            secrets, keys, lines = [], [], []
            forms = chance.choices(FORMS + ODD_FORMS * chance.randrange(2), k=chance.randint(1, 6))
            for number, form in enumerate(forms):
                s, t = (f"s{chance.randbytes(6).hex()}" for _ in range(2))
                b = base64.b64encode(b"i\xa6\x9a\x00\x00\x00" + chance.randbytes(7)).decode().replace("a", "g", 1)
                secrets += [s, t, b.rstrip("=")]
                keys.append(f"VALUE_{number}")
                lines.append(form.format(k=keys[-1], s=s, t=t, b=b))
            text = chance.choice(("\n", "\r\n", "\n\n")).join(lines)
            shown = str(copy_of(text))
            self.assertEqual([secret for secret in secrets if secret in shown], [], text)
            if set(forms) <= set(FORMS):
                self.assertEqual(copy_of(text)[1], tuple(keys), text)

    @posix_only
    def test_a_shell_reads_the_copy_as_it_does_the_file(self):
        text = "A='x  y'\nB=\"it's\"\nC='say \"$hi\"'\nD='$HOME'\nE=${A}\n"
        show = '\nprintf "%s|" "$A" "$B" "$C" "$D" "$E"'
        real, copy = (subprocess.check_output(["sh", "-c", t + show]) for t in (text, copy_of(text, template=text)[0]))
        self.assertEqual(copy, real)

    def test_each_line_of_a_value_is_known_for_redaction(self):
        self.assertEqual(secret_values(b'PORT=80\nKEY="one\ntwo"\nB=three # note'), {"one", "two", "three"})
