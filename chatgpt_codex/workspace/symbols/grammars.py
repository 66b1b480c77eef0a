"""What sets the languages with braces apart: their literals, where a statement ends, and what declares a name.

A declaration is matched against a statement's *skeleton*: its code on one line, with each string written `""` and
what brackets hold left out. Every closing mark of a literal is optional, so that matching one never backtracks.
"""

from __future__ import annotations

import functools
import re
from typing import NamedTuple


class Grammar(NamedTuple):
    literals: re.Pattern[str]
    """Comments and directives, in the group `comment`, and strings."""
    lines_end_statements: bool
    has_test_blocks: bool
    declarations: tuple[re.Pattern[str], ...]
    """Each has the group `name`, and may have `kind` and `owner`. The first that matches counts."""


_COMMENT = r"//[^\n]*|/\*(?:[^*]+|\*(?!/))*(?:\*/)?"
_DOUBLE = r'"(?:[^"\\\n]+|\\\r\n|\\.)*"?'
_SINGLE = r"'(?:[^'\\\n]+|\\.)*'?"
_CHARACTER = r"'(?:[^'\\\n]|\\.[^'\n]{0,9})'"
_REGEX = (
    r"(?:(?<=[(,=:\[!&|?;])|(?<==>)|(?<=\breturn)|^)[ \t]{0,80}"
    r"/(?![/*>])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,200}\]){1,500}/"
)
_DIRECTIVE = r"^[ \t]*\#(?:[^\n\\/]+|\\\r\n|\\.|" + _COMMENT + "|/)*"

DECORATORS = r"(?:@(?!interface\b)[\w.]+(?![\w.]) ?(?:\(\) ?)?)*"
_NAME = r"(?P<name>[\w$#]+)"
_NOT_CONTROL = r"(?!(?:if|for|foreach|while|switch|catch|try|with|using|lock|synchronized|return|function|await)\b)"
_JS_LEAD = (
    DECORATORS + "(?:(?:export|default|declare|abstract|async|static|public|private|protected|readonly|override) )*"
)
_JS_FUNCTION = r"(?:async ?)?(?:function\b|class\b|(?:<.*> ?)?\(\) ?(?::.*)?=>|[\w$]+ ?=>)"
_JAVASCRIPT = (
    _JS_LEAD + r"(?:const )?(?P<kind>function|class|interface|enum|namespace|module)[ *]+(?!extends )" + _NAME,
    _JS_LEAD + r"(?P<kind>type) " + _NAME + " ?[<=]",
    _JS_LEAD + r"(?:const |let |var )?(?:[\w$]+\.)*" + _NAME + r"(?: ?= ?| ?: ?(?:.*? = )??)" + _JS_FUNCTION,
    _JS_LEAD + r"(?:[gs]et |\* ?)?" + _NOT_CONTROL + _NAME + r"\?? ?(?:<.*>)?\(\) ?(?::.*)?\{\},?$",
    _JS_LEAD + r"(?P<kind>const|let|var) " + _NAME,
)
_GO = (
    r"(?P<kind>func) (?:\((?P<owner>\w+)\) ?)?(?P<name>\w+) ?[(\[]",
    r"(?P<kind>type) (?P<name>\w+)",
    r"(?P<name>\w+)(?:\[\])? (?P<kind>struct|interface) \{\}$",
)
_RUST_LEAD = r'(?:#!?\[\] ?)*(?:(?:pub(?: ?\(\))?|async|unsafe|const|default|extern|"") )*'
_RUST = (
    _RUST_LEAD + r"(?P<kind>fn|struct|enum|union|trait|type|macro_rules!) (?:r#)?(?P<name>\w+)",
    _RUST_LEAD + r"(?P<kind>mod) (?P<name>\w+) ?\{",
    _RUST_LEAD
    + r"(?P<kind>impl)\b(?:.*? for |<(?:->|[^<>]|<(?:[^<>]|<[^<>]*>)*>)*> ?| )"
    + r"(?:&(?:'\w+ )?|mut |dyn |\w+::)*(?P<name>\w+)",
)
_C = (
    r"typedef (?P<kind>struct|union|enum)\b[^{]*\{\} ?\*?(?P<name>\w+)",
    r"[^{]*?\b(?P<kind>class|struct|union|enum|interface|record|namespace) (?:class )?(?P<name>\w+)"
    r"(?:<.*>)?(?:(?<=\w)\(\))?(?:(?: ?:| extends| implements| permits| final| where)[^{]*)? ?\{\}",
    r"(?:(?!\b(?:new|else|do|case|return)\b)[^={]|(?<=<)=)*?(?<![\w.@:~])"
    + _NOT_CONTROL
    + r"(?:(?:\w+::)*(?P<owner>\w+)(?:<[^<>]*>)?::)?(?P<name>~?\w+) ?(?:<[\w, ]*>)?\(\) ?"
    + r"(?:(?:throws|const|noexcept|override|final|where|->|:)[^{]*)?\{\}",
)


@functools.cache
def grammar_of(language: str) -> Grammar:
    comments, strings, declarations = {
        # In JSX text, `://` and an apostrophe after a letter start nothing.
        "javascript": (rf"(?<!:)(?:{_COMMENT})", rf"{_DOUBLE}|(?<!\w){_SINGLE}|{_template(3)}|{_REGEX}", _JAVASCRIPT),
        "go": (_COMMENT, rf"{_DOUBLE}|{_CHARACTER}|`[^`]*`?", _GO),
        "rust": (
            rf"//[^\n]*|{_nested_comment(3)}",
            rf'\b[bc]?r(?P<marks>\#{{0,255}})".*?(?:"(?P=marks)|\Z)|"(?:[^"\\]+|\\.)*"?|{_CHARACTER}',
            _RUST,
        ),
        "c": (
            f"{_COMMENT}|{_DIRECTIVE}",
            rf'"""(?:[^"\\]+|\\.|"(?!""))*(?:""")?|\bR"(?P<marks>\w{{0,16}})\(.*?(?:\)(?P=marks)"|\Z)'
            f"|{_DOUBLE}|{_CHARACTER}",
            _C,
        ),
    }[language]
    literals = re.compile(f"(?P<comment>{comments})|{strings}", re.DOTALL | re.MULTILINE)
    patterns = tuple(map(re.compile, declarations))
    return Grammar(literals, language in ("javascript", "go"), language == "javascript", patterns)


def _template(depth: int) -> str:
    """A JavaScript template literal, with others inside it to `depth`."""
    inner = f"|{_template(depth - 1)}" if depth else ""
    code = rf"""[^{{}}`'"/]+|{_REGEX}|/|{_DOUBLE}|{_SINGLE}{inner}"""
    return rf"`(?:[^`\\$]+|\\.|\$\{{(?:{code}|\{{(?:{code})*\}}?)*\}}?|\$)*`?"


def _nested_comment(depth: int) -> str:
    inner = f"|{_nested_comment(depth - 1)}" if depth else ""
    return rf"/\*(?:[^*/]+|\*(?!/){inner}|/)*(?:\*/)?"
